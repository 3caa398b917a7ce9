import type { Concern } from "../../agent/types.ts";
import { asMapping } from "../../base/records.ts";
import { lookUp } from "../../cron/manage.ts";
import { showScript } from "../../cron/script.ts";
import { names, readFlag } from "../../home/fields.ts";
import type { Settings } from "../../home/settings.ts";
import { tools as browserTools } from "../browser/index.ts";
import { entriesOf } from "../mcp/entries.ts";
import { prefixOf } from "../mcp/names.ts";
import type { ToolContext } from "../types.ts";
import type { Args } from "./args.ts";

/** By toolset, the tools with which a job could change the machine or read what is private. */
const POWERS = new Map([
  ["terminal", ["terminal", "process"]],
  ["file", ["read_file", "write_file", "patch", "search_files"]],
  ["code_execution", ["execute_code"]],
  ["skills", ["skill_manage"]],
  ["session_search", ["session_search"]],
]);
const POWERLESS = /^(todo|web\w*|search|safe|vision\w*|doctor|delegat\w+|skills_list|skill_view|memory|no_\w+)$/;

/** With those that depend on the machine and the settings. */
function powersUnder(settings: Settings): Map<string, string[]> {
  const browser = browserTools.filter((tool) => !tool.unavailable?.(settings)).map(({ name }) => name);
  // Reading pages is a power once they may be those of the user's own network.
  const web = settings.config.security.allow_private_urls ? ["web_extract"] : [];
  return new Map([...POWERS, ["browser", browser], ["web", web], ["safe", web]]);
}

/** Any name that is not known here, such as a preset, counts as all of them. */
function powersGained(own: readonly string[], { settings, offered, turn }: ToolContext): string[] {
  const { config } = settings;
  const powers = powersUnder(settings);
  const all = [...new Set([...powers.values()].flat())];
  const named = (name: string): string[] | undefined => powers.get(name) ?? (all.includes(name) ? [name] : undefined);
  const listed = own.length > 0 ? own : (config.platform_toolsets.cron ?? ["all"]);
  const wanted = listed.flatMap((name) => named(name) ?? (POWERLESS.test(name) ? [] : all));
  const disabled = config.agent.disabled_toolsets.flatMap((name) => named(name) ?? []);
  const granted = turn.servers("cron", own.length > 0 ? own : undefined);
  const servers = entriesOf(settings)
    .filter(({ name, state }) => state !== "disabled" && granted.includes(name))
    .map(({ name }) => prefixOf(name))
    .filter((prefix) => !offered.some((tool) => tool.startsWith(prefix)));
  return [
    ...all.filter((tool) => wanted.includes(tool) && !offered.includes(tool) && !disabled.includes(tool)),
    ...servers.map((prefix) => `${prefix}*`),
  ];
}

/** A job runs with nobody watching, so whatever it may do that this turn may not is asked for now. */
export function review(args: Args, context: ToolContext): Concern | undefined {
  const { settings } = context;
  const { action, job_id } = args;
  if (action === "list" || action === "pause" || action === "remove") return undefined;
  const { record = {} } = action !== "create" && job_id ? lookUp(settings, job_id) : {};
  const given = action === "create" || action === "update" ? args : undefined;
  const script = (given?.script ?? String(record.script ?? "")).trim();
  const isAgent = !(given?.no_agent ?? readFlag(record.no_agent));
  const toolsets = given?.enabled_toolsets ?? names.safeParse(record.enabled_toolsets ?? []).data ?? [];

  const gained = isAgent ? powersGained(toolsets, context) : [];
  const labels = [
    script && "run a script on a schedule",
    gained.length > 0 && "schedule a job with tools that this conversation lacks",
    isAgent && settings.config.approvals.cron_mode === "approve" && "schedule a job whose commands need no approval",
  ].filter((label): label is string => !!label);
  if (labels.length === 0) return undefined;
  const lines = [
    `${action} the job ${given?.name ?? record.name ?? ""}`,
    `Schedule: ${given?.schedule || asMapping(record.schedule).display || record.schedule}`,
    isAgent && `Prompt: ${given?.prompt || record.prompt || ""}`,
    gained.length > 0 && `Further tools: ${gained.join(", ")}`,
    script && `Script ${script}:\n${showScript(settings.home, script)}`,
  ];
  return { labels, action: lines.filter(Boolean).join("\n") };
}
