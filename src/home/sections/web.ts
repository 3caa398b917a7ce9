import { flag, listOf, names, optional, orElse, positive, section, text, whole } from "../fields.ts";
import type { Aliases } from "./types.ts";

export const webSettings = {
  web: section({
    // Hermes's plugins add back ends, so a name that Kerux lacks stops nothing. The tools and the doctor report it.
    backend: optional(text),
    search_backend: optional(text),
    extract_backend: optional(text),
    fallback: orElse(flag, true),
    timeout: orElse(positive, 30),
    extract_char_limit: orElse(whole(1), 15_000),
    parse_cpu_seconds: orElse(positive, 15),
    xai: section({
      model: orElse(text, "grok-build-0.1"),
      allowed_domains: orElse(names, []),
      excluded_domains: orElse(names, []),
      timeout: orElse(positive, 90),
    }),
  }),
  security: section({
    allow_private_urls: orElse(flag, false),
    website_blocklist: section({
      enabled: orElse(flag, false),
      domains: orElse(names, []),
      shared_files: orElse(listOf(text), []),
    }),
  }),
};

export const webAliases: Aliases = {
  variables: [{ variable: "HERMES_ALLOW_PRIVATE_URLS", key: "security.allow_private_urls", rule: "wins" }],
};
