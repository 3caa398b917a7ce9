import { UserError } from "../base/errors.ts";
import type { Env } from "../base/fetch.ts";
import { asMapping, type Mapping, mapLeaves } from "../base/records.ts";

const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;

/**
 * Expands `${VAR}` in every string, once. An unset variable stays as it is written.
 * @throws UserError when that adds more than `limit` characters.
 */
export function expandVariables(data: Mapping, env: Env, limit = Infinity): Mapping {
  let added = 0;
  const lookUp = (whole: string, name: string): string => {
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    added += value?.length ?? 0;
    if (added > limit)
      throw new UserError(
        `With \${${name}}, the settings' variables expand to more than ${limit / 2 ** 20} MiB. Shorten it, or use it less often.`,
      );
    return value ?? whole;
  };
  return asMapping(mapLeaves(data, (leaf) => (typeof leaf === "string" ? leaf.replace(REFERENCE, lookUp) : leaf)));
}

export function variablesIn(value: unknown): string[] {
  return typeof value === "string" ? Array.from(value.matchAll(REFERENCE), ([, name = ""]) => name) : [];
}

/** For a value that is already expanded. `${A:-x}` is caught too: config.yaml has no such form, and it is no secret. */
export function unsetVariableIn(value: string | undefined): string | undefined {
  return /\$\{([A-Za-z_]\w*)(?::[^}]*)?\}/.exec(value ?? "")?.[1];
}
