import { HERMES_PLATFORMS } from "../home/hermes-keys.ts";
import type { ToolDefinition } from "./types.ts";

export interface Toolset {
  tools: readonly string[];
  /** Absent for a toolset of Hermes's that Kerux lacks. */
  load?: () => Promise<{ tools: readonly ToolDefinition[] }>;
}

const LACKING = [
  ...["computer_use", "context_engine", "discord", "discord_admin", "feishu_doc"],
  ...["feishu_drive", "homeassistant", "project", "spotify", "video", "video_gen", "x_search", "yuanbao"],
];

const BROWSER_VERBS = [
  ...["navigate", "snapshot", "click", "type", "scroll", "back", "press"],
  ...["get_images", "vision", "console", "cdp", "dialog"],
];
const KANBAN_VERBS = ["show", "list", "create", "link", "comment", "heartbeat", "complete", "block", "unblock"];

/** A toolset's code is loaded by the first turn that is offered it. */
export const TOOLSETS: ReadonlyMap<string, Toolset> = new Map<string, Toolset>([
  ["terminal", { tools: ["terminal", "process"], load: () => import("./terminal/index.ts") }],
  ["file", { tools: ["read_file", "write_file", "patch", "search_files"], load: () => import("./file/index.ts") }],
  ["code_execution", { tools: ["execute_code"], load: () => import("./code/index.ts") }],
  ["skills", { tools: ["skills_list", "skill_view", "skill_manage"], load: () => import("./skills/index.ts") }],
  ["memory", { tools: ["memory"], load: () => import("./memory/index.ts") }],
  ["session_search", { tools: ["session_search"], load: () => import("./sessions/index.ts") }],
  ["todo", { tools: ["todo"], load: () => import("./todo/index.ts") }],
  ["clarify", { tools: ["clarify"], load: () => import("./clarify/index.ts") }],
  ["delegation", { tools: ["delegate_task"], load: () => import("./delegation/index.ts") }],
  ["messaging", { tools: ["send_message"], load: () => import("./messaging/index.ts") }],
  ["vision", { tools: ["vision_analyze"], load: () => import("./vision/index.ts") }],
  ["web", { tools: ["web_search", "web_extract"], load: () => import("./web/index.ts") }],
  ["browser", { tools: BROWSER_VERBS.map((verb) => `browser_${verb}`), load: () => import("./browser/index.ts") }],
  ["cronjob", { tools: ["cronjob"], load: () => import("./cron/index.ts") }],
  ["doctor", { tools: ["doctor"], load: () => import("./doctor/index.ts") }],
  ["gateway", { tools: ["restart_gateway"], load: () => import("./gateway/index.ts") }],
  ["kanban", { tools: KANBAN_VERBS.map((verb) => `kanban_${verb}`), load: () => import("./kanban/index.ts") }],
  ["image_gen", { tools: ["image_generate"] }],
  ["tts", { tools: ["text_to_speech"] }],
  ...LACKING.map((name): [string, Toolset] => [name, { tools: [`${name}_*`] }]),
]);

const FOR_PROGRAMS = [
  ...["terminal", "file", "code_execution", "skills", "memory", "session_search", "todo", "delegation", "messaging"],
  ...["vision", "web", "browser", "cronjob", "image_gen", "doctor"],
];
const FOR_PEOPLE = [...FOR_PROGRAMS, "clarify", "gateway", "tts", "computer_use", "kanban"];

/** Names that stand for several toolsets or tools. A platform's default is its `hermes-` preset. */
export const PRESETS: ReadonlyMap<string, readonly string[]> = new Map([
  ...[...HERMES_PLATFORMS, "cli", "cron"].map((platform): [string, string[]] => [presetOf(platform), FOR_PEOPLE]),
  ["hermes-api-server", FOR_PROGRAMS],
  ["hermes-kanban", [...FOR_PROGRAMS.filter((name) => name !== "cronjob"), "kanban"]],
  // Only tools that read, since a webhook carries strangers' text.
  ["hermes-webhook", ["skills_list", "skill_view"]],
  ["all", FOR_PEOPLE],
  ["*", FOR_PEOPLE],
  ["search", ["web_search"]],
  ["safe", ["web", "vision", "image_gen"]],
  ["debugging", ["terminal", "web", "file"]],
  ["coding", ["terminal", "file", "code_execution", "skills", "todo", "delegation", "web"]],
  ["no_mcp", []],
]);

export function presetOf(platform: string): string {
  return `hermes-${platform.replaceAll("_", "-")}`;
}
