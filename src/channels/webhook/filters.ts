import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { withinCpuLimit } from "../../base/cpu-limit.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { JsonError, parseJson, toPlain } from "../../base/json.ts";
import { isMapping } from "../../base/records.ts";
import { readFlag, unquote } from "../../home/fields.ts";
import { expandTilde, type Home } from "../../home/paths.ts";
import { lookUp, type Payload } from "./payload.ts";
import type { HeaderOf } from "./signature.ts";

export interface Incoming {
  payload: Payload;
  event: string;
  header: HeaderOf;
}

/** @throws UserError when an `in_file` cannot be read, or a `regex` takes too long. */
export type Filter = (incoming: Incoming) => boolean;

/** `value` is undefined when the field is absent. */
type Test = (value: unknown) => boolean;

const REGEX_LIMIT = 1000;

const OPERATORS: Record<string, (operand: unknown, home: Home) => Test> = {
  exists: (operand) => presence(operand, true),
  missing: (operand) => presence(operand, false),
  equals: (operand) => (value) => isSame(value, operand),
  not_equals: (operand) => (value) => !isSame(value, operand),
  contains: (operand) => (value) =>
    typeof value === "string"
      ? value.includes(String(operand))
      : membersOf(value).some((member) => isSame(member, operand)),
  in(operand) {
    const choices = unquote(operand);
    if (!Array.isArray(choices)) throw new UserError("expected a list");
    return (value) => choices.some((choice) => isSame(value, choice));
  },
  in_file: (operand, home) => (value) =>
    readChoices(resolve(home.dir, expandTilde(String(operand)))).some((choice) => isSame(value, choice)),
  regex(operand) {
    // Python's spellings of flags and named groups.
    const [, flags = "", source = ""] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(String(operand)) ?? [];
    const pattern = new RegExp(
      source.replaceAll("(?P<", "(?<").replace(/\\./g, (pair) => ({ "\\A": "^", "\\Z": "$" })[pair] ?? pair),
      flags,
    );
    return (value) => {
      const text = typeof value === "string" ? value : JSON.stringify(value);
      const matches = value !== undefined && withinCpuLimit(REGEX_LIMIT, () => pattern.test(text));
      if (matches === undefined)
        throw new UserError(
          `The filter's regex ${operand} took over a second. Simplify it; a leading .* is the usual cause.`,
        );
      return matches;
    };
  },
};

/** @throws UserError that names the key at fault. */
export function compileFilter(written: unknown, key: string, home: Home): Filter {
  const each = (list: unknown, at: string): Filter[] =>
    [list].flat().map((item, index) => compileFilter(item, `${at}.${index}`, home));
  if (Array.isArray(written)) {
    const filters = each(written, key);
    return (incoming) => filters.every((filter) => filter(incoming));
  }
  if (!isMapping(written)) throw new UserError(`${key}: expected a condition such as {field: action, equals: opened}`);

  const { field, ...rest } = written;
  const [name = "", ...others] = Object.keys(rest);
  if (others.length === 0 && field === undefined) {
    if (name === "all") return compileFilter([rest.all].flat(), `${key}.all`, home);
    if (name === "any") {
      const filters = each(rest.any, `${key}.any`);
      return (incoming) => filters.some((filter) => filter(incoming));
    }
    if (name === "not") {
      const filter = compileFilter(rest.not, `${key}.not`, home);
      return (incoming) => !filter(incoming);
    }
  }
  const operator = Object.hasOwn(OPERATORS, name) ? OPERATORS[name] : undefined;
  if (typeof field !== "string" || !operator || others.length > 0) {
    const found = Object.keys(written).join(", ");
    throw new UserError(
      `${key}: has ${found}; expected field with one of ${Object.keys(OPERATORS).join(", ")}, or else all, any or not`,
    );
  }
  try {
    const test = operator(rest[name], home);
    return (incoming) => test(fieldValue(field, incoming));
  } catch (cause) {
    throw new UserError(`${key}.${name}: ${messageOf(cause)}`, { cause });
  }
}

function fieldValue(field: string, { payload, event, header }: Incoming): unknown {
  if (field === "event" || field === "event_type") return event;
  if (field.startsWith("headers.")) return header(field.slice("headers.".length).toLowerCase());
  const hasOwnPayload = lookUp(payload, "payload") instanceof Map;
  const value = lookUp(payload, hasOwnPayload ? field : field.replace(/^payload\./, ""));
  return value === undefined ? undefined : toPlain(value);
}

function presence(operand: unknown, wanted: boolean): Test {
  const flag = readFlag(operand);
  if (flag === undefined) throw new UserError("expected true or false");
  return (value) => (value !== undefined) === (flag === wanted);
}

/** Scalars compare as text, since headers, forms and files have no numbers. */
function isSame(value: unknown, wanted: unknown): boolean {
  if (value === undefined) return false;
  return typeof value === "object" || typeof wanted === "object"
    ? isDeepStrictEqual(value, wanted)
    : String(value) === String(wanted);
}

function membersOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return isMapping(value) ? Object.keys(value) : [];
}

function readChoices(path: string): unknown[] {
  const text = readText(path);
  if (text === undefined) throw new UserError(`The filter's in_file ${path} does not exist.`);
  if (!/^\s*[[{]/.test(text)) return text.split("\n").flatMap((line) => line.trim() || []);
  try {
    return membersOf(toPlain(parseJson(text)));
  } catch (cause) {
    throw cause instanceof JsonError
      ? new UserError(`The filter's in_file ${path} holds ${cause.message}.`, { cause })
      : cause;
  }
}
