import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { Recording } from "../support/signals.js";
import { changedFiles, contentsOf, filesOf, insertMessage, startWriter, test } from "../support/surgery.js";

const FIX = ["--fix", "--yes", "--offline"];
const breakYaml = (patient) => patient.edit("config.yaml", "\nmemory:\n", "\nmemory: {}\n");
const outsideBackups = (names) => names.filter((name) => !/\/backups\/|\.lock$/.test(name));
const notes = ({ findings }) => Object.fromEntries(findings.map(({ id, fixed, repair }) => [id, fixed || repair]));

test("one run mends faults that hide each other, and --undo brings every byte back", async ({ ward, home }) => {
  const patient = ward("v0.16");
  patient.edit("config.yaml", "\n  disabled: []", `\n  disabled: '["x"]'`);
  breakYaml(patient);
  patient.sql("DELETE FROM messages_fts");
  patient.damage("idx_sessions_parent");
  patient.edit("sessions/sessions.json", "{", '{"stale": {"session_id": "x"},');
  patient.append("logs/agent.log", "\0\0");
  const before = filesOf(home);

  const report = await patient.doctor(...FIX);
  expect(report).toMatchObject({ code: 0, problems: [] });
  expect(
    report.findings
      .filter(({ fixed }) => fixed)
      .map(({ id }) => id)
      .sort(),
  ).toEqual([
    "config.list_as_string",
    "config.yaml_invalid",
    "db.corrupt",
    "logs.nul_bytes",
    "sessions.empty",
    "sessions.stale_route",
    "sessions.untitled",
  ]);
  const mended = filesOf(home);
  expect((await patient.doctor(...FIX)).findings.filter(({ fixable }) => fixable)).toEqual([]);
  expect(filesOf(home)).toEqual(mended);

  expect((await home.json("doctor", "--undo")).restored).toHaveLength(4);
  expect(outsideBackups(changedFiles(before, filesOf(home)))).toEqual([]);
  expect(await home.run("doctor", "--undo")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("undone already"),
  });
});

test("--undo spares later changes unless told, and then keeps a copy of them", async ({ ward, home }) => {
  const patient = ward("v0.11");
  expect(await home.run("doctor", "--undo")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("nothing to undo"),
  });
  rmSync(home.path(".env"));
  patient.append("config.yaml", "api_server:\n  enabled: true\n");
  await patient.doctor(...FIX, "--only", "api");
  patient.append(".env", "LATER=1\n");
  const changed = filesOf(home);
  expect(await home.run("doctor", "--undo")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(".env has changed"),
  });
  expect(filesOf(home)).toEqual(changed);

  const { kept } = await home.json("doctor", "--undo", "--yes");
  expect(existsSync(home.path(".env"))).toBe(false);
  expect(home.read(`${kept.slice(home.dir.length)}/1/.env`)).toContain("LATER=1");
});

test("a repair that does not help is rolled back, and --undo looks past it", async ({ ward, home }) => {
  const patient = ward("v0.11");
  patient.append("logs/agent.log", "\0");
  await patient.doctor(...FIX, "--only", "logs");
  patient.sql(`CREATE TRIGGER stubborn AFTER UPDATE OF title ON sessions WHEN new.title LIKE '%'
    BEGIN UPDATE sessions SET title = NULL, model = 'spoilt' WHERE id = new.id; END`);
  const before = filesOf(home);
  expect(notes(await patient.doctor(...FIX, "--only", "sessions.untitled"))).toEqual({
    "sessions.untitled": "The repair did not help, and was rolled back.",
  });
  expect(outsideBackups(changedFiles(before, filesOf(home)))).toEqual([]);
  expect((await home.json("doctor", "--undo")).restored).toEqual([home.path("logs/agent.log")]);
});

test("--dry-run and any answer but yes show the diff and change nothing", async ({ ward, home }) => {
  breakYaml(ward("v0.11"));
  const before = filesOf(home);
  const run = (flags, input) => home.run("doctor", "--only", "config", ...flags, { input });
  for (const [flags, input] of [[["--fix", "--yes", "--dry-run"]], [["--fix"], "n\n"], [["--fix"], ""]]) {
    const { code, stdout, stderr } = await run(flags, input);
    expect([code, stderr.includes("Apply it?")]).toEqual([1, input !== undefined]);
    expect(stdout).toContain("    -memory: {}\n    +memory:\n");
    expect(filesOf(home)).toEqual(before);
  }
  expect(await run(["--fix"], "y\n")).toMatchObject({ code: 0, stdout: expect.stringContaining("1 repaired") });
});

test("a gateway that starts while the question stands is noticed", async ({ ward, home }) => {
  const patient = ward("v0.11");
  patient.append("logs/agent.log", "\0");
  const doctor = home.spawn(["doctor", "--fix", "--json", "--only", "logs"]);
  const said = new Recording();
  doctor.stderr.on("data", (data) => said.add(String(data)));
  await said.until((pieces) => pieces.join("").includes("Apply it?"));
  await once(patient.gatewayUp(), "spawn");
  doctor.stdin.end("y\n");
  expect(notes(JSON.parse(await text(doctor.stdout)))["logs.nul_bytes"]).toContain("Stop it first");
  expect(home.read("logs/agent.log")).toContain("\0");
});

test("what a live gateway would overwrite or be hurt by is refused", async ({ ward, home }) => {
  const patient = ward("v0.18");
  patient.edit("sessions/sessions.json", "{", '{"stale": {"session_id": "x"},');
  patient.append("logs/agent.log", "\0");
  patient.damage("idx_tasks_status", "kanban.db");
  patient.damage("idx_sessions_parent", "profiles/reviewer1/state.db");
  for (const dir of [".", "profiles/reviewer1"]) patient.gatewayUp({ dir });
  const before = filesOf(home);
  const stop = expect.stringMatching(/Stop it first: hermes gateway stop$/);
  expect(notes(await patient.doctor(...FIX, "--only", "sessions.stale_route,logs,db,kanban.corrupt"))).toEqual({
    "sessions.stale_route": stop,
    "logs.nul_bytes": stop,
    "kanban.corrupt": stop,
    "db.corrupt": expect.stringContaining("hermes -p reviewer1 gateway stop"),
  });
  expect(filesOf(home)).toEqual(before);
});

test("beside a live writer, a look changes nothing and a short repair loses nothing", async ({ ward, home }) => {
  const patient = ward("v0.16");
  const writer = await startWriter(patient, `DELETE FROM messages_fts; ${insertMessage("'live'")}`);
  const before = filesOf(home);
  expect(before).toHaveProperty(["home/state.db-wal"]);
  expect((await patient.doctor()).problems).toEqual(["db.fts_stale"]);
  expect(filesOf(home)).toEqual(before);

  const { rows } = contentsOf(home.path("state.db"));
  const report = await patient.doctor(...FIX, "--only", "db");
  expect(report.findings).toMatchObject([{ fixed: true, repair: expect.stringContaining("not vacuumed") }]);
  const backup = Object.keys(filesOf(home)).find((name) => /backups.*state\.db$/.test(name));
  expect(filesOf(home)[backup].mode).toBe(0o600);
  expect(contentsOf(`${home.base}/${backup}`).rows).toEqual(rows);
  expect(await home.run("doctor", "--undo", "--yes")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is open in"),
  });

  await writer.write(insertMessage("'live'"));
  await writer.kill();
  expect(patient.query("SELECT rowid FROM messages_fts WHERE messages_fts MATCH 'live'")).toHaveLength(2);
});
