import * as z from "zod";
import { isMapping, type Mapping } from "../base/records.ts";
import { parseDuration } from "../base/time.ts";
import { FileError } from "./file-error.ts";
import { parseYaml } from "./yaml.ts";

// Zod would compile a parser for each object, and most of ours are parsed once.
z.config({ jitless: true });

// Field types that take a value the way people and `hermes config set` really write it.

const isBlank = (value: unknown): boolean => value === null || value === "";

/** A field that may be absent, null or "". */
export function optional<T extends z.ZodType>(type: T): z.ZodOptional<z.ZodType<z.output<T> | undefined>> {
  return z.preprocess((value) => (isBlank(value) ? undefined : value), type.optional()).optional();
}

/** A field that takes `fallback` when it is absent, null or "". */
export function orElse<T extends z.ZodType>(type: T, fallback: z.input<T>): z.ZodType<z.output<T>> {
  return z.preprocess((value) => (value === undefined || isBlank(value) ? fallback : value), type).prefault(fallback);
}

/** A mapping whose fields all have defaults, so that it may be left out or empty. */
export function section<T extends z.ZodRawShape>(shape: T): z.ZodType<z.output<z.ZodObject<T>>> {
  return orElse(z.object(shape, "expected a mapping of keys") as z.ZodType, {}) as z.ZodType<z.output<z.ZodObject<T>>>;
}

export const text: z.ZodType<string> = z.preprocess(
  (value) => (typeof value === "number" ? String(value) : value),
  z.string("expected text; put the value in quotes"),
);

const FLAGS: Record<string, boolean> = {
  true: true,
  yes: true,
  on: true,
  1: true,
  false: false,
  no: false,
  off: false,
  0: false,
};

export function readFlag(value: unknown): boolean | undefined {
  const word = String(value).trim().toLowerCase();
  return Object.hasOwn(FLAGS, word) ? FLAGS[word] : undefined;
}

export const flag: z.ZodType<boolean> = z.preprocess(
  (value) => readFlag(value) ?? value,
  z.boolean("expected true or false"),
);

function numeric(type: z.ZodNumber): z.ZodType<number> {
  return z.preprocess((value) => (typeof value === "string" && value.trim() !== "" ? Number(value) : value), type);
}

export function whole(min: number, max = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  const expected = `expected a whole number ${max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`}`;
  return numeric(z.number(expected).int(expected).min(min, expected).max(max, expected));
}

export const positive: z.ZodType<number> = numeric(z.number("expected a number").positive("expected a number above 0"));

/** Kept as it is written. `milliseconds` gives its length. */
export const duration: z.ZodType<string> = text.refine(
  (value) => parseDuration(value) !== undefined,
  "expected a duration such as 90s, 30m, 2h or 7d",
);

export const age: z.ZodType<string> = duration.refine(
  (value) => parseDuration(value) !== 0,
  "expected a duration above 0",
);

export function milliseconds(validDuration: string): number {
  return parseDuration(validDuration) ?? 0;
}

export const mapping: z.ZodType<Mapping> = z.custom<Mapping>(isMapping, "expected a mapping of keys");

/** The list or mapping that a string such as `'["a", "b"]'` spells out. Anything else comes back as it is. */
export function unquote(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  try {
    return parseYaml(value, "").data;
  } catch (error) {
    if (error instanceof FileError) return value;
    throw error;
  }
}

/** A list, also when it is stored as a string or is one item on its own. */
export function listOf<T>(item: z.ZodType<T>, splitAtCommas = false): z.ZodType<T[]> {
  return z.preprocess(
    (written) => {
      const value = unquote(written);
      if (typeof value === "string" && splitAtCommas && !value.startsWith("[")) {
        return value.split(",").flatMap((word) => word.trim() || []);
      }
      if (typeof value === "string" && value.startsWith("[")) return value;
      return Array.isArray(value) ? value.filter((entry) => entry !== null) : [value];
    },
    z.array(item, "expected a list such as [a, b]"),
  );
}

export const names: z.ZodType<string[]> = listOf(text, true);

export const namesByPlatform: z.ZodType<Record<string, string[] | undefined>> = orElse(
  z.record(z.string(), optional(names), "expected a mapping of platforms"),
  {},
);

/** `key: what is wrong`, for each fault. Messages never quote a value, which may be a secret. */
export function describeIssues(error: z.ZodError): string {
  return error.issues.map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message)).join("; ");
}
