import { once } from "node:events";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { finishClosing, withDatabase } from "../../src/base/sqlite.ts";
import { HOUR } from "../../src/base/time.ts";
import { comment } from "../../src/kanban/moves.ts";
import { REPO } from "../support/program.js";
import { call } from "../support/script.js";
import { test, titleOf } from "./support.js";

function copyBoard(home, version, to) {
  copyFileSync(join(REPO, "test/fixtures/hermes-homes", version, "kanban.db"), home.write(to, "").path(to));
}

async function change(home, sql) {
  withDatabase(home.path("kanban.db"), "write", (db) => db.exec(sql));
  await finishClosing();
}

const task = (id, status, assignee = "default") =>
  `INSERT INTO tasks (id, title, status, assignee, created_at) VALUES ('${id}', '${id}', '${status}', '${assignee}', 1798197000);`;

test("a board.json that cannot be read is named, and costs no task", async ({ home }) => {
  copyBoard(home, "v0.16", "kanban/boards/ops/kanban.db");
  home.write("kanban/boards/ops/board.json", "{ broken");
  expect((await home.json("import")).boards).toMatchObject([
    { new_tasks: 3, problems: [expect.stringContaining("board.json is not a JSON object")] },
  ]);
});

test("every board comes over once, and follows Hermes until Kerux changes it", async ({ home, board }) => {
  copyBoard(home, "v0.18", "kanban.db");
  copyBoard(home, "v0.16", "kanban/boards/ops/kanban.db");
  home.write("kanban/boards/ops/board.json", { name: "Operations" }).write("kanban/current", "ops\n");
  const before = readFileSync(home.path("kanban.db"));
  expect((await home.run("kanban", "list")).stderr).toContain("`kerux import` brings them");
  expect((await home.json("import")).boards).toMatchObject([
    { board: "default", tasks: 3, new_tasks: 3, problems: [] },
    { board: "ops", new_tasks: 3, problems: [] },
  ]);
  expect(readFileSync(home.path("kanban.db")).equals(before)).toBe(true);
  expect((await home.json("kanban", "boards", "list"))[1]).toMatchObject({ name: "Operations", is_current: true });

  await board.move(comment, "t_0653d0c9", "Mine now.");
  await change(home, `UPDATE tasks SET priority = 9 WHERE status != 'done'; ${task("t_odd", "limbo")}`);
  home.write("kanban/boards/bad/kanban.db", "not a database ".repeat(400));
  const again = await home.run("import", "--json");
  expect(again.code).toBe(1);
  expect(JSON.parse(again.stdout).boards).toMatchObject([
    {
      ...{ new_tasks: 0, updated_tasks: 1, notes: [expect.stringContaining("t_0653d0c9 has changed both")] },
      problems: [expect.stringContaining("t_odd is left out: task.status")],
    },
    { board: "bad", problems: [expect.stringContaining("cannot be read")] },
    { board: "ops", new_tasks: 0, updated_tasks: 0 },
  ]);
  expect((await board.read("t_28f44768")).priority).toBe(9);
  expect(await home.json("kanban", "show", "t_0653d0c9")).toMatchObject({
    task: {
      title: "复核止损 🛑",
      status: "blocked",
      priority: 0,
      created_at: 1798197989,
      reason: "waiting for the broker",
    },
    comments: [{ body: "Statement requested 📎" }, { body: "BLOCKED: waiting for the broker" }, { body: "Mine now." }],
    runs: [{ outcome: "blocked" }],
  });
});

test("imported work goes on, but not what was running, and the doctor follows", async ({
  home,
  model,
  start,
  board,
}) => {
  copyBoard(home, "v0.18", "kanban.db");
  await change(
    home,
    `${task("t_next", "todo")} ${task("t_busy", "running")} ${task("t_dropped", "archived")} ${task("t_orphan", "ready")}
     ${task("t_lost", "ready", "ghost")}
     INSERT INTO task_runs (task_id, profile, status, started_at) VALUES ('t_busy', 'default', 'running', 1798197001);
     INSERT INTO task_links VALUES ('t_833c80cb', 't_next'), ('t_dropped', 't_orphan');`,
  );
  model.respond = (_, n) => (n === 1 ? call("kanban_complete", { summary: "ok" }) : "bye");
  await start();
  const doctor = async () => (await home.json("doctor", "--offline", "--only", "kanban")).findings;
  expect(await doctor()).toMatchObject([{ id: "kanban.not_imported" }]);

  expect((await home.run("import")).stderr).toContain("t_busy is blocked: It was running in Hermes");
  await board.reaches("t_next", "done");
  await home.run("import");
  const statuses = await Promise.all(["t_next", "t_busy", "t_orphan"].map(async (id) => (await board.read(id)).status));
  expect(statuses).toEqual(["done", "blocked", "todo"]);
  expect(new Set(model.requests.items.map(titleOf))).toEqual(new Set(["t_next"]));
  expect(model.requests.items[0].user).toContain("approved 2 of 3");

  await board.store.write((tx) =>
    tx
      .updateTable("tasks")
      .set({ moved_at: Date.now() - 3 * HOUR })
      .execute(),
  );
  expect(await doctor()).toMatchObject([
    {
      id: "kanban.stalled",
      evidence: [
        expect.stringMatching(/t_orphan.*archived unfinished/),
        expect.stringMatching(/t_lost.*not a profile/),
      ],
    },
  ]);
});

test("a task that a live Hermes may still start is held until Hermes has stopped", async ({ home, board }) => {
  copyBoard(home, "v0.18", "kanban.db");
  await change(home, task("t_due", "ready"));
  const hermes = home.spawn(["hermes", "gateway"], { command: [process.execPath, "-e", "process.stdin.resume()"] });
  home.write("gateway.pid", String(hermes.pid));
  await home.run("import");
  expect(await board.read("t_due")).toMatchObject({
    status: "blocked",
    details: { reason: expect.stringContaining("Stop that") },
  });
  hermes.kill();
  await once(hermes, "exit");
  await home.run("import");
  expect((await board.read("t_due")).status).toBe("ready");
});
