import { type McpVitals, readSigns } from "../health/vitals.ts";
import { runningGateway } from "../home/owner.ts";
import type { Home } from "../home/paths.ts";
import type { Settings } from "../home/settings.ts";
import { grantedServers, serverList, type ToolState } from "../tools/choose.ts";
import { entriesOf } from "../tools/mcp/entries.ts";
import { NO_MCP, serversIn } from "../tools/mcp/grants.ts";
import { prefixOf } from "../tools/mcp/names.ts";

export interface ToolRow {
  name: string;
  toolset: string;
  state: ToolState["state"];
  reason: string | undefined;
}

/** The servers as the running gateway has them, by name. Looking starts none. */
export async function liveServers(home: Home): Promise<Map<string, McpVitals>> {
  const holder = runningGateway(home);
  const signs = holder && (await readSigns(home, holder.pid, () => !!runningGateway(home)));
  const servers = signs && !signs.frozen ? signs.vitals?.mcp : undefined;
  return new Map(servers?.map((server) => [server.name, server]));
}

/** Each server's tools as one platform has them, or one row for a server whose tools are not known. */
export async function serverRows(settings: Settings, platform: string, own?: readonly string[]): Promise<ToolRow[]> {
  const entries = entriesOf(settings);
  if (entries.length === 0) return [];
  const live = await liveServers(settings.home);
  const list = serverList(settings, platform, own);
  const granted = grantedServers(settings, platform, own);
  const whyOff = (name: string): string => {
    if (serversIn(settings, list).includes(name)) return "It is in agent.disabled_toolsets.";
    if (list.listed.includes(NO_MCP)) return `The list has ${NO_MCP}.`;
    return list.isOpen ? "The list names other servers only." : "This list gives only the servers that it names.";
  };
  return entries.flatMap((entry) => {
    const { name } = entry;
    const { tools = [], state, cause } = live.get(name) ?? {};
    const judge = (): Pick<ToolRow, "state" | "reason"> => {
      if (entry.state === "disabled") return { state: "off", reason: entry.problem };
      if (!granted.includes(name)) return { state: "off", reason: whyOff(name) };
      if (entry.state === "invalid") return { state: "unavailable", reason: entry.problem };
      if (state === "failed") return { state: "unavailable", reason: cause };
      return { state: "on", reason: tools.length > 0 ? undefined : `\`kerux mcp test ${name}\` lists its tools.` };
    };
    const shown = tools.length > 0 ? tools : [`${prefixOf(name)}*`];
    return shown.map((tool) => ({ name: tool, toolset: `mcp-${name}`, ...judge() }));
  });
}
