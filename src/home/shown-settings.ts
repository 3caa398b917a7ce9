import { deepMerge, isMapping, type KeyPath, leavesOf, type Mapping, mapLeaves, valueAt } from "../base/records.ts";
import { isSecretName, MASK, maskAssignments, maskKeyShapes, maskUrl } from "../base/secrets.ts";
import { unquote } from "./fields.ts";
import type { Settings } from "./settings.ts";
import { unsetVariableIn } from "./variables.ts";

// Settings as people are shown them.

const PLAIN_VARIABLE = /_(URL|PORT|HOST|ENABLED|CHANNEL|USERS|CHATS|TIMEOUT|DIR)$/;

export interface ShownSetting {
  key: string;
  value: unknown;
  source: string;
}

/** What is written, with defaults filled in and values as Kerux reads them. */
export function effective({ data, config }: Settings): Mapping {
  const asRead = mapLeaves(data, (leaf) => (Array.isArray(unquote(leaf)) ? unquote(leaf) : leaf));
  return deepMerge(asRead as Mapping, config);
}

/** A copy of the value at `path` with its secrets hidden. */
export function maskSetting(value: unknown, path: KeyPath, { mask }: Settings): unknown {
  return mapLeaves(
    value,
    (leaf, at) => {
      const isEmpty = leaf === null || leaf === undefined || leaf === "";
      if (isEmpty || typeof leaf === "boolean" || unsetVariableIn(String(leaf))) return leaf;
      // In a command's arguments, a value is named by the flag before it.
      const index = at.at(-1);
      const flag = typeof index === "number" ? valueAt(value, [...at.slice(path.length, -1), index - 1]) : undefined;
      const name = String(flag).startsWith("--") ? String(flag) : (at.findLast((key) => typeof key === "string") ?? "");
      // A route's coalesce.key is a template.
      if ((isSecretName(name) && at.at(-2) !== "coalesce") || isOpaque(at)) return MASK;
      if (typeof leaf !== "string") return leaf;
      return at.includes("args") ? maskAssignments(maskKeyShapes(mask(leaf))) : mask(maskUrl(leaf));
    },
    path,
  );
}

/** Any header, and any variable of an MCP server, may be a secret, whatever its name. */
function isOpaque(path: KeyPath): boolean {
  return path.some((key) => /(^|_)headers$/.test(String(key))) || (path[0] === "mcp_servers" && path[2] === "env");
}

/** Every setting and every variable of the home's files, masked. */
export function listSettings(settings: Settings): ShownSetting[] {
  const shown = (path: KeyPath, value: unknown): [string, ShownSetting] => {
    const key = path.join(".");
    return [key, { key, value, source: settings.sourceOf(path) }];
  };
  const entries = new Map([
    ...rowsOf(effective(settings)).map(([path, value]) => shown(path, maskSetting(value, path, settings))),
    ...settings.ownVariables.map((name) => {
      const value = settings.env[name];
      // Anything in .env may be a secret, whatever its name.
      return shown([name], value && !PLAIN_VARIABLE.test(name) ? MASK : maskSetting(value, [name], settings));
    }),
  ]);
  return [...entries.values()];
}

/** Each setting with its path. A list of plain values is one setting. */
function rowsOf(values: Mapping): [KeyPath, unknown][] {
  const rows = leavesOf(values).map(([path, value]): [KeyPath, unknown] => {
    const parent = valueAt(values, path.slice(0, -1));
    return Array.isArray(parent) ? [path.slice(0, -1), parent] : [path, value];
  });
  return rows.filter(([, value]) => value !== undefined && !isMapping(value));
}
