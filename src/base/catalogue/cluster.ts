import type { Entries } from "./entry.ts";

export const CLUSTER = {
  "cluster.node_lost": {
    level: "warning",
    title: "A node has vanished",
    cause: "It was killed, suspended or cut off from the database. The other nodes take over its work.",
    remedy:
      "Start it again, and look for the cause with `kerux logs`. This clears when the node is back, when another starts on its host, or after an hour.",
  },
  "cluster.no_lead": {
    level: "error",
    title: "No node leads the profile",
    cause: "Only the node that leads polls Telegram and Photon, fires jobs, starts tasks and sends alerts.",
    remedy: "End the database session that holds the lock, with pg_terminate_backend. A node then takes it at once.",
  },
  "cluster.settings_differ": {
    level: "warning",
    title: "The nodes' settings differ",
    cause: "A message is treated differently by whichever node takes it. Ports and the database's address may differ.",
    remedy: "Give all nodes the same home folder, and the same variables in their environments.",
  },
  "cluster.versions_differ": {
    level: "warning",
    title: "The nodes run different versions",
    cause: "That is meant only for the length of an upgrade.",
    remedy: "Install the same Kerux and Node on every host, and run `kerux gateway restart`.",
  },
  "cluster.clock_differs": {
    level: "warning",
    title: "A node's clock differs from the database's",
    cause: "Each node writes deadlines and due times by its own clock, and checks signatures' ages by it.",
    remedy: "Synchronise every host by NTP: `timedatectl set-ntp true`.",
  },
  "cluster.few_connections": {
    level: "warning",
    title: "PostgreSQL allows too few connections",
    cause: "A busy node needs up to 11, and so may a command or the dashboard. One that gets none refuses messages.",
    remedy: "Raise the limit that is named. A change of max_connections needs a restart of the server.",
  },
  "cluster.not_durable": {
    level: "error",
    title: "PostgreSQL may lose what it has accepted",
    cause: "With fsync off, a power cut or a crash of its host can lose accepted messages and damage the database.",
    remedy: "Run `ALTER SYSTEM SET fsync = on` and `SELECT pg_reload_conf()` as its administrator.",
  },
  "cluster.not_migrated": {
    level: "warning",
    title: "kerux.db was never moved to PostgreSQL",
    cause: "With database.url set, nothing reads kerux.db. Its sessions, tasks and unfinished messages are left out.",
    yieldsTo: ["storage.unreachable"],
    remedy:
      "Stop all nodes, and run `kerux store migrate --to URL` with an empty database. If none of it is needed, move kerux.db out of the home.",
  },
  "cluster.url_ignored": {
    level: "warning",
    title: "A profile's own database.url has no effect",
    cause: "All profiles of a home share one ledger, so only the root's setting counts.",
    remedy: "Remove it from the profile's files. For another database, use another home.",
  },
  "cluster.url_changed": {
    level: "warning",
    title: "database.url has changed, and the gateway still uses the old ledger",
    cause: "It is read at the start. Commands already use the new one.",
    remedy:
      "For a new password or option, run `kerux gateway restart`. For another ledger, stop every gateway and then start them; `kerux store migrate` moves kerux.db.",
  },
  "cluster.local_state": {
    level: "info",
    title: "Some things are local to a node",
    cause: "Any node may run a conversation's next turn, and only the ledger and the home folder are shared.",
    remedy: "Keep files that later turns need in a folder that all nodes share, and finish with a process in its turn.",
  },
} satisfies Entries;
