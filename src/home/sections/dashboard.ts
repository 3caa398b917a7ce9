import { names, optional, orElse, section, text, whole } from "../fields.ts";
import type { Aliases } from "./types.ts";

export const dashboardSettings = {
  dashboard: section({
    host: orElse(text, "127.0.0.1"),
    port: orElse(whole(0, 65_535), 9119),
    public_url: optional(text),
    allowed_hosts: orElse(names, []),
    session_token: optional(text),
    basic_auth: section({
      username: optional(text),
      password: optional(text),
      password_hash: optional(text),
      secret: optional(text),
      /** Hermes writes 0 for its default. */
      session_ttl_seconds: orElse(whole(0), 0),
    }),
  }),
};

const NUMBER = /^\s*\d+\s*$/;

export const dashboardAliases: Aliases = {
  variables: [
    { variable: "HERMES_DASHBOARD_PORT", key: "dashboard.port", rule: "wins", accepts: NUMBER },
    ...[
      "host",
      "public_url",
      "session_token",
      "basic_auth.username",
      "basic_auth.password",
      "basic_auth.password_hash",
      "basic_auth.secret",
    ].map((key) => ({
      variable: `HERMES_DASHBOARD_${key.replace(".", "_").toUpperCase()}`,
      key: `dashboard.${key}`,
      rule: "wins" as const,
    })),
    {
      variable: "HERMES_DASHBOARD_BASIC_AUTH_TTL_SECONDS",
      key: "dashboard.basic_auth.session_ttl_seconds",
      rule: "wins",
      accepts: NUMBER,
    },
  ],
};
