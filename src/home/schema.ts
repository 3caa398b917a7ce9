import * as z from "zod";
import { parseLevel } from "../base/log-record.ts";
import type { KeyPath } from "../base/records.ts";
import {
  age,
  flag,
  mapping,
  names,
  namesByPlatform,
  optional,
  orElse,
  positive,
  section,
  text,
  whole,
} from "./fields.ts";
import { apiServerSettings } from "./sections/api-server.ts";
import { approvalSettings } from "./sections/approvals.ts";
import { browserSettings } from "./sections/browser.ts";
import { cronSettings } from "./sections/cron.ts";
import { dashboardSettings } from "./sections/dashboard.ts";
import { databaseSettings } from "./sections/database.ts";
import { healthSettings } from "./sections/health.ts";
import { kanbanSettings } from "./sections/kanban.ts";
import { knowledgeSettings } from "./sections/knowledge.ts";
import { mcpSettings } from "./sections/mcp.ts";
import { photonSettings } from "./sections/photon.ts";
import { sessionSettings } from "./sections/sessions.ts";
import { otherModel, sideModelSettings } from "./sections/side-models.ts";
import { storageSettings } from "./sections/storage.ts";
import { telegramSettings } from "./sections/telegram.ts";
import { terminalSettings } from "./sections/terminal.ts";
import { webSettings } from "./sections/web.ts";

// Every key of config.yaml that Kerux honours. Any other key is reported, never silently ignored.
// Routes, named endpoints and fallbacks are checked one by one where they are used, so that a bad one stops only itself.

export const API_MODES = ["chat_completions", "anthropic_messages", "codex_responses"] as const;
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

const effort = z.preprocess(
  (value) => (value === false ? "none" : String(value).toLowerCase()),
  z.enum(EFFORTS, `expected one of ${EFFORTS.join(", ")}`),
);
const level = text.refine(parseLevel, "expected DEBUG, INFO, WARNING or ERROR");

export const configSchema = z.object({
  model: section({
    default: optional(text),
    provider: orElse(text, "auto"),
    base_url: optional(text),
    api_key: optional(text),
    api_mode: optional(text),
    max_tokens: optional(whole(1)),
    context_length: optional(whole(1)),
    ollama_num_ctx: optional(whole(1)),
  }),
  providers: z.unknown().optional(),
  custom_providers: z.unknown().optional(),
  fallback_providers: z.unknown().optional(),
  fallback_model: z.unknown().optional(),
  provider_routing: optional(mapping),
  agent: section({
    max_turns: orElse(whole(1), 90),
    api_max_retries: orElse(whole(0), 3),
    system_prompt: optional(text),
    reasoning_effort: optional(effort),
    clarify_timeout: orElse(positive, 3600),
    disabled_toolsets: orElse(names, []),
  }),
  platform_toolsets: namesByPlatform,
  delegation: section({
    ...otherModel,
    max_concurrent_children: orElse(whole(1), 3),
    max_iterations: orElse(whole(1), 50),
    max_spawn_depth: orElse(whole(1), 1),
  }),
  ...terminalSettings,
  ...approvalSettings,
  ...knowledgeSettings,
  ...sessionSettings,
  ...sideModelSettings,
  ...cronSettings,
  ...kanbanSettings,
  ...healthSettings,
  ...storageSettings,
  ...webSettings,
  ...browserSettings,
  ...mcpSettings,
  ...dashboardSettings,
  ...databaseSettings,
  logging: section({
    level: orElse(level, "INFO"),
    max_size_mb: orElse(positive, 5),
    backup_count: orElse(whole(0, 100), 3),
  }),
  gateway: section({
    max_concurrent_turns: orElse(whole(1), 64),
    max_age: orElse(age, "24h"),
    max_backlog: orElse(whole(1), 250_000),
  }),
  unauthorized_dm_behavior: optional(z.enum(["pair", "ignore"], "expected pair or ignore")),
  multiplex_profiles: orElse(flag, false),
  platforms: section({
    webhook: section({
      enabled: orElse(flag, false),
      extra: section({
        host: optional(text),
        port: orElse(whole(0, 65_535), 8644),
        secret: optional(text),
        rate_limit: orElse(whole(1), 30),
        max_body_bytes: orElse(whole(1, 64 * 1024 * 1024), 1024 * 1024),
        script_timeout_seconds: orElse(positive, 30),
        routes: orElse(mapping, {}),
      }),
    }),
    ...telegramSettings,
    ...photonSettings,
    ...apiServerSettings,
  }),
});

export type Config = z.output<typeof configSchema>;
export type Effort = (typeof EFFORTS)[number];
export type ApiMode = (typeof API_MODES)[number];

/** The type that the schema gives a key, under its defaults and conversions. */
export function typeAt(path: KeyPath): z.core.$ZodType | undefined {
  let type: z.core.$ZodType | undefined = configSchema;
  for (const key of path) {
    type = type instanceof z.ZodObject && Object.hasOwn(type.shape, key) ? type.shape[key] : undefined;
    while (type instanceof z.ZodPipe || type instanceof z.ZodPrefault || type instanceof z.ZodOptional) {
      type = type instanceof z.ZodPipe ? type.out : type.unwrap();
    }
  }
  return type;
}

/** The settings of a section. */
export function keysUnder(path: KeyPath): string[] {
  const type = typeAt(path);
  return type instanceof z.ZodObject ? Object.keys(type.shape) : [];
}
