import * as z from "zod";
import { type Mapping, valueAt } from "../../base/records.ts";
import { flag, optional, orElse, positive, section, text, whole } from "../fields.ts";
import type { Aliases, EnvSetting } from "./types.ts";

const trimmed = text.transform((value) => value.trim());
const word = trimmed.transform((value) => value.toLowerCase());
const seconds = positive.refine((value) => value <= 86_400, "expected at most 86400 seconds, which is a day");
const policy = z.enum(
  ["must_respond", "auto_dismiss", "auto_accept"],
  "expected must_respond, auto_dismiss or auto_accept",
);

export const browserSettings = {
  browser: section({
    // Addresses and the provider are judged where they are used, so that a bad one stops only the browser.
    cdp_url: optional(trimmed),
    share_logins: orElse(flag, false),
    cloud_provider: optional(word),
    executable_path: optional(trimmed),
    inactivity_timeout: orElse(seconds, 120),
    command_timeout: orElse(seconds, 30),
    max_sessions: orElse(whole(1), 8),
    allow_private_urls: orElse(flag, false),
    dialog_policy: orElse(word.pipe(policy), "must_respond"),
    dialog_timeout_s: orElse(seconds, 300),
    camofox: section({
      managed_persistence: orElse(flag, false),
      user_id: optional(trimmed),
      session_key: optional(trimmed),
      adopt_existing_tab: orElse(flag, false),
      rewrite_loopback_urls: orElse(flag, false),
      loopback_host_alias: orElse(trimmed, "host.docker.internal"),
    }),
  }),
};

/** The tokens in the CDP address, with which anyone could drive that browser. */
export function browserSecrets(data: Mapping): string[] {
  const address = String(valueAt(data, ["browser", "cdp_url"]) ?? "");
  const places = [
    /(?<=[?&][\w-]*(key|token|secret|jwt|auth)=|\/devtools\/browser\/)[^\s&#?]+/gi,
    // A user with no password, and a long part of the path.
    /(?<=:\/\/)[^\s/:@]+(?=@)|(?<=[^/]\/)[\w-]{16,}/g,
  ];
  return places.flatMap((place) => address.match(place) ?? []);
}

const FOR_CAMOFOX = ["user_id", "session_key", "adopt_existing_tab", "rewrite_loopback_urls", "loopback_host_alias"];

export const browserAliases: Aliases = {
  variables: [
    { variable: "BROWSER_CDP_URL", key: "browser.cdp_url", rule: "wins" },
    { variable: "BROWSER_INACTIVITY_TIMEOUT", key: "browser.inactivity_timeout", rule: "fills" },
    { variable: "AGENT_BROWSER_EXECUTABLE_PATH", key: "browser.executable_path", rule: "fills" },
    ...FOR_CAMOFOX.map(
      (key): EnvSetting => ({ variable: `CAMOFOX_${key.toUpperCase()}`, key: `browser.camofox.${key}`, rule: "wins" }),
    ),
  ],
};
