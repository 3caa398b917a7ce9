import { cpSync, readFileSync, rmSync } from "node:fs";
import { expect } from "vitest";
import { finishClosing } from "../../src/base/sqlite.ts";
import { contentsOf, insertMessage, preload, seeded, startWriter, test } from "../support/surgery.js";

/** How many of each repair's writes are tried. KILL_POINTS=1000 tries them all. */
const POINTS = Number(process.env.KILL_POINTS ?? 2);
const FIX = ["--fix", "--yes"];

/** Each plants a fault, and gives the file at fault. */
const FAULTS = {
  "config.yaml_invalid": (patient) => patient.edit("config.yaml", "\nmemory:\n", "\nmemory: {}\n") ?? "config.yaml",
  "logs.nul_bytes": (patient) => patient.edit("logs/agent.log", "\n", "\n\0\0\0") ?? "logs/agent.log",
  "db.fts_trigram_stale": (patient) => patient.sql("DELETE FROM messages_fts_trigram") ?? "state.db",
  "sessions.empty": () => "state.db",
  "sessions.untitled": () => "state.db",
  "kanban.corrupt": (patient) => patient.damage("idx_tasks_status", "kanban.db") ?? "kanban.db",
  async "db.corrupt"(patient) {
    patient.damage("idx_sessions_source");
    await (await startWriter(patient, insertMessage("'only in the WAL'"))).kill();
    return "state.db";
  },
};

/** A kill leaves the file as it was before or as it is after, and running the command again finishes the job. */
async function sweep(home, file, args, seed) {
  const state = () => (file.endsWith(".db") ? contentsOf(home.path(file)) : readFileSync(home.path(file), "latin1"));
  const run = (env) => home.run("doctor", ...args, { node: preload("kill-at-write.js"), env });
  const start = `${home.base}/start`;
  await finishClosing();
  cpSync(home.dir, start, { recursive: true });
  const before = state();
  const writes = Number(/writes: (\d+)/.exec((await run({})).stderr)[1]);
  const after = state();

  const draw = seeded(seed);
  const points = Array.from({ length: writes }, (_, at) => at + 1);
  for (let tried = 0; tried < POINTS && points.length > 0; tried++) {
    const [at] = points.splice(draw(points.length), 1);
    await finishClosing();
    rmSync(home.dir, { recursive: true });
    cpSync(start, home.dir, { recursive: true });
    expect((await run({ KILL_AT: String(at) })).code).toBe(null);
    expect([before, after], `killed at write ${at} of ${writes}`).toContainEqual(state());
    const { code, stderr } = await run({});
    expect(code === 0 || stderr.includes("undone already"), `after write ${at}: ${stderr}`).toBe(true);
    expect(state(), `finished after a kill at write ${at}`).toEqual(after);
  }
  return writes;
}

const LIMIT = POINTS * 30_000;

test.for(Object.keys(FAULTS))(
  "a kill during the repair of %s loses nothing",
  { timeout: LIMIT },
  async (id, { ward, home }) => {
    const file = await FAULTS[id](ward("v0.16"));
    expect(await sweep(home, file, [...FIX, "--only", id], id)).toBeGreaterThan(5);
  },
);

test("a kill during an undo loses nothing", { timeout: LIMIT }, async ({ ward, home }) => {
  const file = await FAULTS["db.corrupt"](ward("v0.16"));
  await home.run("doctor", ...FIX, "--only", "db.corrupt");
  expect(await sweep(home, file, ["--undo", "--yes"], "undo")).toBeGreaterThan(5);
});
