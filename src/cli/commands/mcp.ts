import { UserError } from "../../base/errors.ts";
import { maskUrl } from "../../base/secrets.ts";
import { didYouMean, oneLine, plural, shellWord } from "../../base/text.ts";
import { formatDuration } from "../../base/time.ts";
import { loadSettings, type Settings } from "../../home/settings.ts";
import { type Entry, entriesOf, mcpNotices, type OpenEntry } from "../../tools/mcp/entries.ts";
import type { Probed } from "../../tools/mcp/probe.ts";
import { requireHome } from "../context.ts";
import { liveServers } from "../mcp-view.ts";
import { isoTime, type Options, print, printJson, remark, table } from "../output.ts";

export function findEntry(settings: Settings, name: string): Entry {
  const entries = entriesOf(settings);
  const entry = entries.find((each) => each.name === name);
  if (entry) return entry;
  const names = entries.map((each) => each.name);
  throw new UserError(`There is no MCP server "${name}".${didYouMean(name, names) || " `kerux mcp list` names them."}`);
}

function targetOf({ config: { url, command = "", args } }: OpenEntry, { mask }: Settings): string {
  const words = url ? [url] : [command, ...args];
  const masked = words.map((word) => mask(maskUrl(word)));
  return (url ? masked : masked.map(shellWord)).join(" ");
}

export async function list(options: Options): Promise<void> {
  const settings = loadSettings(requireHome(options));
  const live = await liveServers(settings.home);
  const servers = entriesOf(settings).map((entry) => {
    const { name } = entry;
    const seen = entry.state === "open" ? live.get(name) : undefined;
    const own =
      entry.state === "open"
        ? { state: seen?.state ?? "enabled", transport: entry.transport, target: targetOf(entry, settings) }
        : { state: entry.state, transport: undefined, target: undefined };
    const cause = entry.state === "open" ? seen?.cause : entry.problem;
    return { name, ...own, cause, tools: seen?.tools, last_success: isoTime(seen?.workedAt ?? null) };
  });
  if (options.json) printJson(servers);
  else if (servers.length === 0) print("There are no MCP servers. `kerux mcp add` adds one.");
  else {
    const rows = servers.map(({ name, state, transport = "", tools, target = "" }) => [
      ...[name, state, transport],
      ...[state === "connected" ? String(tools?.length) : "", oneLine(target, 200)],
    ]);
    const failures = servers.filter(({ state }) => state === "failed").map(({ name, cause }) => `\n${name}: ${cause}`);
    print(table([["SERVER", "STATE", "TRANSPORT", "TOOLS", "TARGET"], ...rows]), ...failures);
  }
  for (const { level, message } of mcpNotices(settings)) remark(`${level}: ${settings.mask(message)}`);
}

/** What the server has, or why it cannot be used. */
export async function tryServer(entry: Entry, settings: Settings): Promise<Probed | UserError> {
  if (entry.state !== "open") return new UserError(entry.problem);
  const { probeServer } = await import("../../tools/mcp/probe.ts");
  try {
    return await probeServer(entry, settings);
  } catch (error) {
    if (error instanceof UserError) return error;
    throw error;
  }
}

export function showProbed(name: string, { identity, ms, tools, leftOut, warnings }: Probed, { mask }: Settings): void {
  const rows = [
    ...tools.map((tool) => [tool.name, oneLine(tool.description, 80)]),
    ...Array.from(leftOut, ([native, why]) => [`(${oneLine(native, 64)})`, `Left out. ${why}`]),
  ];
  print(
    mask(`${name} (${identity}) answered in ${formatDuration(ms)}, and gives ${plural(tools.length, "tool")}.`),
    rows.length > 0 && table(rows, "  "),
  );
  for (const warning of warnings) remark(`warning: ${warning}`);
}

export async function test(options: Options, name: string): Promise<void> {
  const settings = loadSettings(requireHome(options));
  const found = await tryServer(findEntry(settings, name), settings);
  if (found instanceof UserError) {
    if (!options.json)
      throw new UserError(`The MCP server "${name}" does not work. ${found.message}`, { cause: found });
    process.exitCode = 1;
    return printJson({ name, ok: false, cause: found.message });
  }
  if (!options.json) return showProbed(name, found, settings);
  const { identity: server, ms, tools, leftOut, warnings } = found;
  printJson({
    ...{ name, ok: true, server, ms, warnings, left_out: Object.fromEntries(leftOut) },
    tools: tools.map(({ name, description, parameters, safeToRepeat }) => ({
      ...{ name, description, parameters },
      safe_to_repeat: safeToRepeat,
    })),
  });
}
