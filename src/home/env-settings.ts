import type { Env } from "../base/fetch.ts";
import { type Mapping, valueAt } from "../base/records.ts";
import { readFlag } from "./fields.ts";
import type { Notice } from "./layers.ts";
import { ALIASES } from "./sections/aliases.ts";
import type { EnvSetting } from "./sections/types.ts";

export const ENV_SETTINGS: readonly EnvSetting[] = [
  { variable: "WEBHOOK_PORT", key: "platforms.webhook.extra.port", rule: "gated" },
  { variable: "WEBHOOK_SECRET", key: "platforms.webhook.extra.secret", rule: "gated" },
  { variable: "HERMES_INFERENCE_PROVIDER", key: "model.provider", rule: "fills" },
  { variable: "HERMES_MAX_ITERATIONS", key: "agent.max_turns", rule: "fills" },
  ...ALIASES.flatMap(({ variables = [] }) => variables),
];

/** The variables that stand in for settings, by the key that each one sets. Those in `forced` always count. */
export function settingsFromEnv(
  data: Mapping,
  env: Env,
  forced: readonly string[],
): { variables: Map<string, string>; notices: Notice[] } {
  const variables = new Map<string, string>();
  const notices: Notice[] = [];
  const webhookEnabled = readFlag(env.WEBHOOK_ENABLED) === true;
  if (webhookEnabled) variables.set("platforms.webhook.enabled", "WEBHOOK_ENABLED");
  for (const { variable, key, rule, accepts } of ENV_SETTINGS) {
    if (!env[variable]) continue;
    if (accepts?.test(env[variable]) === false) {
      notices.push({
        level: "warning",
        message: `${variable} has no effect, because its value is not valid for ${key}.`,
      });
      continue;
    }
    const written = valueAt(data, key.split(".")) ?? "";
    if (rule === "wins" || forced.includes(variable) || (rule === "fills" ? written === "" : webhookEnabled))
      variables.set(key, variable);
    else if (rule === "gated" && String(written) !== env[variable]) {
      const message = `${variable} counts only together with WEBHOOK_ENABLED=true. Set that too, or use ${key}.`;
      notices.push({ level: "warning", message });
    }
  }
  return { variables, notices };
}
