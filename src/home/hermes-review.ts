import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isSystemError } from "../base/errors.ts";
import type { Env } from "../base/fetch.ts";
import { type Mapping, valueAt } from "../base/records.ts";
import { readFlag } from "./fields.ts";
import type { Notice } from "./layers.ts";
import type { Home } from "./paths.ts";

/** In Hermes, these variables alone turn a platform on. */
const TURNED_ON_BY: Readonly<Record<string, readonly string[]>> = {
  discord: ["DISCORD_BOT_TOKEN"],
  slack: ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"],
  email: ["EMAIL_ADDRESS", "EMAIL_PASSWORD", "EMAIL_IMAP_HOST", "EMAIL_SMTP_HOST"],
  ntfy: ["NTFY_TOPIC"],
  signal: ["SIGNAL_HTTP_URL", "SIGNAL_ACCOUNT"],
  matrix: ["MATRIX_HOMESERVER"],
  whatsapp: ["WHATSAPP_ENABLED"],
  whatsapp_cloud: ["WHATSAPP_CLOUD_PHONE_NUMBER_ID", "WHATSAPP_CLOUD_ACCESS_TOKEN"],
};
/** Whatever turns these on, a list of allowed users shows that they are in use. */
const OTHER_PLATFORMS = [
  "mattermost",
  "sms",
  "dingtalk",
  "feishu",
  "wecom",
  "weixin",
  "bluebubbles",
  "qqbot",
  "yuanbao",
];

/** What Hermes would run in this home though config.yaml does not mention it. `own` are the variables of its files. */
export function reviewHermesExtras(home: Home, data: Mapping, own: Env): Notice[] {
  const signs = [
    ...Object.entries(TURNED_ON_BY),
    ...OTHER_PLATFORMS.map((name) => [name, [`${name.toUpperCase()}_ALLOWED_USERS`]] as const),
  ];
  const platforms = signs.filter(
    ([name, variables]) =>
      variables.every((variable) => own[variable] && readFlag(own[variable]) !== false) &&
      // If it is on there, the review of keys says so.
      (valueAt(data, [name, "enabled"]) ?? valueAt(data, ["platforms", name, "enabled"])) === undefined,
  );
  return [
    ...platforms.map(
      ([name, [variable]]): Notice => ({
        level: "warning",
        message: `Kerux does not support the platform ${name} yet. It stays off, although ${variable} is set.`,
      }),
    ),
    ...["hooks", "plugins"]
      .map((name) => join(home.dir, name))
      .filter(holdsAnything)
      .map(
        (folder): Notice => ({
          level: "info",
          message: `Not supported by Kerux yet, and so not run: what is in ${folder}.`,
        }),
      ),
  ];
}

function holdsAnything(folder: string): boolean {
  try {
    return existsSync(folder) && readdirSync(folder).some((name) => !name.startsWith("."));
  } catch (error) {
    // One that cannot be listed is not run either.
    if (isSystemError(error)) return true;
    throw error;
  }
}
