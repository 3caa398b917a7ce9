import * as z from "zod";
import { UserError } from "../base/errors.ts";
import { type Mapping, valueAt } from "../base/records.ts";
import { describeIssues, readFlag, unquote } from "../home/fields.ts";
import type { ToolDefinition } from "./types.ts";

/** A tool whose arguments are described, and checked, by one schema. */
export function defineTool<S extends z.ZodObject>({
  args: schema,
  review,
  run,
  ...rest
}: Omit<ToolDefinition<z.output<S>>, "parameters"> & { args: S }): ToolDefinition {
  const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: "input", override: dropHugeBounds });
  const parse = (given: Mapping): z.output<S> => {
    const parsed = schema.safeParse(loosen(given, parameters), {
      error: ({ input }) => (input === undefined ? "it is required" : undefined),
    });
    if (parsed.success) return parsed.data;
    throw new UserError(`The arguments of ${rest.name} are wrong. ${describeIssues(parsed.error)}`);
  };
  return {
    ...rest,
    parameters,
    review: review && ((args, context) => review(parse(args), context)),
    run: (args, context) => run(parse(args), context),
  };
}

/** Zod spells out the safe range of every integer, which only costs tokens. */
function dropHugeBounds({ jsonSchema }: { jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
}

/** Text that is no number stays text, to be refused as such. As NaN it would reach an MCP server as null. */
function toNumber(text: string): number | string | undefined {
  if (!text.trim()) return undefined;
  // Rounded, it would be another thing's id.
  const isTooLong = /^\s*-?\d+\s*$/.test(text) && !Number.isSafeInteger(Number(text));
  return Number.isFinite(Number(text)) && !isTooLong ? Number(text) : text;
}

/** Models write null for "not given", and put numbers, flags and lists in quotes. */
export function loosen(given: Mapping, parameters: Mapping): Mapping {
  const convert = (value: unknown, type: unknown): unknown => {
    if (type === "string") return typeof value === "number" ? String(value) : value;
    if (typeof value !== "string") return value;
    if (type === "boolean") return readFlag(value) ?? value;
    if (type === "integer" || type === "number") return toNumber(value);
    return type === "array" || type === "object" ? unquote(value) : value;
  };
  return Object.fromEntries(
    Object.entries(given)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => [name, convert(value, valueAt(parameters, ["properties", name, "type"]))]),
  );
}
