import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { isOnPath } from "../../home/child-env.ts";
import { expandTilde } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import { entriesOf, noSuchCommand, type OpenEntry } from "../../tools/mcp/entries.ts";
import type { Check, Observation } from "../types.ts";

/** In seconds. The doctor is meant to be quick, where a gateway can afford to wait. */
const QUICK_LIMIT = 5;

export const mcpServers: Check = {
  name: "MCP servers",
  ids: ["mcp.invalid", "mcp.unavailable"],
  async run(profile, skip) {
    const settings = await profile.serviceSettings();
    const { offline, deep } = profile.scope;
    const faultOf = async (entry: OpenEntry): Promise<string | undefined> => {
      const { name, transport } = entry;
      // A running gateway's incidents say more than a second connection could.
      if (profile.kerux() && !deep) return undefined;
      if (transport === "stdio" && !hasCommand(entry, settings)) return noSuchCommand(entry.config.command ?? "");
      if (offline) skip(`${name} was not tried, because --offline was given`);
      else if (transport === "stdio" && !deep) skip(`${name} was not started, which only --deep does`);
      else return connectionFault(entry, settings, deep ? Number.POSITIVE_INFINITY : QUICK_LIMIT);
      return undefined;
    };
    const found = entriesOf(settings).map(async (entry): Promise<Observation[]> => {
      const { name: subject } = entry;
      const source = settings.sourceOf(["mcp_servers", subject]);
      if (entry.state === "disabled") return [];
      if (entry.state !== "open") {
        // Hermes may well be able to use it.
        const severity = (await profile.hermes()) ? "info" : undefined;
        return [{ id: "mcp.invalid", subject, evidence: [`${source}: ${entry.problem}`], severity }];
      }
      const fault = await faultOf(entry);
      const remedy = `Mend it, then run \`kerux mcp test ${subject}\`.`;
      return fault ? [{ id: "mcp.unavailable", subject, evidence: [`${source}: ${subject}: ${fault}`], remedy }] : [];
    });
    return (await Promise.all(found)).flat();
  },
};

function hasCommand({ config: { command = "", cwd = ".", env } }: OpenEntry, settings: Settings): boolean {
  if (!command.includes("/")) return isOnPath(command, { ...settings.env, ...env });
  return existsSync(resolve(expandTilde(cwd), expandTilde(command)));
}

async function connectionFault(entry: OpenEntry, settings: Settings, limit: number): Promise<string | undefined> {
  const { probeServer } = await import("../../tools/mcp/probe.ts");
  const config = { ...entry.config, connect_timeout: Math.min(limit, entry.config.connect_timeout) };
  try {
    await probeServer({ ...entry, config }, settings);
    return undefined;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return config.connect_timeout < entry.config.connect_timeout
      ? error.message.replace("(connect_timeout)", "(--deep waits longer)")
      : error.message;
  }
}
