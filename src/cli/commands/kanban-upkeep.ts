import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { UserError } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { homeOf, listProfiles } from "../../home/paths.ts";
import { loadSettings } from "../../home/settings.ts";
import { chooseTasks, runningTasks, settleRuns, startTasks } from "../../kanban/dispatch.ts";
import { childrenOf } from "../../kanban/links.ts";
import { listTasks, tasksInOrder, toTask } from "../../kanban/records.ts";
import { rulesOf } from "../../kanban/rules.ts";
import { Explainer } from "../../kanban/why.ts";
import { scratchFolder } from "../../kanban/workspace.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { print, printJson, remark } from "../output.ts";
import { type BoardOptions, chosenBoard, readingBoard, withBoard } from "./kanban-context.ts";

export function init(options: BoardOptions): Promise<void> {
  return withBoard(options, async (store, home) => {
    const database = store.cluster?.address ?? home.database;
    if (options.json) printJson({ database });
    else print(`The board is in ${database}. \`kerux kanban create\` adds a task.`);
  });
}

/** One round for every profile, over all boards. The turns run in the profiles' gateways. */
export function dispatch(options: BoardOptions & { dryRun?: boolean }): Promise<void> {
  if (options.board) throw new UserError("dispatch covers every board, so it takes no --board.");
  return withBoard(options, async (store, { root }) => {
    const spawned: { task_id: string; assignee: string }[] = [];
    const running = [...(await runningTasks(store.read))];
    for (const assignee of listProfiles(root)) {
      try {
        const settings = loadSettings(homeOf(root, assignee));
        const rules = rulesOf(settings);
        const ids = options.dryRun
          ? await chooseTasks(store.read, assignee, rules, running)
          : await store.write(async (tx) => {
              await settleRuns(tx, assignee, rules);
              return startTasks(tx, new Ledger(store, assignee), settings, rules);
            });
        spawned.push(...ids.map((task_id) => ({ task_id, assignee })));
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        remark(`Profile ${assignee} is passed over: ${error.message}`);
        process.exitCode = 1;
      }
    }
    const explainer = new Explainer(store.read, root);
    const held: { task_id: string; causes: string[] }[] = [];
    for (const task of (await tasksInOrder(store.read).where("status", "in", ["ready", "running"]).execute()).map(
      toTask,
    )) {
      const isChosen = spawned.some(({ task_id }) => task_id === task.id);
      const causes = await explainer.why(task);
      if (causes.length > 0) held.push({ task_id: task.id, causes });
      else if (!isChosen && task.status === "ready") held.push({ task_id: task.id, causes: ["Others come first."] });
    }
    if (options.json) return printJson({ dry_run: options.dryRun ?? false, spawned, held });
    print(
      `${options.dryRun ? "Would start" : "Started"} ${plural(spawned.length, "task")}.`,
      ...spawned.map(({ task_id, assignee }) => `  ${task_id} for ${assignee}`),
      ...held.flatMap(({ task_id, causes }) => causes.map((cause) => `${task_id}: ${cause}`)),
    );
  });
}

export async function gc(options: BoardOptions): Promise<void> {
  const removed: string[] = [];
  await readingBoard(options, async (db, { root }) => {
    for (const task of await listTasks(db, { board: (await chosenBoard(db, options)).slug, status: "archived" })) {
      // Only the folder that Kerux chose, and not while a child may still read what is in it.
      const folder = scratchFolder(root, task);
      if (!existsSync(folder)) continue;
      if ((await childrenOf(db, task.id)).some(({ status }) => status !== "done" && status !== "archived")) continue;
      await rm(folder, { recursive: true });
      removed.push(folder);
    }
  });
  if (options.json) printJson({ removed });
  else print(`Deleted ${plural(removed.length, "scratch workspace")}.`);
}
