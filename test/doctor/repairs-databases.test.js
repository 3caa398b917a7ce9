import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import {
  addMessages,
  cloneState,
  contentsOf,
  expectRepair,
  filesOf,
  insertMessage,
  startWriter,
  test,
} from "../support/surgery.js";

const VERSIONS = ["v0.11", "v0.16", "v0.18"];
const BOTH_INDEXES = ["db.fts_stale", "db.fts_trigram_stale"];
const MULTIMODAL = insertMessage(`char(0) || 'json:[{"type":"text","text":"图"}]'`);
const NOT_UTF8 = insertMessage("CAST(x'66ff00fe' AS TEXT)");
const inHome = (file) => `home/${file}`;
const hits = (patient, index, word, file) =>
  patient.query(`SELECT rowid FROM ${index} WHERE ${index} MATCH '${word}' ORDER BY rowid`, file);

/** Hermes can still save, change and delete a message, and search follows. */
function expectWorking(patient, file = "state.db") {
  patient.sql(`${insertMessage("'aardvark'")}; UPDATE messages SET content = 'zebra' WHERE content = 'aardvark'`, file);
  expect(["aardvark", "zebra"].map((word) => hits(patient, "messages_fts", word, file).length)).toEqual([0, 1]);
  patient.sql("DELETE FROM messages WHERE content = 'zebra'", file);
  expect(hits(patient, "messages_fts", "zebra", file)).toEqual([]);
  expect(patient.query("PRAGMA integrity_check", file)).toEqual([{ integrity_check: "ok" }]);
}

/** The layout of Hermes after 0.18: both indexes read a view, and the trigram one leaves tool rows out. */
function convertToViews(patient) {
  for (const [name, columns, filter, options] of [
    ["messages_fts", ["content", "tool_name", "tool_calls"], "'none'", ""],
    ["messages_fts_trigram", ["content", "tool_name"], "'tool'", ", tokenize='trigram'"],
  ]) {
    const of = (row) => ["id", ...columns].map((column) => `${row}.${column}`);
    const add = `INSERT INTO ${name}(rowid, ${columns}) SELECT ${of("new")} WHERE new.role != ${filter};`;
    const remove = `INSERT INTO ${name}(${name}, rowid, ${columns}) SELECT 'delete', ${of("old")} WHERE old.role != ${filter};`;
    const triggers = Object.entries({ insert: add, delete: remove, update: remove + add }).map(
      ([event, body]) =>
        `DROP TRIGGER ${name}_${event}; CREATE TRIGGER ${name}_${event} AFTER ${event} ON messages BEGIN ${body} END;`,
    );
    patient.sql(`DROP TABLE ${name};
      CREATE VIEW ${name}_src AS SELECT id, ${columns} FROM messages WHERE role != ${filter};
      CREATE VIRTUAL TABLE ${name} USING fts5(${columns}, content='${name}_src', content_rowid='id'${options});
      ${triggers.join("")} INSERT INTO ${name}(${name}) VALUES ('rebuild')`);
  }
}

function admitLayout(ward, layout) {
  const patient = ward(layout === "A" ? "v0.11" : "v0.16");
  if (layout === "C") convertToViews(patient);
  patient.sql(`${MULTIMODAL}; ${insertMessage("'needle'")}`);
  return patient;
}

test.for(VERSIONS)("%s: a lost page of any index is rebuilt, and every byte is kept", async (version, { ward }) => {
  const patient = ward(version);
  patient.sql(`${MULTIMODAL}; ${NOT_UTF8}; ${insertMessage("'gone'")}; DELETE FROM messages WHERE content = 'gone'`);
  const sound = contentsOf(patient.home.path("state.db"));
  const trees = patient.query(
    "SELECT name FROM sqlite_master WHERE type = 'index' OR (name LIKE '%_fts%' AND rootpage)",
  );
  const files = trees.map(({ name }) => {
    const file = cloneState(patient, name.replace("messages_", ""));
    patient.damage(name, file);
    chmodSync(patient.home.path(file), 0o640);
    return file;
  });
  const report = await expectRepair(patient, ["db.corrupt"], files.map(inHome));
  expect(report.findings).toHaveLength(files.length);
  for (const file of files) {
    expect(contentsOf(patient.home.path(file)), file).toEqual(sound);
    expectWorking(patient, file);
  }
});

test.for(["A", "B", "C"])("layout %s: a broken schema is rebuilt", async (layout, { ward }) => {
  const patient = admitLayout(ward, layout);
  const sound = contentsOf(patient.home.path("state.db"));
  const files = Object.entries({
    twice: "INSERT INTO sqlite_master SELECT * FROM sqlite_master WHERE name = 'messages_fts'",
    config: "DROP TABLE messages_fts_config",
    data: "DROP TABLE messages_fts_data",
    docsize: "DROP TABLE messages_fts_docsize",
    idx: "DROP TABLE messages_fts_idx",
  }).map(([name, sql]) => {
    const file = cloneState(patient, name);
    patient.sql(`PRAGMA writable_schema = ON; ${sql}`, file);
    return file;
  });
  await expectRepair(patient, ["db.corrupt"], files.map(inHome));
  for (const file of files) {
    expect(contentsOf(patient.home.path(file)), file).toEqual(sound);
    expect(hits(patient, "messages_fts", "needle", file)).toHaveLength(1);
    expectWorking(patient, file);
  }
});

test.for(["A", "B", "C"])(
  "layout %s: stale, garbled and dropped search indexes are refilled",
  async (layout, { ward }) => {
    const patient = admitLayout(ward, layout);
    const indexes = layout === "A" ? ["messages_fts"] : ["messages_fts", "messages_fts_trigram"];
    const sound = contentsOf(patient.home.path("state.db"));
    const faults = {
      stale: (name) =>
        layout === "B" ? `DELETE FROM ${name} WHERE rowid > 3` : `INSERT INTO ${name}(${name}) VALUES ('delete-all')`,
      orphan: (name) => `INSERT INTO ${name}(rowid, content) VALUES (9000, 'needle')`,
      garbled: (name) => `UPDATE ${name}_data SET block = x'0000ffff' WHERE id > 10`,
      dropped: (name) => `DROP TABLE ${name}`,
      ...(layout === "C" ? {} : { untriggered: (name) => `DROP TRIGGER ${name}_update` }),
    };
    const files = Object.entries(faults).map(([name, sqlFor]) => {
      const file = cloneState(patient, name);
      patient.sql(indexes.map(sqlFor).join(";"), file);
      return file;
    });
    await expectRepair(patient, BOTH_INDEXES.slice(0, indexes.length), files.map(inHome));
    const namesOnly = (contents) => ({ ...contents, schema: contents.schema.map(([, name]) => name) });
    for (const file of files) {
      expect(namesOnly(contentsOf(patient.home.path(file))), file).toEqual(namesOnly(sound));
      for (const index of indexes) expect(hits(patient, index, "needle", file)).toEqual(hits(patient, index, "needle"));
      expectWorking(patient, file);
    }
    expect(contentsOf(patient.home.path(files[0])).schema).toEqual(sound.schema);
  },
);

test("messages that are only in the WAL survive a rebuild and its undo", async ({ ward, home }) => {
  const patient = ward("v0.16");
  patient.damage("idx_sessions_source");
  await (await startWriter(patient, insertMessage("'in the log'"))).kill();
  const kept = () => patient.query("SELECT 1 FROM messages WHERE content = 'in the log'");
  await expectRepair(patient, ["db.corrupt"], ["home/state.db", "home/state.db-wal"]);
  expect(kept()).toHaveLength(1);
  expect((await home.run("doctor", "--undo")).code).toBe(0);
  expect(kept()).toHaveLength(1);
  expect((await patient.doctor("--only", "db")).problems).toEqual(["db.corrupt"]);
});

test("a rebuild keeps a journal mode and page size that are not the usual ones", async ({ ward, home }) => {
  const patient = ward("v0.16");
  patient.sql("PRAGMA journal_mode = DELETE; PRAGMA page_size = 8192; PRAGMA user_version = 7; VACUUM");
  const sound = contentsOf(home.path("state.db"));
  patient.damage("idx_messages_session");
  await expectRepair(patient, ["db.corrupt"], ["home/state.db"]);
  expect(contentsOf(home.path("state.db"))).toEqual({ ...sound, settings: [["delete"], [7], [8192]] });
});

test("a lost index page of kanban.db loses no task, and a lost header is left alone", async ({ ward, home }) => {
  const patient = ward("v0.16");
  const sound = contentsOf(home.path("kanban.db"));
  patient.damage("idx_tasks_status", "kanban.db");
  await expectRepair(patient, ["kanban.corrupt"], ["home/kanban.db"]);
  expect(contentsOf(home.path("kanban.db"))).toEqual(sound);

  writeFileSync(home.path("kanban.db"), readFileSync(home.path("kanban.db")).fill(0, 0, 100));
  const before = filesOf(home);
  const { findings } = await patient.doctor("--fix", "--yes", "--only", "kanban");
  expect(findings).toMatchObject([{ id: "kanban.corrupt", fixable: false, fixed: false }]);
  expect(filesOf(home)).toEqual(before);
});

test("the rows around a lost table page are saved beside the original, and the lost ones counted", async ({
  ward,
  home,
}) => {
  const patient = ward("v0.16");
  addMessages(patient, 300);
  const [root, sound] = [cloneState(patient, "root"), contentsOf(home.path("state.db"))];
  const total = sound.rows.messages.length;
  const { pageno, ncell } = patient.query("SELECT * FROM dbstat WHERE name = 'messages' AND pagetype = 'leaf'")[5];
  writeFileSync(
    home.path("state.db"),
    readFileSync(home.path("state.db")).fill(0xa5, (pageno - 1) * 4096, pageno * 4096),
  );
  patient.damage("messages", root);
  const before = filesOf(home);

  const report = await patient.doctor("--fix", "--yes", "--only", "db");
  expect(report).toMatchObject({ code: 1, problems: ["db.corrupt"] });
  expect(report.findings.map(({ repair }) => repair)).toEqual([
    expect.stringContaining(`(messages: ${total - ncell} saved, ${ncell} lost)`),
    expect.stringContaining(`(messages: 0 saved, ${total} lost)`),
  ]);
  const after = filesOf(home);
  expect(after).toMatchObject(before);
  const saved = contentsOf(home.path("state.db.salvaged"));
  expect(saved).toEqual({ ...sound, rows: { ...sound.rows, messages: expect.any(Array) } });
  expect(saved.rows.messages.filter((row) => sound.rows.messages.includes(row))).toHaveLength(total - ncell);

  expect((await patient.doctor("--fix", "--yes", "--only", "db")).findings[0].repair).toContain("an earlier run saved");
  expect(filesOf(home)).toEqual(after);
  expectWorking(patient, "state.db.salvaged");
});

test.for(VERSIONS)(
  "%s: empty sessions go, untitled ones are named, and the file shrinks",
  async (version, { ward, home }) => {
    const patient = ward(version);
    addMessages(patient, 300);
    patient.sql(`DELETE FROM messages WHERE content LIKE 'filler%';
    INSERT INTO sessions (id, source, started_at, parent_session_id) VALUES
      ('fresh', 'cli', unixepoch() - 60, (SELECT max(id) FROM sessions)),
      ('twin-1', 'cli', 1, NULL), ('twin-2', 'cli', 2, NULL), ('image', 'cli', 3, NULL), ('key', 'cli', 4, NULL);
    INSERT INTO messages (session_id, role, content, timestamp) VALUES ('twin-1', 'user', 'Hello', 1),
      ('twin-2', 'user', 'Hello', 1), ('image', 'user', char(0) || 'json:[]', 1), ('key', 'user', 'use ${patient.model.key}', 1)`);
    const titles = () => Object.fromEntries(patient.query("SELECT id, title FROM sessions").map(Object.values));
    const [old, sound, { size }] = [titles(), contentsOf(home.path("state.db")), statSync(home.path("state.db"))];

    await expectRepair(patient, ["sessions.empty", "sessions.untitled"], ["home/state.db"], ["-p", "default"]);
    expect(contentsOf(home.path("state.db"))).toEqual({
      ...sound,
      rows: { ...sound.rows, sessions: expect.any(Array) },
    });
    expect(Object.keys(old).filter((id) => !(id in titles()))).toEqual(Array(2).fill(expect.stringContaining("_1131")));
    expect(titles()).toMatchObject({
      ...Object.fromEntries(Object.entries(old).filter(([, title]) => title)),
      "twin-1": "Hello",
      "twin-2": "Hello (2)",
      image: "Session image",
      key: "use ********",
      fresh: null,
    });
    expect(patient.query("PRAGMA foreign_key_check")).toEqual([]);
    expect(statSync(home.path("state.db")).size).toBeLessThan(size);
  },
);

test("a file that is cut short, and has lost the end of its schema, still gives up its messages", async ({
  ward,
  home,
}) => {
  const patient = ward("v0.16");
  const { messages } = contentsOf(home.path("state.db")).rows;
  const { size } = statSync(home.path("state.db"));
  addMessages(patient, 100);
  const [{ page }] = patient.query("SELECT pageno AS page FROM dbstat WHERE name = 'sqlite_schema' ORDER BY path DESC");
  const bytes = readFileSync(home.path("state.db")).fill(0, (page - 1) * 4096, page * 4096);
  home.write("state.db", bytes.subarray(0, size + 4096));
  const { findings } = await patient.doctor("--fix", "--yes", "--only", "db");
  expect(findings).toMatchObject([{ fixed: false, repair: expect.stringContaining("sqlite_master: ") }]);
  expect(contentsOf(home.path("state.db.salvaged")).rows.messages).toEqual(expect.arrayContaining(messages));
});
