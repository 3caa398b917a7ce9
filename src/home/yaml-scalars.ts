import type { ScalarTag } from "yaml";

// The library's YAML 1.1 mode is not PyYAML's (`y`, `n`, `1e3`), so plain scalars are resolved here.
// Dates stay text, and so does an integer too large for a number: both are then exact.

function scalar(type: string, test: RegExp, resolve: (source: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${type}`, default: true, test, resolve };
}

function unsigned(source: string): [negative: boolean, digits: string] {
  return [source.startsWith("-"), source.replace(/^[-+]|_/g, "")];
}

function toInteger(source: string): number | string {
  const [negative, digits] = unsigned(source);
  const size = digits.includes(":")
    ? digits.split(":").reduce((sum, place) => sum * 60n + BigInt(place), 0n)
    : BigInt(digits.replace(/^0(?=\d)/, "0o"));
  const value = negative ? -size : size;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

function toFloat(source: string): number {
  const [negative, digits] = unsigned(source);
  const size = /inf/i.test(digits) ? Infinity : digits.split(":").reduce((sum, place) => sum * 60 + Number(place), 0);
  return negative ? -size : size;
}

export const INTEGER = /^[-+]?(?:0b[01_]+|0[0-7_]+|0|[1-9][\d_]*|0x[\da-fA-F_]+|[1-9][\d_]*(?::[0-5]?\d)+)$/;
const FLOAT =
  /^(?:[-+]?\d[\d_]*\.[\d_]*(?:[eE][-+]\d+)?|\.\d[\d_]*(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;

export const PYYAML_SCALARS = [
  scalar("null", /^(?:~|null|Null|NULL|)$/, () => null),
  scalar("bool", /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/, () => true),
  scalar("bool", /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/, () => false),
  scalar("int", INTEGER, toInteger),
  scalar("float", FLOAT, toFloat),
];
