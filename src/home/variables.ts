import type { Env } from "../base/fetch.ts";
import { asMapping, type Mapping, mapLeaves } from "../base/records.ts";

const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;

/** Expands `${VAR}` in every string, once. An unset variable stays as it is written. */
export function expandVariables(data: Mapping, env: Env): Mapping {
  const lookUp = (whole: string, name: string): string => (Object.hasOwn(env, name) ? (env[name] ?? whole) : whole);
  return asMapping(mapLeaves(data, (leaf) => (typeof leaf === "string" ? leaf.replace(REFERENCE, lookUp) : leaf)));
}

export function variablesIn(value: unknown): string[] {
  return typeof value === "string" ? Array.from(value.matchAll(REFERENCE), ([, name = ""]) => name) : [];
}

/** For a value that is already expanded. `${A:-x}` is caught too: config.yaml has no such form, and it is no secret. */
export function unsetVariableIn(value: string | undefined): string | undefined {
  return /\$\{([A-Za-z_]\w*)(?::[^}]*)?\}/.exec(value ?? "")?.[1];
}
