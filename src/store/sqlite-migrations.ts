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
  `
  ALTER TABLE turns ADD COLUMN runner TEXT NOT NULL DEFAULT '';
  ALTER TABLE turns ADD COLUMN awaited INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE turns ADD COLUMN session TEXT;
  DROP INDEX turns_due;
  CREATE INDEX turns_due ON turns (profile, runner, kind, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX turns_awaited ON turns (profile, source) WHERE awaited = 1 AND finished_at IS NULL;
  CREATE INDEX turns_children ON turns (parent_id) WHERE parent_id IS NOT NULL;

  ALTER TABLE outbox ADD COLUMN runner TEXT NOT NULL DEFAULT '';
  DROP INDEX outbox_due;
  CREATE INDEX outbox_due ON outbox (profile, runner, due_at) WHERE due_at IS NOT NULL;

  ALTER TABLE steps ADD COLUMN session TEXT;
  ALTER TABLE steps ADD COLUMN setup TEXT;

  CREATE TABLE sessions (
    key TEXT PRIMARY KEY,
    profile TEXT NOT NULL,
    id TEXT NOT NULL,
    source TEXT NOT NULL,
    conversation TEXT,
    parent TEXT,
    title TEXT,
    model TEXT,
    started_at INTEGER NOT NULL,
    active_at INTEGER NOT NULL,
    ended_at INTEGER,
    end_reason TEXT,
    messages INTEGER NOT NULL,
    tool_calls INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    state TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX sessions_current ON sessions (profile, conversation) WHERE conversation IS NOT NULL;
  CREATE INDEX sessions_parent ON sessions (parent) WHERE parent IS NOT NULL;
  CREATE INDEX sessions_recent ON sessions (profile, active_at);

  CREATE TABLE questions (
    id TEXT PRIMARY KEY,
    turn_id TEXT NOT NULL,
    profile TEXT NOT NULL,
    conversation TEXT NOT NULL,
    kind TEXT NOT NULL,
    content TEXT NOT NULL,
    answer TEXT,
    asked_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    closed_at INTEGER
  ) STRICT;
  CREATE INDEX questions_open ON questions (profile, conversation) WHERE closed_at IS NULL;

  CREATE TABLE cursors (
    profile TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (profile, name)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE boards (
    slug TEXT PRIMARY KEY,
    details TEXT NOT NULL,
    is_current INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE tasks (
    id TEXT NOT NULL UNIQUE,
    position INTEGER PRIMARY KEY,
    board TEXT NOT NULL,
    status TEXT NOT NULL,
    assignee TEXT,
    priority INTEGER NOT NULL,
    key TEXT,
    failures INTEGER NOT NULL,
    gave_up_by TEXT,
    imported TEXT,
    created_at INTEGER NOT NULL,
    moved_at INTEGER NOT NULL,
    started_at INTEGER,
    completed_at INTEGER,
    details TEXT NOT NULL
  ) STRICT;
  CREATE INDEX tasks_status ON tasks (status, assignee);
  CREATE INDEX tasks_key ON tasks (board, key) WHERE key IS NOT NULL;

  CREATE TABLE task_links (
    parent_id TEXT NOT NULL,
    child_id TEXT NOT NULL,
    PRIMARY KEY (parent_id, child_id)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX task_links_child ON task_links (child_id);

  CREATE TABLE task_runs (
    id INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL,
    profile TEXT,
    turn_id TEXT,
    started_at INTEGER NOT NULL,
    expires_at INTEGER,
    ended_at INTEGER,
    outcome TEXT,
    report TEXT NOT NULL
  ) STRICT;
  CREATE INDEX task_runs_task ON task_runs (task_id);
  CREATE UNIQUE INDEX task_runs_open ON task_runs (task_id) WHERE ended_at IS NULL;

  CREATE TABLE task_events (
    id INTEGER PRIMARY KEY,
    task_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    payload TEXT NOT NULL,
    imported INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX task_events_task ON task_events (task_id);

  CREATE TABLE task_subscriptions (
    profile TEXT NOT NULL,
    task_id TEXT NOT NULL,
    target TEXT NOT NULL,
    seen_event INTEGER NOT NULL,
    PRIMARY KEY (profile, task_id, target)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE task_calls (
    turn_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    at INTEGER NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (turn_id, number)
  ) STRICT, WITHOUT ROWID;

  -- Each turn that has reached a model becomes a session of its own.
  UPDATE turns SET session = profile || '/' || id WHERE id IN (SELECT turn_id FROM steps WHERE type = 'prompt');
  UPDATE steps SET session = (SELECT session FROM turns WHERE turns.id = turn_id)
    WHERE type IN ('prompt', 'model_reply', 'tool_result', 'nudge');
  INSERT INTO sessions
    SELECT turns.session, profile, turns.id, source, NULL, NULL, route, max(data ->> 'model'), min(at), max(at), NULL, NULL,
      sum(type != 'nudge'), sum(type = 'tool_result'),
      CAST(total(data ->> '$.usage.input') AS INTEGER), CAST(total(data ->> '$.usage.output') AS INTEGER), 0, '{}'
    FROM turns JOIN steps ON turn_id = turns.id AND steps.session IS NOT NULL GROUP BY turns.id;
  CREATE INDEX steps_session ON steps (session) WHERE session IS NOT NULL;
  CREATE INDEX steps_summary ON steps (session) WHERE type = 'summary';
  `,
  `
  CREATE TABLE samples (
    at INTEGER NOT NULL,
    profile TEXT NOT NULL,
    node TEXT NOT NULL,
    pid INTEGER NOT NULL,
    answered INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    latency_sum INTEGER NOT NULL,
    latency_max INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    queue_age INTEGER NOT NULL,
    memory INTEGER NOT NULL,
    PRIMARY KEY (at, profile, node)
  ) STRICT, WITHOUT ROWID;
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
