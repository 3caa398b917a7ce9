import { printParseErrorCode, visit } from "jsonc-parser";
import { asMapping, isMapping, type Mapping } from "./records.ts";

/** A number as it was written, so that 64-bit ids and `1.10` survive. */
export class JsonNumber {
  constructor(readonly text: string) {}
}

/** JSON with exact numbers and keys in their written order, neither of which `JSON.parse` keeps. */
export type Json = string | boolean | null | JsonNumber | Json[] | JsonObject;
export type JsonObject = Map<string, Json>;

export const MAX_JSON_DEPTH = 100;

export class JsonError extends Error {
  constructor(
    readonly problem: string,
    readonly line: number,
    readonly column: number,
  ) {
    super(`${problem} at line ${line}, column ${column}`);
  }
}

/** @throws JsonError with the position. It never quotes the text, which may hold a secret. */
export function parseJson(text: string): Json {
  const top: Json[] = [];
  const open: (Json[] | JsonObject)[] = [top];
  let key = "";
  const add = (value: Json): void => {
    const parent = open.at(-1);
    if (parent instanceof Map) parent.set(key, value);
    else parent?.push(value);
  };
  const begin = (container: Json[] | JsonObject, line: number, column: number): void => {
    if (open.length > MAX_JSON_DEPTH) {
      throw new JsonError(`JSON nested deeper than ${MAX_JSON_DEPTH} levels`, line + 1, column + 1);
    }
    add(container);
    open.push(container);
  };
  visit(
    text,
    {
      onObjectBegin: (_offset, _length, line, column) => begin(new Map(), line, column),
      onArrayBegin: (_offset, _length, line, column) => begin([], line, column),
      onObjectEnd: () => void open.pop(),
      onArrayEnd: () => void open.pop(),
      onObjectProperty: (name) => {
        key = name;
      },
      onLiteralValue: (value: string | number | boolean | null, offset, length) =>
        add(typeof value === "number" ? new JsonNumber(text.slice(offset, offset + length)) : value),
      onError: (code, _offset, _length, line, column) => {
        const words = printParseErrorCode(code).replace(/(?<=.)[A-Z]/g, " $&");
        const hint = words === "Invalid Symbol" ? "; look for curly or missing quotes, a no-break space, or NaN" : "";
        throw new JsonError(`invalid JSON (${words.toLowerCase()}${hint})`, line + 1, column + 1);
      },
    },
    { disallowComments: true },
  );
  return top[0] ?? null;
}

/** Deeper levels stay on one line, since indenting them could make a body a hundred times its size. */
const INDENTED_LEVELS = 16;

/** JSON indented by two spaces. */
export function formatJson(value: Json, indent = ""): string {
  if (value instanceof JsonNumber) return value.text;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const inner = `${indent}  `;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const items = Array.isArray(value)
    ? value.map((item) => formatJson(item, inner))
    : Array.from(value, ([name, item]) => `${JSON.stringify(name)}: ${formatJson(item, inner)}`);
  if (indent.length >= 2 * INDENTED_LEVELS) return `${open}${items.join(",")}${close}`;
  return items.length ? `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}` : `${open}${close}`;
}

/** Ordinary values. An integer too large for a number becomes its digits. */
export function toPlain(value: Json): unknown {
  if (value instanceof JsonNumber) {
    return /^-?\d+$/.test(value.text) && !Number.isSafeInteger(Number(value.text)) ? value.text : Number(value.text);
  }
  if (value instanceof Map) return Object.fromEntries(Array.from(value, ([name, item]) => [name, toPlain(item)]));
  return Array.isArray(value) ? value.map(toPlain) : value;
}

/** The object that the text holds, or undefined when it holds anything else. */
export function parseJsonObject(text: string): Mapping | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return isMapping(value) ? value : undefined;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** As `parseJsonObject`, but an integer too large for a number, such as a 64-bit id, becomes its digits. */
export function parseKeepingIds(text: string): Mapping | undefined {
  const rounded = parseJsonObject(text);
  if (!rounded || !/\d{16}/.test(text)) return rounded;
  try {
    return asMapping(toPlain(parseJson(text)));
  } catch (error) {
    // It is valid, so it is only too deep.
    if (error instanceof JsonError) return rounded;
    throw error;
  }
}
