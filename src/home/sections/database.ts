import { optional, section, text } from "../fields.ts";
import { isDatabaseUrl, URL_FORM, URL_VARIABLE } from "../ledger-place.ts";
import type { Aliases } from "./types.ts";

/** `ledgerOf` is what reads it, before any profile's settings are loaded. */
export const databaseSettings = {
  database: section({ url: optional(text.refine((url) => !url || isDatabaseUrl(url.trim()), URL_FORM)) }),
};

export const databaseAliases: Aliases = {
  variables: [{ variable: URL_VARIABLE, key: "database.url", rule: "wins" }],
};
