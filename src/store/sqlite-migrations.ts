import { UserError } from "../base/errors.ts";
import type { Connection } from "../base/sqlite.ts";

/** Entry N takes the file from format N to N + 1. A released entry is never edited. */
const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE turns (
    id TEXT NOT NULL UNIQUE,
    position INTEGER PRIMARY KEY,
    profile TEXT NOT NULL,
    source TEXT NOT NULL,
    route TEXT NOT NULL,
    kind TEXT NOT NULL,
    conversation TEXT NOT NULL,
    parent_id TEXT,
    delivery_id TEXT NOT NULL,
    state TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    crashes INTEGER NOT NULL,
    retries INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    finished_at INTEGER,
    due_at INTEGER,
    deadline INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    failing_since INTEGER,
    needs_setup INTEGER NOT NULL,
    reason TEXT
  ) STRICT;
  CREATE INDEX turns_due ON turns (profile, kind, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX turns_open ON turns (profile, conversation) WHERE finished_at IS NULL;
  CREATE INDEX turns_state ON turns (profile, state);
  CREATE INDEX turns_parked ON turns (profile, source, route) WHERE state = 'parked';

  CREATE TABLE contents (
    turn_id TEXT PRIMARY KEY,
    payload BLOB NOT NULL,
    request TEXT NOT NULL
  ) STRICT;

  CREATE TABLE turn_keys (
    profile TEXT NOT NULL,
    source TEXT NOT NULL,
    route TEXT NOT NULL,
    key TEXT NOT NULL,
    turn_id TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (profile, source, route, key)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    turn_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    type TEXT NOT NULL,
    data TEXT NOT NULL
  ) STRICT;
  CREATE INDEX steps_turn ON steps (turn_id);

  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    turn_id TEXT NOT NULL,
    profile TEXT NOT NULL,
    target_index INTEGER NOT NULL,
    part INTEGER NOT NULL,
    part_count INTEGER NOT NULL,
    lane TEXT NOT NULL,
    target TEXT NOT NULL,
    body TEXT NOT NULL,
    state TEXT NOT NULL,
    sent_at INTEGER,
    due_at INTEGER,
    deadline INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    failing_since INTEGER,
    needs_setup INTEGER NOT NULL,
    reason TEXT
  ) STRICT;
  CREATE INDEX outbox_turn ON outbox (turn_id);
  CREATE INDEX outbox_due ON outbox (profile, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX outbox_owed ON outbox (profile, lane) WHERE state = 'owed';

  CREATE TABLE incidents (
    id INTEGER PRIMARY KEY,
    profile TEXT NOT NULL,
    finding TEXT NOT NULL,
    subject TEXT NOT NULL,
    evidence TEXT NOT NULL,
    count INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    resolved_at INTEGER
  ) STRICT;
  CREATE UNIQUE INDEX incidents_open ON incidents (profile, finding, subject) WHERE resolved_at IS NULL;
  `,
];

export function migrate(connection: Connection, path: string): void {
  const version = (): number => Number(connection.prepare("PRAGMA user_version").get()?.user_version);
  if (version() > MIGRATIONS.length) {
    throw new UserError(
      `${path} has format ${version()}, and this Kerux reads up to ${MIGRATIONS.length}. Upgrade Kerux; the file was not changed.`,
    );
  }
  if (version() === MIGRATIONS.length) return;
  connection.exec("BEGIN IMMEDIATE");
  // Read again under the lock, since another process may have started at the same moment.
  for (const migration of MIGRATIONS.slice(version())) connection.exec(migration);
  connection.exec(`PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
}
