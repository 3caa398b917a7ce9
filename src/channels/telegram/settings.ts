import type { Env } from "../../base/fetch.ts";
import { isHttpUrl } from "../../base/network.ts";
import { memoize } from "../../base/records.ts";
import type { Config } from "../../home/schema.ts";
import type { Settings } from "../../home/settings.ts";
import { unsetVariableIn } from "../../home/variables.ts";
import type { AccessRules } from "../chat/access.ts";
import { compileWakeWords, type WakeWords } from "../chat/wake-words.ts";
import { botApiBase } from "./address.ts";

export type Options = Config["platforms"]["telegram"]["extra"];

export function optionsOf({ config }: Settings): Options {
  return config.platforms.telegram.extra;
}

/** Undefined when Telegram is off. A token alone turns it on. */
export function tokenOf({ config }: Settings): string | undefined {
  const { enabled, token } = config.platforms.telegram;
  return enabled === false || unsetVariableIn(token) ? undefined : token?.trim();
}

/** Tells one bot from another. It holds the token. */
export function botOf(settings: Settings): string {
  return `${botApiBase(optionsOf(settings).base_url)}${tokenOf(settings)}`;
}

/** The proxy variables for calls to the Bot API. */
export function proxyVariables(settings: Settings): Env {
  const proxy = optionsOf(settings).proxy_url;
  // The proxy resolves names either way.
  return proxy ? { HTTP_PROXY: proxy.replace(/^socks5h:/i, "socks5:") } : settings.env;
}

export function accessRules(settings: Settings): AccessRules {
  const { allow_from, group_allow_from, group_allowed_chats, unauthorized_dm_behavior } = optionsOf(settings);
  return {
    users: allow_from,
    groupUsers: group_allow_from,
    groupChats: group_allowed_chats,
    strangers: unauthorized_dm_behavior,
  };
}

/** What stands in the way of any call to the Bot API. */
export function missingSetup(settings: Settings): string | undefined {
  const { enabled, token, extra } = settings.config.platforms.telegram;
  if (enabled === false) return "Telegram is turned off by platforms.telegram.enabled.";
  if (!tokenOf(settings))
    return `Telegram has no bot token. Set ${unsetVariableIn(token) ?? "TELEGRAM_BOT_TOKEN"} in .env.`;
  const wrong = (["base_url", "base_file_url"] as const).find((key) => extra[key] && !isHttpUrl(extra[key]));
  if (wrong) return `platforms.telegram.extra.${wrong} must start with http:// or https://.`;
  if (extra.proxy_url && !(/^(https?|socks5h?):\/\//i.test(extra.proxy_url) && URL.canParse(extra.proxy_url)))
    return "TELEGRAM_PROXY (proxy_url) must be an address that starts with http://, https:// or socks5://.";
  return undefined;
}

export function missingForReceiving(settings: Settings): string | undefined {
  const { webhook_url, webhook_secret = "" } = optionsOf(settings);
  if (webhook_url && !isHttpUrl(webhook_url)) return "TELEGRAM_WEBHOOK_URL must start with https://.";
  if (webhook_url && !/^[\w-]{1,256}$/.test(webhook_secret))
    return "TELEGRAM_WEBHOOK_URL needs TELEGRAM_WEBHOOK_SECRET, or anyone could write as any user. Set it to at most 256 letters, digits, _ and -.";
  return missingSetup(settings);
}

export const wakeWords: (options: Options) => WakeWords = memoize((options) =>
  compileWakeWords(options.mention_patterns),
);
