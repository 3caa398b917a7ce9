import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { finishClosing, withDatabase } from "../../src/base/sqlite.ts";
import { test as base } from "./patient.js";

/** `admit`, on a machine without systemd, which saves a process for each unit. */
export const test = base.extend({
  ward: ({ admit }, use) =>
    use((version) => {
      const patient = admit(version);
      patient.home.env.PATH = join(patient.home.base, "nowhere");
      // What the test has read must not count as a database in use, or keep what it writes in the WAL.
      const [run, sql] = [patient.home.run.bind(patient.home), patient.sql.bind(patient)];
      patient.home.run = (...args) => finishClosing().then(() => run(...args));
      patient.sql = (statements, file) =>
        sql(`PRAGMA synchronous = OFF; ${statements}; PRAGMA wal_checkpoint(TRUNCATE)`, file);
      return patient;
    }),
});

export const preload = (name) => ["--import", join(import.meta.dirname, name)];

/** The mode and digest of each file under $HOME, apart from those that SQLite may leave when it only reads. */
export function filesOf({ base }) {
  const entries = readdirSync(base, { recursive: true }).flatMap((name) => {
    const stats = statSync(join(base, name));
    if (!stats.isFile() || /-shm$|^systemd\.log$/.test(name) || (name.endsWith("-wal") && stats.size === 0)) return [];
    const digest = createHash("sha256")
      .update(readFileSync(join(base, name)))
      .digest("hex");
    return [[name, { mode: stats.mode & 0o777, digest }]];
  });
  return Object.fromEntries(entries);
}

export const changedFiles = (before, after) =>
  Object.keys({ ...before, ...after })
    .filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]))
    .sort();

/** Everything that Hermes relies on in a database: the schema, the settings and every byte of every row. */
export function contentsOf(path) {
  return withDatabase(path, "read", (db) => {
    const all = (sql) => db.prepare(sql).all().map(Object.values);
    const schema = all("SELECT type, name, sql FROM sqlite_master ORDER BY name");
    const tables = schema.filter(([type, name]) => type === "table" && !name.includes("_fts"));
    const rowsOf = (table) => {
      const cells = all(`SELECT name FROM pragma_table_info('${table}')`).map(
        ([name]) => `typeof("${name}") || hex("${name}")`,
      );
      return all(`SELECT ${cells.join(" || ' ' || ")} AS cells FROM "${table}" NOT INDEXED`)
        .flat()
        .sort();
    };
    return {
      schema,
      settings: ["journal_mode", "user_version", "page_size"].flatMap((name) => all(`PRAGMA ${name}`)),
      rows: Object.fromEntries(tables.map(([, name]) => [name, rowsOf(name)])),
    };
  });
}

/** Gives a new profile a copy of state.db, so that one run of the doctor meets many damaged files. */
export function cloneState({ home }, profile) {
  const file = `profiles/${profile}/state.db`;
  mkdirSync(dirname(home.path(file)), { recursive: true });
  copyFileSync(home.path("state.db"), home.path(file));
  return file;
}

export function addMessages(patient, count, file = "state.db") {
  patient.sql(
    `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
     INSERT INTO messages (session_id, role, content, timestamp)
     SELECT (SELECT min(id) FROM sessions), 'assistant', 'filler ' || i || printf('%.200c', '.'), i FROM n`,
    file,
  );
}

/**
 * Repairs `ids`, and checks what every repair owes: it says so, touches only `files` (relative to $HOME), keeps
 * their modes, leaves a private copy of each, and gives a second run nothing to do.
 */
export async function expectRepair(patient, ids, files, flags = ["--offline"]) {
  const run = () => patient.doctor("--fix", "--yes", "--only", ids.join(), ...flags);
  const before = filesOf(patient.home);
  const report = await run();
  expect(report.findings.filter(({ fixed }) => !fixed).map(({ subject, repair }) => `${subject}: ${repair}`)).toEqual(
    [],
  );
  expect(new Set(report.findings.map(({ id }) => id))).toEqual(new Set(ids));
  expect(report.code).toBe(0);

  const after = filesOf(patient.home);
  const touched = changedFiles(before, after).filter((name) => !/\/backups\/|\.kerux-edit\.lock$/.test(name));
  expect(touched).toEqual(files.toSorted());
  for (const file of files) {
    const copy = Object.keys(after).find((name) => !before[name] && after[name].digest === before[file].digest);
    expect(after[copy]?.mode, `the backup of ${file}`).toBe(before[file].mode & 0o600);
    if (after[file]) expect(after[file].mode).toBe(before[file].mode);
  }

  expect((await run()).findings).toEqual([]);
  expect(filesOf(patient.home)).toEqual(after);
  return report;
}

/** Starts a process that runs `sql` and keeps the database open. What it wrote is then only in the WAL. */
export async function startWriter({ home }, sql, file = "state.db") {
  const code = `const { DatabaseSync } = require(${JSON.stringify(join(import.meta.dirname, "../../node_modules/@photostructure/sqlite"))});
    globalThis.db = new DatabaseSync(process.argv[1], { timeout: 5000 });
    const run = (sql) => { db.exec(String(sql)); console.log("done"); };
    run(process.argv[2]);
    process.stdin.on("data", run);`;
  const child = home.spawn([home.path(file), sql], { command: [process.execPath, "-e", code] });
  const done = () => once(child.stdout, "data");
  await Promise.all([done(), finishClosing()]);
  return {
    write: (more) => child.stdin.write(more) && done(),
    kill: () => child.kill("SIGKILL") && once(child, "exit"),
  };
}

export const insertMessage = (text) =>
  `INSERT INTO messages (session_id, role, content, timestamp) VALUES ((SELECT min(id) FROM sessions), 'user', ${text}, 1)`;

/** Whole numbers below a bound, the same for each seed. */
export function seeded(seed) {
  let drawn = 0;
  return (bound) => createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32BE() % bound;
}
