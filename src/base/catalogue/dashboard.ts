import type { Entries } from "./entry.ts";

export const DASHBOARD = {
  "dashboard.frozen": {
    level: "warning",
    title: "Kerux's dashboard does not answer",
    cause: "Its process is there, and /api/status gives no reply. Turns are not affected.",
    remedy: "Run `kerux dashboard --stop`, then `kerux dashboard`.",
  },
  "dashboard.setting_refused": {
    level: "warning",
    title: "Kerux's dashboard cannot use one of its settings",
    cause: "That way of signing in, or that name, stays shut. A link from `kerux dashboard --link` still signs in.",
    remedy: "Correct the setting. The dashboard needs no restart.",
    yieldsTo: ["config.unset_variable"],
  },
  "dashboard.unencrypted": {
    level: "warning",
    title: "Kerux's dashboard is on the network without encryption",
    cause: "It asks for a sign-in, but whoever can watch the network sees the password, the cookie and every message.",
    remedy:
      "Serve it on 127.0.0.1 and use an SSH tunnel, or put an HTTPS proxy before it and name that in dashboard.public_url.",
  },
} satisfies Entries;
