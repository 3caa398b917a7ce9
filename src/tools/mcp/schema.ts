import { asMapping, isMapping, type Mapping, valueAt } from "../../base/records.ts";

// One schema that a provider refuses fails the whole request. The server still checks the arguments against its own.

const MOST_NODES = 5000;
const DEEPEST = 24;
const DROPPED = /^(\$\w+|definitions|nullable|discriminator|x-.*)$/;
const ONE_SCHEMA = ["items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"];
const UNIONS = ["anyOf", "oneOf", "allOf"];
/** Anthropic's rule for the name of an argument. */
const FIT_NAME = /^[\w.-]{1,64}$/;

export interface Arguments {
  parameters: Mapping;
  /** The server's own name for each argument that had to be renamed. */
  renamed: ReadonlyMap<string, string>;
}

/** A plain object schema without references, which is what every provider takes. */
export function toArguments(inputSchema: unknown): Arguments {
  const whole = flatten(simplify(inputSchema));
  const renamed = new Map<string, string>();
  const fit = (name: string): string => {
    if (FIT_NAME.test(name)) return name;
    let other = name.replace(/[^\w.-]/g, "_").slice(0, 56) || "_";
    for (let count = 2; Object.hasOwn(whole.properties, other) || renamed.has(other); count++)
      other = `${other.slice(0, 56)}_${count}`;
    renamed.set(other, name);
    return other;
  };
  const fitted = new Map(Object.keys(whole.properties).map((name) => [name, fit(name)]));
  const required = [...new Set(whole.required.flatMap((name) => fitted.get(name) ?? []))];
  const parameters = {
    type: "object",
    properties: Object.fromEntries(Array.from(fitted, ([name, shown]) => [shown, whole.properties[name]])),
    ...(required.length > 0 ? { required } : {}),
  };
  return { parameters, renamed };
}

const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** No provider takes a union at the top, so its branches' arguments are put side by side. */
function flatten(schema: Mapping): { properties: Mapping; required: string[] } {
  const branches = (key: string): ReturnType<typeof flatten>[] => listIn(schema[key]).map(asMapping).map(flatten);
  const properties = { ...asMapping(schema.properties) };
  for (const [name, other] of UNIONS.flatMap(branches).flatMap((branch) => Object.entries(branch.properties))) {
    const known = Object.hasOwn(properties, name) ? properties[name] : other;
    properties[name] = JSON.stringify(known) === JSON.stringify(other) ? other : { anyOf: [known, other] };
  }
  const required = [...listIn(schema.required).map(String), ...branches("allOf").flatMap((branch) => branch.required)];
  return { properties, required };
}

function simplify(root: unknown): Mapping {
  let nodes = 0;
  const visit = (node: unknown, within: readonly unknown[]): Mapping => {
    // A schema that refers to itself, or that grows without end as it is written out, takes any value from there on.
    if (!isMapping(node) || within.includes(node) || within.length > DEEPEST || ++nodes > MOST_NODES) return {};
    const inner = (child: unknown): Mapping => visit(child, [...within, node]);
    const schema = typeof node.$ref === "string" ? inner(resolve(root, node.$ref)) : {};
    for (const [key, value] of Object.entries(node)) {
      if (DROPPED.test(key) || value === null) continue;
      if (key === "properties" || key === "patternProperties")
        schema[key] = Object.fromEntries(Object.entries(asMapping(value)).map(([name, each]) => [name, inner(each)]));
      else if (key === "prefixItems" || (key === "items" && Array.isArray(value)))
        schema.items = { anyOf: listIn(value).map(inner) };
      else if (UNIONS.includes(key)) schema[key] = listIn(value).map(inner);
      else schema[key] = ONE_SCHEMA.includes(key) && isMapping(value) ? inner(value) : value;
    }
    return mend(schema);
  };
  return visit(root, []);
}

function resolve(root: unknown, reference: string): unknown {
  const [start, ...path] = reference.split("/").map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
  return start === "#" ? valueAt(root, path) : undefined;
}

function mend({ required, ...schema }: Mapping): Mapping {
  const types = [schema.type ?? (schema.properties ? "object" : [])].flat();
  if (types.includes("array") && !isMapping(schema.items)) schema.items = {};
  if (types.length === 1) schema.type = types[0];
  else if (types.length > 1) {
    const { items } = schema;
    schema.anyOf ??= types.map((type) => (type === "array" ? { type, items } : { type }));
    delete schema.type;
    delete schema.items;
  }
  const known = listIn(required).filter(
    (name) => typeof name === "string" && Object.hasOwn(asMapping(schema.properties), name),
  );
  return known.length > 0 ? { ...schema, required: known } : schema;
}
