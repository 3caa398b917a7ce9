import { hasCode, UserError } from "../../base/errors.ts";
import { type Json, JsonError, JsonNumber, type JsonObject, parseJson } from "../../base/json.ts";

export type Payload = JsonObject | Json[];

export class BadPayload extends UserError {}

/** Strict about names, so that broken JSON cannot pass for a form. */
const FORM_FIELD = /^([^\s=&"'{}<>]+&)*[^\s=&"'{}<>]+=/;

/**
 * A JSON object or array, else form fields. Content-Type is not consulted, because senders get it wrong.
 * @throws BadPayload
 */
export function parsePayload(body: Uint8Array): Payload {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(body);
    if (text.trim() === "") throw new BadPayload("the body is empty; send a JSON object or array, or form fields");
    if (!/^\s*[[{]/.test(text) && FORM_FIELD.test(text)) return parseForm(text);
    const value = parseJson(text);
    if (value instanceof Map || Array.isArray(value)) return value;
    throw new BadPayload("the body is JSON, but no object or array");
  } catch (cause) {
    if (hasCode(cause, "ERR_ENCODING_INVALID_ENCODED_DATA"))
      throw new BadPayload("the body is not UTF-8 text", { cause });
    throw cause instanceof JsonError ? new BadPayload(cause.message, { cause }) : cause;
  }
}

/** A field that is repeated becomes a list, so that no value is lost. */
function parseForm(text: string): JsonObject {
  const fields = new Map<string, string[]>();
  const mayHoldReplacement = /\uFFFD|%EF%BF%BD/i.test(text);
  for (const [name, value] of new URLSearchParams(text.trimEnd())) {
    if (!mayHoldReplacement && (name + value).includes("\uFFFD"))
      throw new BadPayload("a form field's % escapes are not UTF-8");
    if (!fields.get(name)?.push(value)) fields.set(name, [value]);
  }
  return new Map(
    Array.from(fields, ([name, values]): [string, Json] => [name, values.length > 1 ? values : (values[0] ?? "")]),
  );
}

/** Walks object keys and array indexes: `commits.0.id` or `commits[0].id`. A negative index counts from the end. */
export function fieldAt(root: Json, path: string): Json | undefined {
  const keys = path
    .replace(/\[(-?\d+)\]/g, ".$1")
    .replace(/^\./, "")
    .split(".");
  return walk(root, keys);
}

/** A payload's field, also where the event is wrapped in a form. */
export function lookUp(payload: Json, path: string): Json | undefined {
  const value = fieldAt(payload, path);
  return value === undefined ? fieldAt(embeddedEvent(payload), path) : value;
}

function walk(root: Json | undefined, keys: string[]): Json | undefined {
  let value = root;
  for (const key of keys) {
    if (value instanceof Map) value = value.get(key);
    else value = Array.isArray(value) && /^-?\d+$/.test(key) ? value.at(Number(key)) : undefined;
  }
  return value;
}

const embedded = new WeakMap<JsonObject, Json>();

/** GitHub's default content type, and Slack, send the event as JSON in a form's one field, `payload`. */
function embeddedEvent(payload: Json): Json {
  const text = payload instanceof Map && payload.size === 1 ? payload.get("payload") : undefined;
  if (!(payload instanceof Map) || typeof text !== "string") return null;
  try {
    if (!embedded.has(payload)) embedded.set(payload, parseJson(text));
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    embedded.set(payload, null);
  }
  return embedded.get(payload) ?? null;
}

export function eventOf(payload: Payload, header: (name: string) => string | undefined): string {
  const field = (name: string): string => {
    const value = walk(payload, [name]);
    return value instanceof JsonNumber ? value.text : typeof value === "string" ? value : "";
  };
  return header("x-github-event") || header("x-gitlab-event") || field("event_type") || field("type") || "unknown";
}
