import { type Document, isAlias, isMap, isNode, isScalar, isSeq, parseDocument, type ScalarTag, visit } from "yaml";
import { messageOf, UserError } from "../base/errors.ts";
import type { KeyPath } from "../base/records.ts";
import { isSecretName } from "../base/secrets.ts";
import { lineAndColumn } from "../base/text.ts";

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

const INTEGER = /^[-+]?(?:0b[01_]+|0[0-7_]+|0|[1-9][\d_]*|0x[\da-fA-F_]+|[1-9][\d_]*(?::[0-5]?\d)+)$/;
const FLOAT =
  /^(?:[-+]?\d[\d_]*\.[\d_]*(?:[eE][-+]\d+)?|\.\d[\d_]*(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;

const PYYAML_SCALARS = [
  scalar("null", /^(?:~|null|Null|NULL|)$/, () => null),
  scalar("bool", /^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/, () => true),
  scalar("bool", /^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/, () => false),
  scalar("int", INTEGER, toInteger),
  scalar("float", FLOAT, toFloat),
];

export interface Place {
  line: number;
  column: number;
}

/** A settings file that cannot be used, with where in it the fault is. It never quotes the file. */
export class FileError extends UserError {
  constructor(
    readonly file: string,
    readonly place: Place,
    readonly problem: string,
  ) {
    super(`${file}:${place.line}:${place.column}: ${problem} (line ${place.line}, column ${place.column})`);
  }
}

export interface YamlFile {
  data: unknown;
  document: Document.Parsed;
  /** Things that PyYAML accepts without a word, and that the writer hardly meant. */
  warnings: (Place & { kind: "duplicate" | "number"; message: string })[];
  /** Where the key is written, or else its nearest parent. */
  locate(path: KeyPath): Place;
}

/** @throws FileError */
export function parseYaml(text: string, file: string): YamlFile {
  const document = parseDocument(text, {
    schema: "failsafe",
    customTags: PYYAML_SCALARS,
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
    // Not "silent", which would also drop the error for a second document.
    logLevel: "error",
  });
  const fault = document.errors[0] ?? document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (fault) throw new FileError(file, lineAndColumn(text, fault.pos[0]), `invalid YAML: ${explain(fault)}`);

  const placeOf = (node: unknown): Place => lineAndColumn(text, (isNode(node) && node.range?.[0]) || 0);
  const warnings: YamlFile["warnings"] = [];
  visit(document, {
    Alias(_, node) {
      if (!node.resolve(document))
        throw new FileError(file, placeOf(node), "invalid YAML: put a value that starts with * in quotes");
    },
    Map(_, { items }) {
      const seen = new Set<string>();
      for (const { key } of items) {
        const name = String(key);
        if (seen.has(name))
          warnings.push({
            ...placeOf(key),
            kind: "duplicate",
            message: `"${name}" appears twice; only this last one counts`,
          });
        if (isScalar(key) && key.source !== "<<") seen.add(name);
      }
    },
    Pair(_, { key, value }) {
      if (!isScalar(value) || typeof value.value !== "number" || String(value.value) === value.source) return;
      const isOddBase = /^[-+]?0\d|:/.test(value.source ?? "") && INTEGER.test(value.source ?? "");
      const message = `YAML reads this value as a number${isOddBase ? " in base 8 or 60" : ", which changes its spelling"}; put it in quotes if it is text`;
      if (isOddBase || isSecretName(String(key))) warnings.push({ ...placeOf(value), kind: "number", message });
    },
  });

  try {
    const data: unknown = document.toJS({ maxAliasCount: 10_000 });
    // Throws on an alias that contains itself, which nothing could walk.
    JSON.stringify(data);
    return { data, document, warnings, locate: (path) => placeOf(nodeAt(document, path)) };
  } catch (error) {
    throw new FileError(file, placeOf(undefined), `invalid YAML: ${messageOf(error).split("\n")[0]}`);
  }
}

function explain({ code, message }: { code: string; message: string }): string {
  if (code === "BLOCK_AS_IMPLICIT_KEY") return 'check the indentation, and put a value that holds ": " in quotes';
  if (code === "MULTIPLE_DOCS") return "a second document starts here; remove the --- line";
  if (code === "TAG_RESOLVE_FAILED") return "put a value that starts with ! in quotes";
  // Some of the library's messages end in the offending text.
  return message.replace(/(?<! ): .*$|(?<=Invalid escape sequence).*$/s, "");
}

function nodeAt(document: Document, path: KeyPath): unknown {
  let node: unknown = document.contents;
  let found = node;
  for (const key of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.findLast((item) => String(item.key) === String(key)) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    if (node === undefined) break;
    found = pair?.key ?? node;
  }
  return found;
}
