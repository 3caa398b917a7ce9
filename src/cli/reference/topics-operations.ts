import type { Topic } from "./topic.ts";

export const OPERATION_TOPICS: Topic[] = [
  {
    title: "The gateway",
    page: "operations.md",
    under: "",
    keys: {
      "gateway.max_concurrent_turns": "Turns that run at once, for each profile",
      "gateway.max_age": "An unfinished message is parked after this",
      "gateway.max_backlog": "Unfinished messages at which intake answers 429",
      multiplex_profiles: "In the default profile: serve every profile, on one webhook port",
      unauthorized_dm_behavior: "`ignore` turns pairing off for every platform",
      mcp_discovery_timeout: "Seconds that a turn waits for MCP servers that are still connecting",
      "logging.level": "`DEBUG`, `INFO`, `WARNING` or `ERROR`",
      "logging.max_size_mb": "The size at which the log is rotated",
      "logging.backup_count": "Rotated files that are kept",
      "metrics.token": "The bearer token for `/metrics`",
    },
  },
  {
    title: "Alerts",
    page: "alerts.md",
    under: "alerts.",
    keys: {
      deliver: "`PLATFORM`, `PLATFORM:CHAT` or `log`. Otherwise the home channel",
      fallback: "Told only while a target of `alerts.deliver` is broken",
      stall_after: "How long accepted work may stay undelivered",
      doctor_every: "How often the doctor's cheap checks run; 0 is never",
      heartbeat_url: "Gets a `GET` while the gateway makes progress",
      heartbeat_every: "How often",
    },
  },
  {
    title: "Storage",
    page: "backups.md",
    under: "",
    keys: {
      "storage.keep_payloads": "How long a finished message's payload is kept, with a unit, or `forever`",
      "storage.keep_snapshots": "Snapshots of the ledger that are kept; 0 turns the daily one off",
      "database.url": "Keep the ledger in this PostgreSQL database. Only the root's counts",
    },
  },
  {
    title: "The dashboard",
    page: "dashboard.md",
    under: "dashboard.",
    keys: {
      host: "The address to listen on",
      port: "0 picks a free one",
      public_url: "The address of a proxy before it",
      allowed_hosts: "Further names that it answers to",
      session_token: "A bearer token for programs",
      "basic_auth.username": "The name to sign in with",
      "basic_auth.password": "The password",
      "basic_auth.password_hash": "Or its hash, from `kerux dashboard --hash-password`",
      "basic_auth.secret": "Changing it signs everyone out",
      "basic_auth.session_ttl_seconds": "A sign-in ends after this long without use; 0 is 12 hours",
    },
  },
];
