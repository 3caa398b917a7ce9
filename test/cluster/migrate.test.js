import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, inject, onTestFinished } from "vitest";
import { connectPostgres } from "../../src/base/postgres.ts";
import { connect, finishClosing } from "../../src/base/sqlite.ts";
import { openStore } from "../../src/store/open.ts";
import { moveLedger } from "../../src/store/postgres/move.ts";
import { migrate } from "../../src/store/sqlite-migrations.ts";
import { addProfile } from "../kanban/support.js";
import { imported } from "../sessions/support.js";
import { query as sqlite } from "../storage/support.js";
import { startDashboard } from "../support/dashboard.js";
import { ledgerRows } from "../support/ledger.js";
import { createDatabase, dropDatabase, PASSWORD, POSTGRES_BIN, query } from "../support/postgres.js";
import { never } from "../support/signals.js";
import { USER } from "../support/telegram.js";
import { texts } from "../support/world.js";
import { test } from "./support.js";

const LEDGERS = join(import.meta.dirname, "../fixtures/ledgers");
const refusal = (pattern) => ({ code: 1, stderr: expect.stringMatching(pattern) });

/** Every row of those tables, in an order that is the same on both stores. */
async function contentsOf(home, tables) {
  const line = (row) =>
    Object.entries(row).map(
      ([name, value]) => `${name}=${value instanceof Uint8Array ? Buffer.from(value).toString("hex") : value}`,
    );
  const all = {};
  for (const table of tables)
    all[table] = (await ledgerRows(home, `select * from ${table}`)).map((row) => line(row).sort().join()).sort();
  return all;
}

test.for(readdirSync(LEDGERS))(
  "%s moves over unchanged, and its unfinished work goes on there",
  async (file, { home, configure, model, telegram, database }) => {
    configure();
    home.write("kerux.db", readFileSync(join(LEDGERS, file)));
    // The sample is older than max_age, and PostgreSQL keeps real time.
    for (const change of ["turns SET deadline = 4e12", "outbox SET deadline = 4e12", "turn_keys SET expires_at = 4e12"])
      await sqlite(home.path("kerux.db"), `UPDATE ${change}`, "write");
    const original = readFileSync(home.path("kerux.db"));
    home.env.KERUX_DATABASE_URL = database;
    for (const command of ["gateway run", "chat -q hello", "kanban create First"])
      expect(await home.run(...command.split(" "))).toMatchObject(
        refusal(/3 unfinished messages.*kerux store migrate/),
      );
    const dashboard = await startDashboard(home);
    const { body } = await dashboard.post("/api/board/tasks", { title: "First" });
    expect(body.error.message).toContain("kerux store migrate");
    await dashboard.stop();
    expect(await home.incidents()).toMatchObject([{ id: "cluster.not_migrated" }]);
    const moved = await home.json("store", "migrate");
    expect(moved.rows).toMatchObject({ turns: 4, contents: 4 });
    expect(readFileSync(home.path("kerux.db")).equals(original)).toBe(true);

    model.respond = ({ user, body }) => `${user} after ${body.messages.at(-1).role}`;
    const gateway = await home.start();
    expect((await gateway.post("r", undefined, { id: "delivered" })).body.status).toBe("duplicate");
    await gateway.post("r", undefined, { id: "parked" });
    await telegram.messages.nth(3);
    expect(texts(telegram).sort()).toEqual(["parked after user", "re: owed", "running after tool"]);
  },
);

test("a home moves with its sessions, board, parked work and files, once nothing uses it", async ({
  home,
  start,
  model,
  telegram,
  database,
}) => {
  await imported(home, (state) => state.session("old", ["nul\0 and 漢字"]));
  await home.run("kanban", "create", "First");
  const report = join(home.base, "report.txt");
  writeFileSync(report, "figures");
  // "read" follows in the session of "send", and stays unanswered.
  model.respond = ({ user, body }) =>
    user.includes("parks")
      ? { status: 400 }
      : body.messages.at(-1).content.endsWith("send")
        ? `MEDIA:${report}`
        : never;
  telegram.intercept = () => ({ status: 502, html: "Bad Gateway" });
  const gateway = await start({ platforms: { telegram: { extra: { allow_from: [USER] } } } });
  await gateway.post("r", { message: "parks" }, { id: "parks" });
  telegram.write("send");
  telegram.write("read", { document: telegram.file("came in", { file_name: "in.txt" }) });
  await Promise.all([gateway.logged(/parked/i), gateway.logged("Send failed"), model.requests.nth(3)]);
  expect(await home.run("store", "migrate", "--to", database)).toMatchObject(refusal(/in use by the Kerux gateway/));
  await gateway.stop("SIGKILL");
  home.write("cache/documents/kerux-tfinished-0-old.txt", "not needed");
  expect((await home.run("store")).stdout).toContain(`in SQLite: ${home.path("kerux.db")}`);

  const tables = (await ledgerRows(home, "select name from sqlite_master where type = 'table'")).map(
    ({ name }) => name,
  );
  const before = await contentsOf(home, tables);
  await finishClosing();
  const { code, stdout, stderr } = await home.run("store", "migrate", "--to", "-", { input: `\uFEFF${database}\r\n` });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/turns +3\n.*tasks +1\n.*2 files of unfinished work/s);
  expect(stdout).toContain(`KERUX_DATABASE_URL=${database.replace(PASSWORD, "PASSWORD")}\n`);
  expect(await home.run("inbox", "list")).toMatchObject(refusal(/ledger is in postgres:/));
  home.env.KERUX_DATABASE_URL = database;
  const after = await contentsOf(home, tables);
  expect({ ...after, cursors: after.cursors.filter((row) => !/^name=(migrated|id),/.test(row)) }).toEqual(before);
  expect(await home.json("store")).toMatchObject({
    engine: "postgresql",
    address: database.replace(`:${PASSWORD}`, ""),
  });

  const [incoming] = readdirSync(home.path("cache/documents")).filter((name) => name.endsWith("in.txt"));
  rmSync(home.path("cache"), { recursive: true });
  model.respond = ({ user }) => (user.includes("parks") ? "retried" : home.read(`cache/documents/${incoming}`));
  telegram.intercept = () => undefined;
  await home.start();
  await home.run("inbox", "retry", "parks");
  await telegram.messages.until(() => ["came in", "retried"].every((text) => texts(telegram).includes(text)));
  expect(String(telegram.messages.items.find(({ file }) => file).file.bytes)).toBe("figures");
  expect((await home.run("kanban", "create", "Second")).code).toBe(0);
  expect(await home.json("sessions", "search", "漢字")).toMatchObject([{ session_id: "old" }]);
});

test("a move that is killed or overtaken leaves nothing, and can be repeated", async ({ home, database }) => {
  await imported(home, (state) => state.session("old", ["words"]));
  await home.run("kanban", "create", "First");
  const long = randomBytes(3000).toString("hex");
  await sqlite(
    home.path("kerux.db"),
    `INSERT INTO turn_keys VALUES ('default', 'webhook', 'r', '${long}', 't', 1)`,
    "write",
  );
  await sqlite(home.path("kerux.db"), "CREATE TABLE _replication (id)", "write");
  await (await openStore({ url: database })).close();
  const holder = await connectPostgres(database, { name: "test" }, () => undefined);
  onTestFinished(() => holder.end());
  const waiting = () => query(database, "select from pg_locks where not granted and relation = 'tasks'::regclass");
  /** Stops a move when it has copied the sessions, and is at the board. */
  async function halfway(meanwhile) {
    await holder.query("begin; lock tasks in exclusive mode");
    await expect.poll(waiting, { timeout: 50_000 }).toHaveLength(1);
    await meanwhile();
    await holder.query("rollback");
  }
  const args = ["store", "migrate", "--to", database];

  const killed = home.spawn(args);
  await halfway(() => killed.kill("SIGKILL") && once(killed, "exit"));
  const [overtaken] = await Promise.all([
    home.run(...args),
    halfway(() => sqlite(home.path("kerux.db"), "UPDATE sessions SET title = 'Late'", "write")),
  ]);
  expect(overtaken).toMatchObject(refusal(/Another process wrote to .* meanwhile/));
  expect([await query(database, "select from steps"), existsSync(home.path("kerux.cluster"))]).toEqual([[], false]);

  const moved = await home.json(...args);
  expect(moved).toMatchObject({ rows: { sessions: 1, turn_keys: 1 }, left_out: ["_replication"] });
  expect(readdirSync(home.dir).filter((name) => name.startsWith(".kerux-scratch"))).toEqual([]);

  // As if it had been killed between its commit and the mark.
  const mark = home.read("kerux.cluster");
  expect(mark.split("\n")).toEqual([moved.to, expect.stringMatching(/^[\da-f-]{36}$/), ""]);
  rmSync(home.path("kerux.cluster"));
  const again = await home.run("store", "migrate", { env: { KERUX_DATABASE_URL: database } });
  expect([again.stdout, home.read("kerux.cluster")]).toEqual([
    expect.stringContaining("had already been copied"),
    mark,
  ]);
  expect(await home.run("store", "migrate", "--to", `${database}x`)).toMatchObject(refusal(/pg_dump moves it/));
  await sqlite(home.path("kerux.db"), "UPDATE sessions SET title = 'Later'", "write");
  expect(await home.run(...args)).toMatchObject(refusal(/already holds a ledger/));
});

test("a table of several batches moves whole, although garbage is collected meanwhile", async ({ home, database }) => {
  const source = connect(home.write("config.yaml", "").path("kerux.db"));
  migrate(source, "kerux.db");
  source.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
    INSERT INTO contents SELECT i, zeroblob(10), '{}' FROM n`);
  const hooks = { carryFiles: async () => 0, beforeCommit: () => undefined, onProgress: finishClosing };
  expect((await moveLedger({ source, url: database, ...hooks })).rows.contents).toBe(2500);
  source.close();
});

test("a wrong address, or nothing to move, is refused without showing the password", async ({ home, database }) => {
  home.write("config.yaml", "");
  expect(await home.run("store", "migrate", "--to", database)).toMatchObject(refusal(/no .*kerux.db to move/));
  home.write("kerux.db", readFileSync(join(LEDGERS, "format-2.db")));
  for (const [args, cause] of [
    [[], /Name the database with --to/],
    [["--to", database.replace("postgres", "mysql")], /--to: expected an address/],
    [["--to", `${database}x`], /does not exist. Create that database/],
  ]) {
    const result = await home.run("store", "migrate", ...args);
    expect(result).toMatchObject(refusal(cause));
    expect(result.stderr).not.toContain(PASSWORD);
  }
  expect(existsSync(home.path("kerux.cluster"))).toBe(false);
});

test("a home that has had a node takes no other ledger, until its mark is deleted", async ({
  home,
  share,
  node,
  open,
}) => {
  share();
  await (await node("a")).stop();
  const other = await createDatabase(inject("postgres"));
  onTestFinished(() => dropDatabase(inject("postgres"), other));
  await (await open(other)).close();
  home.env.KERUX_DATABASE_URL = other;
  const why = /does not hold this home's ledger, which was last in postgres:/;
  for (const command of ["gateway run", "inbox list", "status", "doctor --offline"]) {
    const { code, stdout, stderr } = await home.run(...command.split(" "));
    expect([command, code, (stdout + stderr).replace(/\s+/g, " ")]).toEqual([command, 1, expect.stringMatching(why)]);
  }
  rmSync(home.path("kerux.cluster"));
  await node("b");
  expect(await home.incidents()).toEqual([]);
});

test("a database that has lost the ledger is not filled again from the old kerux.db", async ({ home, database }) => {
  await imported(home, (state) => state.session("old", ["words"]));
  expect((await home.run("store", "migrate", "--to", database)).code).toBe(0);
  const mark = home.read("kerux.cluster");
  await query(database, "drop schema kerux cascade");
  expect(await home.run("store", "migrate", "--to", database)).toMatchObject(
    refusal(/does not hold this home's ledger/),
  );
  expect(home.read("kerux.cluster")).toBe(mark);
});

test("no node starts beside another profile's gateway on kerux.db", async ({ home, configure, model, database }) => {
  configure();
  addProfile(home, model, "work");
  await home.start({ args: ["-p", "work"] });
  const env = { KERUX_DATABASE_URL: database };
  expect(await home.run("gateway", "run", { env })).toMatchObject(
    refusal(/still serving profile "work" from kerux.db/),
  );
  expect(existsSync(home.path("kerux.cluster"))).toBe(false);
});

test("backups say that they lack the ledger, which pg_dump saves with its unfinished work", async ({
  home,
  share,
  node,
  model,
  telegram,
  database,
}) => {
  share();
  model.respond = () => never;
  const first = await node("a");
  await first.post("r", { message: "needle" });
  await model.requests.nth(1);
  await first.stop();
  const [archive, dump] = [join(home.base, "home.tar.gz"), join(home.base, "kerux.dump")];
  const notice = { code: 0, stderr: expect.stringMatching(/does not hold the ledger.*pg_dump/) };
  expect(await home.run("backup", "-o", archive)).toMatchObject(notice);
  expect(await home.run("backup", "verify", archive)).toMatchObject(notice);
  expect(await home.run("backup", "--quick")).toMatchObject(refusal(/no kerux.db to take a snapshot of/));
  expect(await home.run("restore", join(LEDGERS, "format-2.db"))).toMatchObject(
    refusal(/ledger is in postgres:.*pg_restore/),
  );
  expect((await home.run("restore", archive)).stdout).toMatch(/ledger is in postgres:.* was not touched/);

  const restored = await createDatabase(inject("postgres"));
  onTestFinished(() => dropDatabase(inject("postgres"), restored));
  home.env.KERUX_DATABASE_URL = restored;
  expect(await home.run("gateway", "run")).toMatchObject(refusal(/does not hold this home's ledger.*kerux\.cluster/));
  const run = (program, ...args) => promisify(execFile)(join(POSTGRES_BIN, program), args);
  await run("pg_dump", "--format=custom", "--schema=kerux", `--file=${dump}`, database);
  await run("pg_restore", "--no-owner", "--single-transaction", `--dbname=${restored}`, dump);
  model.respond = () => "after the restore";
  await node("b");
  expect((await telegram.messages.nth(1)).text).toBe("after the restore");
  expect(await home.json("sessions", "search", "eedl")).toHaveLength(1);
});
