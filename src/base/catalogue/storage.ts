import type { Entries } from "./entry.ts";

export const STORAGE = {
  "storage.unavailable": {
    level: "error",
    title: "The ledger cannot be written",
    cause: "The disk is full, or kerux.db is locked, damaged or not permitted.",
    remedy: "Free disk space, or check the permissions of kerux.db. Work resumes by itself.",
    yieldsTo: ["disk.low", "storage.corrupt"],
  },
  "storage.unreachable": {
    level: "error",
    title: "The ledger in PostgreSQL cannot be used",
    cause: "The server is down, out of reach or full, or it refuses the user. Meanwhile new messages are refused.",
    remedy: "Mend what the server's answer names; `kerux doctor` asks it again. Work resumes by itself.",
  },
  "storage.corrupt": {
    level: "error",
    title: "kerux.db is damaged",
    cause: "SQLite finds pages or a schema that make no sense. Nothing more is written, so new messages are refused.",
    remedy:
      "Stop the gateway, and run `kerux doctor --fix`, or `kerux restore` with a snapshot from `kerux backup list`.",
    repair: "As for `db.corrupt`.",
  },
  "storage.snapshot_failed": {
    level: "warning",
    title: "The daily snapshot of kerux.db failed",
    cause: "The disk has too little room for a copy, or the copy could not be written. It is tried again every hour.",
    remedy: "Free disk space, and try it with `kerux backup --quick`. `storage.keep_snapshots: 0` turns snapshots off.",
    yieldsTo: ["storage.corrupt"],
  },
  "storage.backlog_full": {
    level: "error",
    title: "The backlog is full, so new messages are refused",
    cause: "gateway.max_backlog messages are unfinished.",
    remedy: "See what holds work up with `kerux inbox list`, or raise gateway.max_backlog.",
  },
} satisfies Entries;
