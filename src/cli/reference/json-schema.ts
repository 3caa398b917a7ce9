import type { Mapping } from "../../base/records.ts";
import { MEANINGS } from "./meanings.ts";
import { ANY_NAME, configShape, type Shape } from "./shape.ts";

// The schema is for editors, so it must never mark what Kerux accepts. `kerux config check` has the last word.

/** Blank, or filled in from a variable. */
const OPEN = String.raw`^$|\$\{`;
const NUMBER = String.raw`^\s*[-+]?[\d_.]+([eE][-+]?\d+)?\s*$`;
const DURATION = String.raw`^\s*\d+(\.\d+)? ?[smhdSMHD]?\s*$`;
/** A list or mapping that `hermes config set` stored as a string. */
const SPELT_OUT = String.raw`^\s*[\[{]`;
/** What some fields take beside their own kind. Editors read YAML 1.2, where `yes` and `off` are text. */
const ODD_VALUES = [true, false, 0, 1, "true", "false", "yes", "no", "on", "off", "0", "1", "forever"];
const SCALAR = { type: ["string", "number"] };

export function configJsonSchema(): Mapping {
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Kerux's config.yaml",
    ...schemaOf(configShape(), []),
  };
}

function schemaOf(shape: Shape, path: string[]): Mapping {
  const fallback = shape.kind === "section" ? undefined : shape.fallback;
  const notes = { description: MEANINGS.get(path.join(".")), default: fallback };
  return {
    ...Object.fromEntries(Object.entries(notes).filter(([, note]) => note !== undefined)),
    ...rule(shape, path),
  };
}

/** One of `types`, or null, or a string that matches one of `patterns`. */
function loosely(types: string[], ...patterns: string[]): Mapping {
  return { type: [...types, "string", "null"], pattern: [OPEN, ...patterns].join("|") };
}

function inAnyCase(words: unknown[]): string {
  const spell = (word: string): string => word.replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  return String.raw`^\s*(${[...new Set(words.map(String))].map(spell).join("|")})\s*$`;
}

function rule(shape: Shape, path: string[]): Mapping {
  const odd = ODD_VALUES.filter(shape.accepts);
  switch (shape.kind) {
    case "any":
      return {};
    case "text":
      return { type: ["string", "number", "null", ...(shape.accepts(true) ? ["boolean"] : [])] };
    case "duration":
      return loosely(shape.accepts(1) ? ["number"] : [], DURATION, ...(odd.includes("forever") ? ["^forever$"] : []));
    case "number": {
      const limits = { minimum: shape.min, exclusiveMinimum: shape.above, maximum: shape.max };
      return { ...loosely([shape.isWhole ? "integer" : "number"], NUMBER), ...limits };
    }
    case "flag":
    case "choice": {
      const usual = shape.kind === "choice" ? shape.words : [true, false];
      const others = odd.filter((value) => typeof value !== "string");
      const spelt = shape.accepts(String(usual[0]).toUpperCase()) ? [...usual, ...odd] : odd;
      return { anyOf: [{ enum: [...new Set([...usual, ...others])] }, loosely([], inAnyCase(spelt))] };
    }
    case "either":
      return { anyOf: shape.of.map((option) => rule(option, path)) };
    case "list": {
      // An endpoint's models are ids, entries with an id, or a mapping by id.
      if (path.at(-1) === "models") return {};
      const item = rule(shape.of, [...path, "0"]);
      // A mapping may have a short form, as a route's target has in its name.
      const items =
        shape.of.kind === "section" && shape.of.accepts("log") ? { anyOf: [item, { type: "string" }] } : item;
      return { anyOf: [{ type: "array", items }, { type: "string" }, item] };
    }
    case "mapping": {
      const entry = schemaOf(shape.of, [...path, ANY_NAME]);
      // Endpoints may be a list, or one on its own.
      if (path.join(".") === "providers") return { additionalProperties: { anyOf: [entry, SCALAR] } };
      // An empty list stands for no entries.
      return { ...loosely(["object", "array"], SPELT_OUT), maxItems: 0, additionalProperties: entry };
    }
    case "section":
      return sectionRule(shape, path);
  }
}

function sectionRule({ keys, isClosed }: Shape & { kind: "section" }, path: string[]): Mapping {
  const fields = Object.entries(keys);
  const required = fields.filter(([, field]) => !field.accepts(undefined)).map(([key]) => key);
  return {
    // `model: NAME` is short for `model.default`.
    ...(path.join(".") === "model" ? { type: ["object", "string", "number", "null"] } : loosely(["object"], SPELT_OUT)),
    properties: Object.fromEntries(fields.map(([key, field]) => [key, schemaOf(field, [...path, key])])),
    ...(required.length > 0 && { required }),
    // Elsewhere an unknown key may be one of Hermes's, which Kerux only reports.
    ...(isClosed && { additionalProperties: false }),
  };
}
