import { Ajv, type ErrorObject, type Options } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";

// An entry point of the build, and so imports nothing of Kerux. Routes are read synchronously, which rules out import().

/** The ways in which a value breaks the schema. They quote none of its values. */
export type Validate = (value: unknown) => string[];

// Unknown keywords and formats stay errors: a misspelt `required` would otherwise let every reply pass.
const OPTIONS: Options = {
  ...{ allErrors: true, addUsedSchema: false, logger: false, ownProperties: true, multipleOfPrecision: 9 },
  ...{ strictTypes: false, strictTuples: false, allowMatchingProperties: true },
};

/** Draft 2020-12, unless `$schema` names 2019-09 or draft 7. Throws when the schema is invalid. */
export function compile({ $schema = "2020-12", ...schema }: Record<string, unknown>): Validate {
  const Dialect = { "2020-12": Ajv2020, "2019-09": Ajv2019, "draft-07": Ajv }[
    /2020-12|2019-09|draft-07/.exec(String($schema))?.[0] ?? ""
  ];
  if (!Dialect) throw new Error("$schema must name draft 2020-12, 2019-09 or 7");
  // Its validator would return a promise, which is always truthy.
  if (schema.$async) throw new Error("$async is not supported");
  const ajv = new Dialect(OPTIONS);
  formats.default(ajv);
  const validate = ajv.compile(schema);
  return (value) => (validate(value) ? [] : (validate.errors ?? []).map(describe));
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const place = instancePath.slice(1).replaceAll("/", ".") || "the reply";
  const allowed = params.allowedValues ?? params.allowedValue;
  return `${place} ${message}${allowed === undefined ? "" : ` (${JSON.stringify(allowed)})`}`;
}
