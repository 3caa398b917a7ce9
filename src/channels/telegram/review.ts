import type { Notice } from "../../home/layers.ts";
import type { Settings } from "../../home/settings.ts";
import { allowlistsOf } from "../chat/access.ts";
import { accessRules, missingForReceiving, missingSetup, optionsOf, tokenOf, wakeWords } from "./settings.ts";

const UNSUPPORTED_VARIABLES = ["TELEGRAM_FALLBACK_IPS"];

/** What is set for Telegram and not honoured, or needed and not set. */
export function reviewSettings(settings: Settings): Notice[] {
  const options = optionsOf(settings);
  const { enabled } = settings.config.platforms.telegram;
  if (!tokenOf(settings)) return enabled ? [{ level: "warning", message: missingSetup(settings) ?? "" }] : [];
  const missing = options.receive ? missingForReceiving(settings) : missingSetup(settings);
  const lists = allowlistsOf(settings, "telegram", accessRules(settings));
  const noIds = [...options.allow_from, ...lists.groupUsers, ...lists.groupChats, ...options.allowed_chats]
    .concat(settings.env.TELEGRAM_ALLOWED_USERS?.match(/[^\s,[\]"']+/g) ?? [])
    .filter((id) => !/^(\*|-?\d+)$/.test(id));
  const unplaced = [...options.dm_topics, ...options.group_topics].flatMap(({ topics }) =>
    topics.flatMap(({ name = "?", thread_id }) => (thread_id ? [] : [name])),
  );
  const warnings = [
    (lists.everyone || lists.users.includes("*")) && "Anyone on Telegram can use this agent and its tools.",
    noIds.length > 0 &&
      `Telegram's allowlists take numeric ids, so these match nobody: ${noIds.join(", ")}. The log has the id of each refused sender.`,
    options.webhook_url &&
      !options.webhook_host &&
      "Telegram's webhook is served on 127.0.0.1 only, where Hermes served all addresses. For a proxy on another machine: kerux config set TELEGRAM_WEBHOOK_HOST 0.0.0.0",
    unplaced.length > 0 &&
      `Kerux creates no Telegram topics, so these have no effect until they have a thread_id: ${unplaced.join(", ")}.`,
    ...wakeWords(options).faults.map((fault) => `One of Telegram's mention_patterns is left out: ${fault}.`),
    ...UNSUPPORTED_VARIABLES.map((name) => settings.env[name] && `Kerux does not support ${name} yet.`),
  ];
  return [
    ...(missing ? [{ level: "error", message: missing } as const] : []),
    ...warnings.flatMap((message): Notice[] => (message ? [{ level: "warning", message }] : [])),
  ];
}
