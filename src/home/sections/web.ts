import { flag, listOf, names, orElse, section, text } from "../fields.ts";
import type { Aliases } from "./types.ts";

export const webSettings = {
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
