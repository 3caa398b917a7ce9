import * as z from "zod";
import { targetsSchema } from "../../channels/webhook/route-targets.ts";
import { routeSchema } from "../../channels/webhook/routes.ts";
import { mapping } from "../../home/fields.ts";
import { configSchema } from "../../home/schema.ts";
import { entrySchema } from "../../models/named.ts";
import { serverSchema } from "../../tools/mcp/entries.ts";

// zod's own conversion sees nothing of a field that converts its input, which here is nearly every field.

type Kind =
  | { kind: "any" | "text" | "duration" | "flag" }
  | { kind: "number"; isWhole: boolean; min?: number; above?: number; max?: number }
  | { kind: "choice"; words: string[] }
  | { kind: "list" | "mapping"; of: Shape }
  | { kind: "section"; keys: Record<string, Shape>; isClosed: boolean }
  | { kind: "either"; of: Shape[] };

/** What a setting takes. */
export type Shape = Kind & {
  fallback?: unknown;
  /** Asks the real parser. */
  accepts(value: unknown): boolean;
};

/** Stands in a dotted key for a name that the user chooses. */
export const ANY_NAME = "NAME";

/** The parts that `configSchema` leaves to be checked entry by entry, where they are used. */
function checkedLater(key: string): z.ZodType | undefined {
  const named = (entry: z.ZodType): z.ZodType => z.record(z.string(), entry);
  switch (key) {
    case "platforms.webhook.extra.routes":
      return named(routeSchema.extend(targetsSchema.shape));
    case "mcp_servers":
      return named(serverSchema());
    case "providers":
      return named(entrySchema);
    default:
      return undefined;
  }
}

export function configShape(): Shape {
  return shapeOf(configSchema, []);
}

function shapeOf(outer: z.core.$ZodType, path: string[]): Shape {
  const accepts = (value: unknown): boolean => z.safeParse(outer, value).success;
  const fallback = outer instanceof z.ZodPrefault ? outer.def.defaultValue : undefined;
  return { ...kindOf(coreOf(checkedLater(path.join(".")) ?? outer), path, accepts), fallback, accepts };
}

/** The type under a field's default and conversions. */
function coreOf(type: z.core.$ZodType): z.core.$ZodType {
  if (type instanceof z.ZodPipe) return coreOf(type.out instanceof z.ZodTransform ? type.in : type.out);
  return type instanceof z.ZodPrefault || type instanceof z.ZodOptional ? coreOf(type.unwrap()) : type;
}

function kindOf(type: z.core.$ZodType, path: string[], accepts: Shape["accepts"]): Kind {
  if (type instanceof z.ZodUnknown) return { kind: "any" };
  if (type instanceof z.ZodBoolean) return { kind: "flag" };
  if (type instanceof z.ZodString) return { kind: accepts("2h") && !accepts("2x") ? "duration" : "text" };
  if (type instanceof z.ZodNumber) return numberOf(type);
  if (type instanceof z.ZodEnum) return { kind: "choice", words: type.options.map(String) };
  if (type instanceof z.ZodLiteral) return { kind: "choice", words: [...new Set([...type.values].map(String))] };
  if (type instanceof z.ZodArray) return { kind: "list", of: shapeOf(type.element, [...path, "0"]) };
  if (type instanceof z.ZodRecord) return { kind: "mapping", of: shapeOf(type.valueType, [...path, ANY_NAME]) };
  if (type === mapping) return { kind: "mapping", of: shapeOf(z.unknown(), [...path, ANY_NAME]) };
  if (type instanceof z.ZodUnion) return { kind: "either", of: type.options.map((option) => shapeOf(option, path)) };
  if (type instanceof z.ZodObject) {
    const keys = Object.entries(type.shape).map(([key, field]) => [key, shapeOf(field, [...path, key])]);
    return { kind: "section", keys: Object.fromEntries(keys), isClosed: type.def.catchall instanceof z.ZodNever };
  }
  throw new Error(`${path.join(".")} has the zod type ${type._zod.def.type}, which kindOf has yet to learn.`);
}

function numberOf(type: z.ZodNumber): Kind {
  const { type: name, minimum, exclusiveMinimum, maximum } = z.toJSONSchema(type);
  return {
    kind: "number",
    isWhole: name === "integer",
    min: minimum,
    above: typeof exclusiveMinimum === "number" ? exclusiveMinimum : undefined,
    max: maximum === Number.MAX_SAFE_INTEGER ? undefined : maximum,
  };
}

/** Every setting by its dotted key, in the schema's order. Sections are opened, and lists are not. */
export function settingsOf(shape: Shape, path: string[] = []): [key: string, shape: Shape][] {
  if (shape.kind === "section")
    return Object.entries(shape.keys).flatMap(([key, field]) => settingsOf(field, [...path, key]));
  if (shape.kind === "mapping" && shape.of.kind === "section") return settingsOf(shape.of, [...path, ANY_NAME]);
  return [[path.join("."), shape]];
}
