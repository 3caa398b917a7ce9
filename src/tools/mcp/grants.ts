import type { Settings } from "../../home/settings.ts";
import { TOOL_NAMES } from "../lists.ts";
import { PRESETS, TOOLSETS } from "../toolsets.ts";
import { entriesOf } from "./entries.ts";

// Which servers a list of toolsets gives.

export const NO_MCP = "no_mcp";
const EVERYTHING = ["all", "*"];

/** A list of toolsets, and whether it gives every server when it names none. */
export interface ServerList {
  listed: readonly string[];
  isOpen: boolean;
}

/** What stands for a server in a list. A toolset keeps its own name, so that `memory` never grants a server by chance. */
export function namesOfServer(server: string): string[] {
  const isTaken = TOOLSETS.has(server) || PRESETS.has(server) || TOOL_NAMES.includes(server);
  return [...(isTaken ? [] : [server]), `mcp-${server}`];
}

export function serversNamed(settings: Settings, list: readonly string[]): string[] {
  return entriesOf(settings)
    .map(({ name }) => name)
    .filter((server) => namesOfServer(server).some((name) => list.includes(name)));
}

export function serversIn(settings: Settings, { listed, isOpen }: ServerList): string[] {
  if (listed.includes(NO_MCP)) return [];
  const named = serversNamed(settings, listed);
  const namesNone = named.length === 0 && !listed.some((name) => name.startsWith("mcp-"));
  const givesAll = namesNone && (isOpen || listed.some((name) => EVERYTHING.includes(name)));
  return givesAll ? entriesOf(settings).map(({ name }) => name) : named;
}

/** The list with these servers on or off, and the others as they were. */
export function switchServers(settings: Settings, list: ServerList, servers: string[], on: boolean): readonly string[] {
  const before = serversIn(settings, list);
  const wanted = on ? [...new Set([...before, ...servers])] : before.filter((name) => !servers.includes(name));
  if (wanted.length === before.length) return list.listed;
  const rest = list.listed.filter((name) => name !== NO_MCP && serversNamed(settings, [name]).length === 0);
  if (wanted.length > 0) return [...rest, ...wanted.flatMap((server) => namesOfServer(server).slice(0, 1))];
  return serversIn(settings, { ...list, listed: rest }).length > 0 ? [...rest, NO_MCP] : rest;
}
