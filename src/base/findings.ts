interface CatalogueEntry {
  title: string;
  remedy: string;
}

/** Every fault that can become an incident, with the next step for the operator. */
export const CATALOGUE = {
  "config.yaml_invalid": {
    title: "The settings cannot be read",
    remedy: "Fix the line that `kerux config check` names. The gateway picks the change up by itself.",
  },
  "gateway.not_served": {
    title: "A profile is not being served",
    remedy: "Remove the cause shown. The gateway keeps trying.",
  },
  "storage.unavailable": {
    title: "The ledger cannot be written",
    remedy: "Free disk space, or check the permissions of kerux.db. Work resumes by itself.",
  },
  "storage.backlog_full": {
    title: "The backlog is full, so new messages are refused",
    remedy: "See what holds work up with `kerux inbox list`, or raise gateway.max_backlog.",
  },
  "turn.parked": {
    title: "Messages are parked",
    remedy: "See why with `kerux inbox list --parked`, then run `kerux inbox retry --parked`.",
  },
  "provider.not_configured": {
    title: "No usable model is configured",
    remedy: "Run `kerux setup`. Waiting messages then run by themselves.",
  },
  "provider.unknown": {
    title: "The provider's name is unknown",
    remedy: "Correct model.provider, or run `kerux setup`. Waiting messages then run by themselves.",
  },
  "provider.key_missing": {
    title: "The provider has no key",
    remedy: "Add the key to .env, or run `kerux setup`. Waiting messages then run by themselves.",
  },
  "provider.auth": {
    title: "The provider refuses the key",
    remedy: "Put a valid key in .env. Waiting messages then run by themselves.",
  },
  "provider.billing": {
    title: "The provider account has no credit",
    remedy: "Top the account up, or add fallback_providers.",
  },
  "provider.not_found": {
    title: "The provider does not know the model or the address",
    remedy: "Compare the model and base URL with `kerux models`.",
  },
  "provider.rate_limited": {
    title: "The provider is limiting requests",
    remedy: "Messages are retried. If it lasts, lower gateway.max_concurrent_turns or add fallback_providers.",
  },
  "provider.unavailable": {
    title: "The provider is failing or unreachable",
    remedy: "Messages are retried. If it lasts, check it with `kerux models` or add fallback_providers.",
  },
  "delivery.failing": {
    title: "Replies cannot be sent",
    remedy: "They stay owed and are retried. `kerux inbox show ID` lists each try.",
  },
  "telegram.token_invalid": {
    title: "Telegram has no valid bot token",
    remedy: "Set TELEGRAM_BOT_TOKEN in .env. Owed replies then go out by themselves.",
  },
  "github.token_invalid": {
    title: "GitHub has no valid token",
    remedy: "Set GITHUB_TOKEN in .env to a token that may write comments. Owed replies then go out by themselves.",
  },
  "webhook.not_listening": {
    title: "The webhook server cannot listen",
    remedy: "Stop whatever holds the port, or change platforms.webhook.extra.port.",
  },
  "webhook.route_invalid": {
    title: "A webhook route is shut",
    remedy: "Fix the key that `kerux config check` names.",
  },
  "webhook.subscriptions_invalid": {
    title: "The subscriptions file cannot be read",
    remedy: "Fix the JSON at the line shown. Its last good routes are served meanwhile.",
  },
  "webhook.script_failed": {
    title: "A route's script or filter failed",
    remedy: "The sender was answered 500 and may retry. Fix the cause shown.",
  },
  "webhook.skill_missing": {
    title: "A route names a skill that is not there",
    remedy: "Restore the skill, or correct its name in the route. `kerux skills list --all` shows what is there.",
  },
  "webhook.skill_disabled": {
    title: "A route names a disabled skill",
    remedy: "Take the skill out of skills.disabled, or out of the route.",
  },
  "skills.invalid": {
    title: "A skill cannot be read",
    remedy: "Restore the text of its SKILL.md and save it as UTF-8.",
  },
  "memory.unreadable": {
    title: "SOUL.md or a memory file cannot be read",
    remedy: "Check its permissions and save it as UTF-8. Turns run without it meanwhile.",
  },
} as const satisfies Record<string, CatalogueEntry>;

export type FindingId = keyof typeof CATALOGUE;

/** One occurrence of a catalogued fault. */
export interface Problem {
  finding: FindingId;
  /** What it is about: a route, a skill, a provider. */
  subject: string;
  evidence: string;
}
