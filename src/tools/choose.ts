import { UserError } from "../base/errors.ts";
import { asMapping } from "../base/records.ts";
import { didYouMean } from "../base/text.ts";
import { HERMES_PLATFORMS } from "../home/hermes-keys.ts";
import type { Notice } from "../home/layers.ts";
import type { Settings } from "../home/settings.ts";
import { exceptedBy, TOOL_NAMES, toolsIn, toolsNamed } from "./lists.ts";
import { entriesOf, mcpNotices } from "./mcp/entries.ts";
import { NO_MCP, namesOfServer, type ServerList, serversIn, serversNamed } from "./mcp/grants.ts";
import { PRESETS, presetOf, TOOLSETS } from "./toolsets.ts";
import type { ToolDefinition } from "./types.ts";

const LACKING = "Kerux does not have it yet.";

const NO_BOARD = "The top-level `toolsets` does not list kanban: kerux config set toolsets kanban";
const ENDS_A_TASK = ["kanban_complete", "kanban_block"];

const PLATFORMS: readonly string[] = ["cli", "cron", "kanban", ...HERMES_PLATFORMS];

/** Other releases of Hermes have these. */
const FOREIGN = ["moa", "rl", "hermes-acp", "hermes-gateway"];

export type ToolState = { name: string; toolset: string } & (
  | { state: "on"; definition: ToolDefinition }
  | { state: "off" | "unavailable"; reason: string }
);

/** @throws UserError for a name that is no platform. */
export function checkPlatform(typed: string): string {
  const platform = typed.trim().toLowerCase().replaceAll("-", "_");
  if (PLATFORMS.includes(platform)) return platform;
  const hint = didYouMean(platform, PLATFORMS) || " Use cli, telegram, photon, api_server or webhook.";
  throw new UserError(`"${typed}" is no platform.${hint}`);
}

/** A route's or caller's own list replaces the platform's, which replaces the default. */
export function listedToolsets({ config }: Settings, platform: string, own?: readonly string[]): readonly string[] {
  const key = listKey(config, platform);
  return own ?? (key ? config.platform_toolsets[key] : undefined) ?? [presetOf(platform)];
}

/** Hermes runs the board's workers as terminal chats, so a profile that is restricted there is restricted here. */
function listKey({ platform_toolsets }: Settings["config"], platform: string): string | undefined {
  return [platform, ...(platform === "kanban" ? ["cli"] : [])].find((key) => platform_toolsets[key]);
}

/** A platform's list gives every MCP server unless it says otherwise. A webhook's, or a caller's own, must ask. */
export function serverList(settings: Settings, platform: string, own?: readonly string[]): ServerList {
  return { listed: listedToolsets(settings, platform, own), isOpen: !own && platform !== "webhook" };
}

/** The MCP servers whose tools a turn gets. */
export function grantedServers(settings: Settings, platform: string, own?: readonly string[]): string[] {
  const disabled = serversIn(settings, { listed: settings.config.agent.disabled_toolsets, isOpen: false });
  return serversIn(settings, serverList(settings, platform, own)).filter((name) => !disabled.includes(name));
}

/** The names in a list that give no tool at all, although `agent.disabled_toolsets` allows them. */
export function emptyNames(settings: Settings, platform: string, own?: readonly string[]): string[] {
  const built = [...TOOLSETS.values()].flatMap(({ tools, load }) => (load ? tools : []));
  return listedToolsets(settings, platform, own).filter(
    (name) =>
      name !== NO_MCP &&
      serversNamed(settings, [name]).length === 0 &&
      !exceptedBy(name) &&
      !settings.config.agent.disabled_toolsets.includes(name) &&
      !toolsNamed(name).some((tool) => built.includes(tool)),
  );
}

/** Every name that means something in a list of toolsets, in Kerux or in Hermes with these settings. */
export function knownNames(settings: Settings): string[] {
  const servers = entriesOf(settings).flatMap(({ name }) => namesOfServer(name));
  const plugins = Object.values(asMapping(settings.data.known_plugin_toolsets)).flat().map(String);
  return [...TOOLSETS.keys(), ...TOOL_NAMES, ...PRESETS.keys(), ...FOREIGN, ...servers, ...plugins];
}

/** Names in any list of toolsets that mean nothing, what routes ask for in vain, and faults in `mcp_servers`. */
export function toolsetNotices(
  settings: Settings,
  routes: readonly { name: string; toolsets?: readonly string[] | undefined }[],
): Notice[] {
  const { platform_toolsets, agent } = settings.config;
  const known = knownNames(settings);
  const strangersIn = (where: string, list: readonly string[] = []): string[] =>
    list
      .filter((name) => !known.includes(name) && !exceptedBy(name))
      .map((name) => `${where}: "${name}" is no toolset or tool, so it has no effect.${didYouMean(name, known)}`);
  const messages = [
    ...strangersIn("agent.disabled_toolsets", agent.disabled_toolsets),
    ...Object.entries(platform_toolsets).flatMap(([platform, list]) =>
      PLATFORMS.includes(platform)
        ? strangersIn(`platform_toolsets.${platform}`, list)
        : `platform_toolsets: "${platform}" is no platform, so its list has no effect.${didYouMean(platform, PLATFORMS)}`,
    ),
    ...routes.flatMap(({ name, toolsets }) => {
      const lacking = emptyNames(settings, "webhook", toolsets).filter((each) => known.includes(each));
      const without = `Route "${name}" runs without these toolsets, which Kerux does not have yet: ${lacking.join(", ")}.`;
      return [...strangersIn(`The toolsets of route "${name}"`, toolsets), ...(lacking.length > 0 ? [without] : [])];
    }),
  ];
  return [...messages.map((message): Notice => ({ level: "warning", message })), ...mcpNotices(settings)];
}

const loaded = new Map<string, Promise<{ tools: readonly ToolDefinition[] }>>();

/** Every tool that Kerux knows of, as one platform has it. */
export async function toolStates(settings: Settings, platform: string, own?: readonly string[]): Promise<ToolState[]> {
  const listed = listedToolsets(settings, platform, own);
  const wanted = toolsIn(listed);
  const disabled = toolsIn(settings.config.agent.disabled_toolsets);
  const key = listKey(settings.config, platform);
  const list = key ? `platform_toolsets.${key}` : `the default for ${platform}`;
  const isWorker = platform === "kanban";
  const mayUseBoard = (name: string): boolean =>
    isWorker || settings.config.toolsets.includes("kanban") || !!own?.some((entry) => [name, "kanban"].includes(entry));
  // A worker has the board's tools whatever its list, and could not end its task if it lost those that do.
  for (const name of isWorker ? toolsNamed("kanban") : []) {
    if (!listed.includes(`no_${name}`) || ENDS_A_TASK.includes(name)) wanted.add(name);
    if (ENDS_A_TASK.includes(name)) disabled.delete(name);
  }
  const where = own ? "the toolsets asked for" : list;
  const whyNot = (name: string): string =>
    listed.includes(`no_${name}`) ? `It is left out by no_${name} in ${where}.` : `It is not in ${where}.`;
  const states: ToolState[] = [];
  for (const [toolset, { tools, load }] of TOOLSETS) {
    for (const name of tools) {
      if (!load) states.push({ name, toolset, state: "unavailable", reason: LACKING });
      else if (disabled.has(name))
        states.push({ name, toolset, state: "off", reason: "It is in agent.disabled_toolsets." });
      else if (!wanted.has(name)) states.push({ name, toolset, state: "off", reason: whyNot(name) });
      else if (toolset === "kanban" && !mayUseBoard(name))
        states.push({ name, toolset, state: "off", reason: NO_BOARD });
      else {
        const loading = loaded.get(toolset) ?? load();
        loaded.set(toolset, loading);
        const definition = (await loading).tools.find((tool) => tool.name === name);
        const reason = definition ? definition.unavailable?.(settings) : LACKING;
        states.push(
          definition && !reason
            ? { name, toolset, state: "on", definition }
            : { name, toolset, state: "unavailable", reason: reason ?? LACKING },
        );
      }
    }
  }
  return states;
}

export interface Offer {
  tools: ToolDefinition[];
  toolsets: string[];
  /** Tools that are switched on and cannot work, with the reasons. */
  broken: Map<string, string>;
  /** Those, and the tools that Kerux lacks. */
  unavailable: Map<string, string>;
  /** What the model is told with this turn's message. */
  notices: readonly string[];
}

/** What a turn is offered. */
export function toOffer(states: readonly ToolState[], notices: readonly string[] = []): Offer {
  const on = states.filter((tool) => tool.state === "on");
  const unavailable = states.flatMap((tool): [string, string][] =>
    tool.state === "unavailable" ? [[tool.name, tool.reason]] : [],
  );
  return {
    tools: on.map(({ definition }) => definition),
    toolsets: [...new Set(on.map(({ toolset }) => toolset))],
    broken: new Map(unavailable.filter(([, reason]) => reason !== LACKING)),
    unavailable: new Map(unavailable),
    notices,
  };
}
