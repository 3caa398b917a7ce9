import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { HOUR, MINUTE } from "../support/patient.js";
import {
  all,
  append,
  config,
  edit,
  examineEach,
  fault,
  note,
  quiet,
  remove,
  sql,
  up,
  write,
} from "./findings-table.js";

const seconds = (ago) => Math.round((Date.now() - ago) / 1000);
const damage = (name, file) => (patient) => patient.damage(name, file);
const loseHeader =
  (file) =>
  ({ home }) =>
    writeFileSync(home.path(file), readFileSync(home.path(file)).fill(0, 0, 100));

/** The layout after 0.18, in which the indexes read views, and the trigram index leaves tool results out. */
const layoutC = sql(
  ["messages_fts", "messages_fts_trigram"]
    .map((name, isTrigram) => {
      const columns = isTrigram ? "content, tool_name" : "content, tool_name, tool_calls";
      return `DROP TRIGGER ${name}_insert; DROP TRIGGER ${name}_delete; DROP TRIGGER ${name}_update; DROP TABLE ${name};
        CREATE VIEW ${name}_src AS SELECT id, ${columns} FROM messages ${isTrigram ? "WHERE role != 'tool'" : ""};
        CREATE VIRTUAL TABLE ${name} USING fts5(${columns}, content='${name}_src', content_rowid='id'${isTrigram ? ", tokenize='trigram'" : ""});
        INSERT INTO ${name}(${name}) VALUES ('rebuild');`;
    })
    .join("\n"),
);
const emptyIndex = (name) => sql(`INSERT INTO ${name}(${name}) VALUES ('delete-all')`);

const ROUTED = "20261225_112732_a52ead09";
const routeInTable = (id) =>
  sql(`CREATE TABLE gateway_routing (scope TEXT, session_key TEXT, entry_json TEXT, updated_at REAL);
    INSERT INTO gateway_routing VALUES ('/home/op/.hermes/sessions', 'agent:main:telegram:dm:7', '{"session_id": "${id}"}', 0)`);
const tidy = sql(
  "DELETE FROM sessions WHERE id NOT IN (SELECT session_id FROM messages); UPDATE sessions SET title = id",
);
const session = (id, ago) =>
  sql(`INSERT INTO sessions (id, source, started_at) VALUES ('${id}', 'cli', ${seconds(ago)})`);

const task = (id, ago, assignee = "'default'") =>
  sql(
    `INSERT INTO tasks (id, title, assignee, status, created_at) VALUES ('${id}', 'Review', ${assignee}, 'ready', ${seconds(ago)})`,
    "kanban.db",
  );
const event = (id, kind) =>
  sql(
    `INSERT INTO task_events (task_id, kind, created_at) VALUES ('${id}', '${kind}', ${seconds(MINUTE)})`,
    "kanban.db",
  );
const due = (ago) =>
  edit(
    "cron/jobs.json",
    /(?<="next_run_at": ")[^"]*/,
    new Date(Date.now() - ago).toISOString().replace("Z", "813+00:00"),
  );
const tick = (ago) => write("cron/ticker_heartbeat", `${seconds(ago)}.25`);
const memory = (text) => write("memories/MEMORY.md", text);
const [v11, v16] = [{ version: "v0.11" }, { version: "v0.16" }];
const profiles = { profiles: true };

examineEach([
  fault("db.corrupt", "an index page", damage("idx_messages_session"), "state.db", v11),
  fault("db.corrupt", "a partial index's page", damage("idx_sessions_title_unique"), "state.db", v16),
  fault("db.corrupt", "the root page of messages", damage("messages"), "state.db"),
  fault("db.corrupt", "the header", loseHeader("state.db"), "state.db"),
  fault(
    "db.corrupt",
    "in a profile",
    damage("idx_sessions_started", "profiles/reviewer1/state.db"),
    ["state.db", "reviewer1"],
    profiles,
  ),
  fault("db.fts_stale", "an emptied index that counts right", emptyIndex("messages_fts"), "messages_fts", v11),
  fault("db.fts_stale", "deleted rows", sql("DELETE FROM messages_fts WHERE rowid % 3 = 0"), "messages_fts", v16),
  fault(
    "db.fts_stale",
    "an orphan in place of a row",
    sql("DELETE FROM messages_fts WHERE rowid = 1; INSERT INTO messages_fts(rowid, content) VALUES (900, 'x')"),
    "messages_fts",
  ),
  fault("db.fts_stale", "a lost trigger", sql("DROP TRIGGER messages_fts_insert"), "messages_fts_insert"),
  fault("db.fts_stale", "over views", all(layoutC, emptyIndex("messages_fts")), "messages_fts"),
  fault(
    "db.fts_trigram_stale",
    "deleted rows",
    sql("DELETE FROM messages_fts_trigram WHERE rowid < 5"),
    "messages_fts_trigram",
  ),
  fault("db.fts_trigram_stale", "a dropped table", sql("DROP TABLE messages_fts_trigram"), "messages_fts_trigram", v16),
  fault("db.fts_trigram_stale", "over views", all(layoutC, emptyIndex("messages_fts_trigram")), "messages_fts_trigram"),
  quiet("the later layout, with fewer trigram rows and routes in a table", all(layoutC, routeInTable(ROUTED))),
  quiet(
    "a rebuild that Hermes has pending",
    all(layoutC, emptyIndex("messages_fts"), sql("INSERT INTO state_meta VALUES ('fts_rebuild_progress', '0')")),
    { skipped: "pending" },
  ),
  fault(
    "db.wal_oversized",
    "60 MB",
    all(write("state.db-wal", ""), ({ home }) => truncateSync(home.path("state.db-wal"), 60_000_000)),
    "state.db-wal",
  ),

  note("sessions.empty", "days old and never ended", all(tidy, session("s-old", 72 * HOUR)), "s-old"),
  note(
    "sessions.untitled",
    "with messages",
    all(tidy, sql(`UPDATE sessions SET title = NULL WHERE id = '${ROUTED}'`)),
    ROUTED,
  ),
  quiet(
    "a new session, and an old one with an admission",
    all(
      tidy,
      session("s-new", MINUTE),
      session("s-held", 72 * HOUR),
      sql("CREATE TABLE session_admissions (session_id TEXT); INSERT INTO session_admissions VALUES ('s-held')"),
    ),
    { absent: ["sessions.empty", "sessions.untitled"] },
  ),
  fault(
    "sessions.stale_route",
    "the session is gone",
    edit("sessions/sessions.json", /(?<="session_id": ")/, "gone-"),
    "sessions.json",
    v11,
  ),
  fault(
    "sessions.stale_route",
    "the session has ended",
    sql(`UPDATE sessions SET ended_at = 1, end_reason = 'session_reset' WHERE id = '${ROUTED}'`),
    ["sessions.json", ROUTED],
  ),
  fault("sessions.stale_route", "in gateway_routing", routeInTable("s-gone"), ["sessions.json", "s-gone"]),
  fault("sessions.index_invalid", "cut short", edit("sessions/sessions.json", /"platform".*/s, ""), "sessions.json"),

  fault("kanban.corrupt", "an index page", damage("idx_tasks_status", "kanban.db"), "kanban.db", v16),
  fault("kanban.corrupt", "the header, while the gateway runs", all(loseHeader("kanban.db"), up), "kanban.db"),
  fault(
    "kanban.corrupt",
    "another board",
    write("kanban/boards/ops/kanban.db", "not a database ".repeat(400)),
    "ops/kanban.db",
  ),
  fault(
    "kanban.stalled",
    "ready for three hours, with a new comment",
    all(task("t_0000beef", 3 * HOUR), event("t_0000beef", "commented"), up),
    "t_0000beef",
  ),
  fault(
    "kanban.stalled",
    "assigned to no profile",
    all(task("t_0000beef", 3 * HOUR, "'ghost'"), up),
    ["t_0000beef", "ghost"],
    v16,
  ),
  quiet(
    "tasks that are new, unassigned, or only just ready again",
    all(
      task("t_1", MINUTE),
      task("t_2", 3 * HOUR, "NULL"),
      ...["unblocked", "status", "crashed"].flatMap((kind) => [task(kind, 3 * HOUR), event(kind, kind)]),
      up,
    ),
  ),
  quiet(
    "a ready task, a due job and an old tick while the gateway is down",
    all(task("t_1", 3 * HOUR), due(3 * HOUR), tick(3 * HOUR)),
  ),

  fault("cron.skill_missing", "removed", remove("skills/ops/daily-digest"), "daily-digest", v11),
  fault(
    "cron.skill_missing",
    "named only in the single field",
    edit("cron/jobs.json", /"skills": [^\]]*\],\s*"skill": "daily/, '"skill": "weekly'),
    "weekly-digest",
  ),
  fault("cron.overdue", "three hours, with the tick as old", all(due(3 * HOUR), tick(3 * HOUR), up), "stall-monitor"),
  fault(
    "cron.overdue",
    "with no heartbeat file",
    all(due(3 * HOUR), (patient) => void patient.gatewayUp()),
    "stall-monitor",
    { ...v11, skipped: "ticker_heartbeat is missing" },
  ),
  quiet(
    "a paused job",
    all(due(3 * HOUR), edit("cron/jobs.json", '"enabled": true', '"enabled": false'), remove("skills/ops"), up),
  ),
  quiet("a job that has just come due, and a fresh tick", all(due(MINUTE), tick(MINUTE), up)),
  quiet(
    "a due job, and a pid file of some other process",
    all(due(3 * HOUR), write("gateway.pid", String(process.pid))),
  ),
  fault("cron.ticker_stalled", "an hour old", all(tick(HOUR), up), "ticker_heartbeat"),
  fault("cron.jobs_invalid", "cut short", edit("cron/jobs.json", /"model".*/s, ""), "jobs.json"),

  fault("memory.over_limit", "by one code point", memory("😀".repeat(2201)), "MEMORY.md"),
  fault(
    "memory.over_limit",
    "one entry many times",
    memory(Array(80).fill("The operator prefers short answers.").join("\n§\n")),
    "MEMORY.md",
    v16,
  ),
  fault(
    "memory.over_limit",
    "a lower limit",
    config("memory_char_limit: 2200", "memory_char_limit: 10"),
    "MEMORY.md",
    v11,
  ),
  fault(
    "memory.over_limit",
    "USER.md in a profile",
    write("profiles/reviewer3/memories/USER.md", "x".repeat(1376)),
    ["USER.md", "reviewer3"],
    profiles,
  ),
  quiet("over the limit only in bytes and UTF-16 units", memory(`${"😀".repeat(2200)}\n`)),
  quiet(
    "a long file of a memory that is switched off",
    all(memory("x".repeat(3000)), config("memory_enabled: true", "memory_enabled: false")),
  ),
  fault("memory.unreadable", "not UTF-8", memory(Buffer.from([0x61, 0xff, 0xfe, 0x62])), "MEMORY.md"),

  fault(
    "logs.nul_bytes",
    "inside a line",
    edit("logs/agent.log", "Gateway stopped", `Gateway ${"\0".repeat(512)}stopped`),
    "agent.log",
    v11,
  ),
  fault(
    "logs.nul_bytes",
    "at the end of a profile's log",
    append("profiles/reviewer1/logs/agent.log", "\0".repeat(4096)),
    ["agent.log", "reviewer1"],
    profiles,
  ),
  note("logs.level_masking", "WARNING", config("level: INFO", "level: warning"), "WARNING"),
  quiet("the level DEBUG", config("level: INFO", "level: DEBUG"), { absent: ["logs.level_masking"] }),
]);
