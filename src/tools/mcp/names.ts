import { createHash } from "node:crypto";

/** Providers refuse longer names. */
const LONGEST = 64;
const HASH_LENGTH = 8;

const clean = (name: string): string => name.replace(/[^A-Za-z0-9_]/g, "_");

export const prefixOf = (server: string): string => `mcp_${clean(server)}_`;

/**
 * Names one server's tools, in the order in which they are asked for. A name that is too long, is taken, or could be
 * another server's ends in a hash. That depends on the settings and not on who is connected, so a recorded call can
 * never reach the wrong server after a restart.
 */
export function namer(server: string, allServers: readonly string[]): (tool: string) => string {
  const prefix = prefixOf(server);
  const rivals = allServers
    .filter((other) => (prefixOf(other) === prefix ? other > server : prefixOf(other).length > prefix.length))
    .map(prefixOf);
  const taken = new Set<string>();
  return (tool) => {
    const plain = prefix + clean(tool);
    let name = plain;
    const isUnfit = (): boolean =>
      name.length > LONGEST || taken.has(name) || (name === plain && rivals.some((rival) => name.startsWith(rival)));
    while (isUnfit()) {
      const hash = createHash("sha256").update([server, tool, name].join("\0")).digest("hex").slice(0, HASH_LENGTH);
      name = `${plain.slice(0, LONGEST - HASH_LENGTH - 1)}_${hash}`;
    }
    taken.add(name);
    return name;
  };
}
