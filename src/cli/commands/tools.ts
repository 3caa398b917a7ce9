import { UserError } from "../../base/errors.ts";
import { formatJson, type JsonObject, parseJson } from "../../base/json.ts";
import { didYouMean } from "../../base/text.ts";
import type { OpenRoute } from "../../channels/webhook/routes.ts";
import { INLETS } from "../../gateway/inlets.ts";
import { Setup } from "../../gateway/setup.ts";
import { editFile } from "../../home/edit.ts";
import { editLists, type ListEdit } from "../../home/list-edit.ts";
import {
  checkPlatform,
  knownNames,
  listedToolsets,
  serverList,
  toolStates,
  toolsetNotices,
} from "../../tools/choose.ts";
import { exceptedBy, excluding, including, TOOL_NAMES, toolsIn, toolsNamed } from "../../tools/lists.ts";
import { namesOfServer, serversNamed, switchServers } from "../../tools/mcp/grants.ts";
import { TOOLSETS } from "../../tools/toolsets.ts";
import { requireHome } from "../context.ts";
import { serverRows, type ToolRow } from "../mcp-view.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";

type ToolsOptions = Options & { platform?: string; route?: string };

/** Whose list of toolsets is meant. */
interface Place {
  platform: string;
  route?: OpenRoute | undefined;
}

const nameOf = ({ platform, route }: Place): string => (route ? `route ${route.name}` : platform);

function placeOf(setup: Setup, options: ToolsOptions): Place {
  const platform = checkPlatform(options.platform ?? (options.route === undefined ? "cli" : "webhook"));
  if (options.route === undefined) return { platform };
  if (platform !== "webhook") throw new UserError("A route belongs to the platform webhook. Leave out --platform.");
  const route = setup.routes.get(options.route);
  if (!route)
    throw new UserError(`There is no route "${options.route}".${didYouMean(options.route, [...setup.routes.keys()])}`);
  if (route.state !== "open") throw new UserError(`Route "${route.name}" is not served: ${route.problem}.`);
  return { platform, route };
}

async function rowsOf({ settings }: Setup, { platform, route }: Place): Promise<ToolRow[]> {
  const builtIn = (await toolStates(settings, platform, route?.toolsets)).map((tool) => ({
    ...{ name: tool.name, toolset: tool.toolset, state: tool.state },
    reason: tool.state === "on" ? undefined : tool.reason,
  }));
  return [...builtIn, ...(await serverRows(settings, platform, route?.toolsets))];
}

function show(options: ToolsOptions, heading: string, rows: ToolRow[]): void {
  if (options.json) return printJson(rows);
  const cells = rows.map(({ name, toolset, state, reason }) => [name, toolset, state, reason ?? ""]);
  print(heading, cells.length > 0 && `\n${table([["TOOL", "TOOLSET", "STATE", "WHY"], ...cells])}`);
}

export async function list(options: ToolsOptions): Promise<void> {
  const setup = new Setup(requireHome(options));
  const place = placeOf(setup, options);
  const listed = listedToolsets(setup.settings, place.platform, place.route?.toolsets);
  show(options, `Toolsets of ${nameOf(place)}: ${listed.join(", ") || "none"}`, await rowsOf(setup, place));
  for (const { message } of toolsetNotices(setup.settings, place.route ? [place.route] : []))
    remark(`warning: ${message}`);
}

export const enable = (options: ToolsOptions, names: string[]): Promise<void> => toggle(options, names, true);
export const disable = (options: ToolsOptions, names: string[]): Promise<void> => toggle(options, names, false);

async function toggle(options: ToolsOptions, typed: string[], on: boolean): Promise<void> {
  const before = new Setup(requireHome(options));
  const place = placeOf(before, options);
  const listed = listedToolsets(before.settings, place.platform, place.route?.toolsets);
  const names = typed.flatMap((word) => word.split(",").flatMap((name) => name.trim() || []));
  // A misspelt name can be taken out of the list that it is in.
  const known = [...knownNames(before.settings), ...(on ? [] : listed)];
  const stranger = names.find((name) => !known.includes(name));
  if (stranger !== undefined) {
    const hint = stranger.startsWith("mcp_")
      ? " An MCP server's single tools are chosen in mcp_servers.NAME.tools.include or exclude."
      : didYouMean(stranger, known) || " `kerux tools list` names them all.";
    throw new UserError(`"${stranger}" is no toolset or tool, so nothing was changed.${hint}`);
  }

  const { settings } = before;
  const servers = serversNamed(settings, names);
  const builtIn = names.filter((name) => serversNamed(settings, [name]).length === 0);
  const { isOpen } = serverList(settings, place.platform, place.route?.toolsets);
  const change = (own: readonly string[] | undefined): readonly string[] | undefined => {
    const current = own ?? listed;
    const switched = builtIn.reduce(on ? including : excluding, current);
    const next = switchServers(settings, { listed: switched, isOpen }, servers, on);
    // A list that was never written goes on following the default.
    return next.join() === current.join() ? undefined : next;
  };
  const lifted = [...builtIn, ...servers.flatMap(namesOfServer)];
  const lift: ListEdit = {
    path: ["agent", "disabled_toolsets"],
    change: (all) => all && lifted.reduce(excluding, all),
  };
  await save(before, place, change, on ? [lift] : []);

  const after = new Setup(before.home);
  const now = placeOf(after, options);
  const touched = toolsIn(names);
  const states = (await rowsOf(after, now)).filter(
    ({ name, toolset }) => touched.has(name) || servers.some((server) => toolset === `mcp-${server}`),
  );
  show(
    options,
    `${on ? "Enabled" : "Disabled"} for ${nameOf(place)}, from the next turn on: ${names.join(", ")}`,
    states,
  );
  for (const note of sideEffects(before, after, now, builtIn)) remark(note);
}

async function save(
  setup: Setup,
  { platform, route }: Place,
  change: ListEdit["change"],
  also: ListEdit[],
): Promise<void> {
  const { home } = setup;
  if (route?.origin !== "subscription") {
    const path = route
      ? ["platforms", "webhook", "extra", "routes", route.name, "toolsets"]
      : ["platform_toolsets", platform];
    await editLists(home, [{ path, change }, ...also]);
    return;
  }
  const toolsets = change(route.toolsets);
  await editFile(home.subscriptions, (text) => {
    if (!toolsets) return text;
    const entries = parseJson(text) as JsonObject;
    const entry = entries.get(route.name);
    if (!(entry instanceof Map)) throw new UserError(`Route "${route.name}" has just been removed.`);
    entry.set("toolsets", [...toolsets]);
    return `${formatJson(entries)}\n`;
  });
  await editLists(home, also);
}

/** What the change means beyond the table of its tools. */
function sideEffects(before: Setup, after: Setup, place: Place, names: string[]): string[] {
  const { settings } = after;
  const listOf = ({ platform, route }: Place): readonly string[] => listedToolsets(settings, platform, route?.toolsets);
  const stillDisabled = toolsIn(settings.config.agent.disabled_toolsets);
  const freed = [...toolsIn(before.settings.config.agent.disabled_toolsets)].filter((tool) => !stillDisabled.has(tool));
  const others = [
    ...["cli", ...INLETS.keys(), "webhook"].map((platform) => ({ platform })),
    ...after.openRoutes.filter(({ toolsets }) => toolsets).map((route) => ({ platform: "webhook", route })),
  ].filter((other) => nameOf(other) !== nameOf(place) && freed.some((tool) => toolsIn(listOf(other)).has(tool)));
  const ownLists =
    place.platform === "webhook" && !place.route ? after.openRoutes.filter(({ toolsets }) => toolsets) : [];
  const single = names.filter((name) => TOOL_NAMES.includes(name) && !TOOLSETS.has(name));
  const isKeruxOnly = listOf(place).some((entry) => single.includes(exceptedBy(entry) ?? entry));
  const foreign = names.filter((name) => toolsNamed(name).some((tool) => !TOOL_NAMES.includes(tool)));
  return [
    freed.length > 0 &&
      `agent.disabled_toolsets no longer holds back ${freed.join(", ")}.${others.length > 0 ? ` That also counts for: ${others.map(nameOf).join(", ")}.` : ""}`,
    ownLists.length > 0 &&
      `These routes keep their own lists (--route): ${ownLists.map(({ name }) => name).join(", ")}.`,
    isKeruxOnly && "Hermes switches whole toolsets only, and passes over the entry for a single tool.",
    foreign.length > 0 && `Kerux has no tools under these names: ${foreign.join(", ")}.`,
  ].filter((note) => note !== false);
}
