import { createRequire } from "node:module";
import { withinCpuLimit } from "../../base/cpu-limit.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import { formatJson, type Json, JsonError, JsonNumber, parseJson } from "../../base/json.ts";
import type { Mapping } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import type { Contract } from "../../ledger/types.ts";
import type { Validate } from "./json-schema.worker.ts";
import { fieldAt } from "./payload.ts";

const REMEMBERED_SCHEMAS = 100;
const MOST_FAULTS = 10;
const FENCED = /^[ \t]*(`{3,}|~{3,})[^\n`]*\n([\s\S]*?)\1[ \t]*$|^```(?:json)?(.+)```$/gim;

const validators = new Map<string, Validate>();

/** @throws UserError when the schema is invalid. */
export function compileSchema(schema: Mapping): Validate {
  const key = JSON.stringify(schema);
  const known = validators.get(key);
  if (known) return known;
  const { compile }: typeof import("./json-schema.worker.ts") = createRequire(import.meta.url)(
    "./json-schema.worker.js",
  );
  try {
    const validate = compile(schema);
    if (validators.size >= REMEMBERED_SCHEMAS) validators.clear();
    validators.set(key, validate);
    return validate;
  } catch (cause) {
    const why = messageOf(cause)
      .replace(/^(schema is invalid|strict mode): /, "")
      .replaceAll("data/", "");
    throw new UserError(`expect.schema: it is no valid JSON Schema: ${oneLine(why, 300)}`, { cause });
  }
}

/** What the model is told. */
export function describeContract({ schema, echo, vote }: Contract): string {
  return [
    "A program reads your final message. It must be one JSON value, with no other text, and cannot be [SILENT].",
    schema && `It must satisfy this JSON Schema: ${JSON.stringify(schema)}`,
    ...Object.entries(echo).map(
      ([path, value]) => `Its field ${path} must be exactly this value from the event: ${value}`,
    ),
    vote && `Its field ${vote} is your vote, and must be a string, number or boolean.`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** `why` never quotes the reply's values: it is shown to the sender, who must not be handed an invented id. */
export type Reading = { value: Json } | { why: string };

/** A reply can make a schema's `pattern`, or the search for code blocks, take minutes. */
export function checkReply(reply: string, contract: Contract): Reading {
  const validate = contract.schema && compileSchema(contract.schema);
  const reading = withinCpuLimit(SECOND, () => judge(reply, contract, validate));
  return reading ?? { why: "the reply took over a second to check, and must be simpler" };
}

function judge(reply: string, { echo, vote }: Contract, validate: Validate | undefined): Reading {
  const reading = readJson(reply);
  if ("why" in reading) return reading;
  const { value } = reading;
  const faults = [
    ...Object.entries(echo).flatMap(([path, expected]) =>
      isEqual(fieldAt(value, path), parseJson(expected))
        ? []
        : `${path} must equal the event's value, ${oneLine(expected, 200)}`,
    ),
    ...(validate?.(JSON.parse(formatJson(value))) ?? []),
    ...(vote && voteIn(value, vote) === undefined ? [`${vote} must be a string, number or boolean`] : []),
  ];
  return faults.length > 0 ? { why: [...new Set(faults)].slice(0, MOST_FAULTS).join("; ") } : reading;
}

export function voteIn(reply: Json, path: string): string | undefined {
  const vote = fieldAt(reply, path);
  if (vote instanceof JsonNumber) return vote.text;
  return typeof vote === "boolean" || (typeof vote === "string" && vote.trim()) ? String(vote) : undefined;
}

/** The whole text, else its one code block that holds JSON. */
function readJson(reply: string): Reading {
  const text = reply.trim().replaceAll("\r\n", "\n");
  const whole = tryJson(text);
  if ("value" in whole) return whole;
  const blocks = Array.from(text.matchAll(FENCED), ([, , body, inline]) => tryJson(body ?? inline ?? ""));
  const [found, another] = blocks.filter((block) => "value" in block);
  return another ? { why: "the reply must hold one JSON value, and holds several" } : (found ?? blocks[0] ?? whole);
}

function tryJson(text: string): Reading {
  try {
    return { value: parseJson(text) };
  } catch (error) {
    if (error instanceof JsonError) return { why: `the reply must be JSON, and has ${error.message}` };
    throw error;
  }
}

/** Numbers compare by their digits, however many. An id may come back as a string of the same digits, or the reverse. */
function isEqual(given: Json | undefined, expected: Json): boolean {
  if (given instanceof JsonNumber && expected instanceof JsonNumber) return exact(given) === exact(expected);
  if (Array.isArray(given) && Array.isArray(expected))
    return given.length === expected.length && expected.every((item, at) => isEqual(given[at], item));
  if (given instanceof Map && expected instanceof Map)
    return given.size === expected.size && [...expected].every(([key, item]) => isEqual(given.get(key), item));
  const plain = (value: Json | undefined): unknown => (value instanceof JsonNumber ? value.text : value);
  return plain(given) === plain(expected);
}

/** One spelling for each number: `1.10`, `1.1` and `11e-1` give the same. */
function exact({ text }: JsonNumber): string {
  const [, sign, whole = "", fraction = "", power = "0"] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  const significant = digits.slice(0, [...digits].findLastIndex((digit) => digit !== "0") + 1);
  return significant ? `${sign}0.${significant}e${Number(power) + digits.length - fraction.length}` : "0";
}
