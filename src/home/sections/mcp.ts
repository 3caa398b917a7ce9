import * as z from "zod";
import { asMapping, type Mapping } from "../../base/records.ts";
import { isSecretName } from "../../base/secrets.ts";
import { orElse, positive, unquote } from "../fields.ts";
import { unsetVariableIn } from "../variables.ts";
import type { Aliases } from "./types.ts";

export const mcpSettings = {
  // Checked one by one in tools/mcp/entries.ts, so that a bad one stops only itself.
  mcp_servers: z.unknown().optional(),
  mcp_discovery_timeout: orElse(
    z.union([z.literal([0, "0"]).transform(Number), positive], "expected a number of seconds, or 0"),
    10,
  ),
};

export const mcpAliases: Aliases = {};

/** A word, a path, a host's address or a media type. Masking those would garble every reply that mentions them. */
const ORDINARY =
  /^([a-z]{1,12}|[A-Z]{1,12}|[~.]?\/.*|(https?:\/\/)?(localhost|[\d.]+\.\d+)(:\d+)?\/?|https?:\/\/[\w.:-]+\/?|(application|text)\/[\w.+, /-]+)$/;

/** What the servers are given in headers, variables, flags and addresses, whatever it is called there. */
export function mcpSecrets(data: Mapping): string[] {
  return Object.values(asMapping(unquote(data.mcp_servers)))
    .map(asMapping)
    .flatMap(({ headers, env, args, url, client_cert }) => [
      ...valuesOf(headers).flatMap((value) => [value, value.replace(/^(Bearer|Basic|Token) +/i, "")]),
      ...valuesOf(env),
      ...namedValues([unquote(args)].flat().map(String)),
      ...namedValues(String(url).split(/[?&]/).slice(1)),
      ...(Array.isArray(client_cert) ? client_cert.slice(2).map(String) : []),
    ])
    .filter((value) => value && !unsetVariableIn(value));
}

function valuesOf(mapping: unknown): string[] {
  return Object.entries(asMapping(unquote(mapping)))
    .map(([name, value]) => ({ name, value: String(value).trim() }))
    .filter(({ name, value }) => !ORDINARY.test(value) || /(key|token|secret|pass\w*|auth)$/i.test(name))
    .map(({ value }) => value);
}

/** The values in `token=x`, `--token=x` and `--token x`. */
function namedValues(words: string[]): string[] {
  return words.flatMap((word, at) => {
    const [name = "", ...value] = word.split("=");
    if (!isSecretName(name)) return [];
    return value.length > 0 ? [value.join("=")] : name.startsWith("-") ? words.slice(at + 1, at + 2) : [];
  });
}
