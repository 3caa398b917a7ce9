import * as z from "zod";
import { messageOf } from "../base/errors.ts";
import { parseJson, toPlain } from "../base/json.ts";
import { isMapping } from "../base/records.ts";
import { optional } from "../home/fields.ts";
import { invalid } from "./errors.ts";
import type { Call } from "./types.ts";

// Fields that requests share. Each may be absent, null or "".

export const anyText = optional(z.string("expected a string"));
export const anyFlag = optional(z.union([z.boolean(), z.stringbool()], "expected true or false"));
export const shortText = optional(
  z.string("expected a string").regex(/^\P{Cc}{1,256}$/u, "expected at most 256 characters, and no control character"),
);

/** It travels in a header and in a path. */
export const sessionId = optional(
  z
    .string("expected a string")
    .regex(/^(?!\.$|.*(\.\.|[/\\]))[ -~]{1,256}$/, "expected at most 256 ASCII characters, and none of / \\ .."),
);

/** The request's JSON object. No body at all counts as an empty one, and unknown fields are left out. */
export async function readBody<T>(c: Call, shape: z.ZodType<T>): Promise<T> {
  let body: unknown;
  try {
    body = toPlain(parseJson(new TextDecoder("utf-8", { fatal: true }).decode(await c.req.arrayBuffer()) || "{}"));
  } catch (error) {
    throw invalid(null, `Invalid JSON in request body: ${messageOf(error)}`, "invalid_json");
  }
  if (!isMapping(body)) throw invalid(null, "The request body must be a JSON object.", "invalid_json");
  return check(shape, body);
}

export function readHeader<T>(c: Call, name: string, shape: z.ZodType<T>): T {
  return check(shape, c.req.header(name), name);
}

/** @throws ApiError that names the first field at fault. */
export function check<T>(shape: z.ZodType<T>, value: unknown, name?: string): T {
  const parsed = shape.safeParse(value);
  if (parsed.success) return parsed.data;
  const [{ path = [], message = "" } = {}] = parsed.error.issues;
  const param = [name, z.core.toDotPath(path)].filter(Boolean).join(".");
  throw invalid(param || null, param ? `Invalid '${param}': ${message}.` : message);
}
