import type { Entries } from "./entry.ts";

export const MODELS = {
  "provider.not_configured": {
    level: "error",
    title: "No usable model is configured",
    cause: "A provider, address or model is missing, or needs something that Kerux lacks.",
    remedy: "Run `kerux setup`.",
    yieldsTo: ["config.unset_variable", "config.misspelt_key"],
  },
  "provider.unknown": {
    level: "error",
    title: "The provider's name is unknown",
    cause: "It is neither a built-in provider nor a named endpoint.",
    remedy: "Correct model.provider, or run `kerux setup`.",
    yieldsTo: ["config.misspelt_key", "config.duplicate_key", "config.unset_variable"],
  },
  "provider.key_missing": {
    level: "error",
    title: "The provider has no key",
    cause: "The variable is absent, blank or a placeholder. A profile does not inherit the root's .env.",
    remedy: "Add the key to the profile's own .env, or run `kerux setup`.",
  },
  "provider.auth": {
    level: "error",
    title: "The provider refuses the key",
    cause: "It answered 401.",
    remedy: "Put a valid key in .env, then run `kerux doctor --deep`.",
    yieldsTo: ["provider.key_missing"],
  },
  "provider.forbidden": {
    level: "error",
    title: "The provider forbids the requests",
    cause: "It answered 403: the key lacks a permission, or the region or model is blocked.",
    remedy: "Check the key's permissions with the provider, then run `kerux doctor --deep`.",
    yieldsTo: ["provider.auth", "provider.key_missing"],
  },
  "provider.billing": {
    level: "error",
    title: "The provider account has no credit",
    cause: "It answered 402, or said that a quota is used up.",
    remedy: "Top the account up, or add fallback_providers.",
  },
  "provider.not_found": {
    level: "error",
    title: "The provider does not know the model or the address",
    cause: "It answered 404.",
    remedy: "Compare the model and base URL with `kerux models`.",
  },
  "provider.rate_limited": {
    level: "warning",
    title: "The provider is limiting requests",
    cause: "It answered 429 until the retries were used up, and nothing has succeeded since.",
    remedy: "Send less at once, raise the plan's limit, or add fallback_providers.",
  },
  "provider.unavailable": {
    level: "error",
    title: "The provider is failing",
    cause: "Calls ended in a 5xx, a timeout or a lost connection, and nothing has succeeded since.",
    remedy: "Try it with `kerux doctor --deep`. If it lasts, add fallback_providers.",
    yieldsTo: ["provider.unreachable"],
  },
  "provider.unreachable": {
    level: "error",
    title: "The model server does not answer",
    cause: "Nothing answers at an address on this machine or network.",
    remedy: "Start the server, or correct its base_url.",
    yieldsTo: ["provider.auth", "provider.not_found", "provider.rate_limited"],
  },
  "model.not_served": {
    level: "warning",
    title: "A configured model is not served",
    cause: "The server's list lacks it, so choosing it gives a 404.",
    remedy: "Compare the two lists with `kerux models`, and correct the config.",
    yieldsTo: ["provider.not_found"],
  },
  "model.not_listed": {
    level: "info",
    title: "A served model is not in the config",
    cause: "It cannot be picked from the model menu.",
    remedy: "Add it to the endpoint's `models` if you want it.",
  },
  "model.call_failed": {
    level: "error",
    title: "A test call to a model failed",
    cause: "`--deep` asked it for one word, and got no usable answer.",
    remedy: "Read the provider's message, and correct the model's settings.",
  },
} satisfies Entries;
