import { join } from "node:path";
import { StorageError, UserError } from "../../base/errors.ts";
import type { Env } from "../../base/fetch.ts";
import { readText } from "../../base/files.ts";
import { parseJsonObject } from "../../base/json.ts";
import { createMask, type Mask } from "../../base/secrets.ts";
import { finishClosing } from "../../base/sqlite.ts";
import { plural } from "../../base/text.ts";
import { homeOf, listProfiles } from "../../home/paths.ts";
import { loadSettings } from "../../home/settings.ts";
import { saveBoard } from "../../kanban/boards.ts";
import { childrenOf, followParents, readyOrTodo } from "../../kanban/links.ts";
import { findTask } from "../../kanban/records.ts";
import type { Db, Store } from "../../store/store.ts";
import { type HermesBoard, hermesBoards, kanbanHome, readHermesBoard, rowsOf } from "../kanban.ts";
import { liveHermesGateway } from "../process.ts";
import { type Converted, convert, readSources } from "./board-rows.ts";

export interface BoardReport {
  board: string;
  tasks: number;
  new_tasks: number;
  updated_tasks: number;
  /** What the operator should know, though nothing went wrong. */
  notes: string[];
  problems: string[];
}

export interface BoardImport {
  store: Store;
  /** Hermes's root home, and its default profile's variables. */
  root: string;
  env: Env;
  mask: Mask;
}

/** Where the boards are, and every profile's secrets. A profile with broken settings is reported by its own import. */
export function boardSettings(root: string): Pick<BoardImport, "env" | "mask"> {
  const all = listProfiles(root).map((name) => {
    try {
      return loadSettings(homeOf(root, name));
    } catch (error) {
      if (error instanceof UserError) return undefined;
      throw error;
    }
  });
  return { env: all[0]?.env ?? {}, mask: createMask(all.flatMap((settings) => settings?.secrets ?? [])) };
}

/** Brings each board in one commit. A task follows Hermes in later imports, until something changes it in Kerux. */
export async function importBoards(job: BoardImport): Promise<BoardReport[]> {
  const reports: BoardReport[] = [];
  for (const board of hermesBoards(job.root, job.env)) {
    const report: BoardReport = {
      board: board.slug,
      tasks: 0,
      new_tasks: 0,
      updated_tasks: 0,
      notes: [],
      problems: [],
    };
    reports.push(report);
    try {
      await importBoard(job, board, report);
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof StorageError) throw error;
      report.problems.push(`Nothing was imported. ${error.message}`);
    }
  }
  await finishClosing();
  return reports;
}

async function importBoard(job: BoardImport, board: HermesBoard, report: BoardReport): Promise<void> {
  const isHermesLive = listProfiles(job.root).some((name) => liveHermesGateway(homeOf(job.root, name)));
  const { sources, subscriptions } = readHermesBoard(board.file, (db) => ({
    sources: readSources(db),
    subscriptions: rowsOf(db, "kanban_notify_subs").length,
  }));
  if (subscriptions > 0)
    report.notes.push(
      `Left out: ${plural(subscriptions, "chat subscription")}. \`kerux kanban notify-subscribe\` makes one.`,
    );
  const tasks = sources.flatMap((source) => {
    try {
      return [convert(source, board.slug, isHermesLive, job.mask)];
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      report.problems.push(`The task ${source.task.id} is left out: ${error.message}`);
      return [];
    }
  });
  report.tasks = sources.length;
  const ids = new Set(sources.map(({ task }) => task.id));
  await job.store.write(async (tx) => {
    await addBoard(tx, job, board, report);
    const stored: Converted[] = [];
    for (const task of tasks) if (await storeTask(tx, task, report)) stored.push(task);
    for (const task of stored) await storeLinks(tx, task, ids);
    for (const { task } of stored) await alignWithParents(tx, task.id);
    for (const { task } of stored) for (const child of await childrenOf(tx, task.id)) await followParents(tx, child);
  });
}

async function addBoard(
  tx: Db,
  { root, env }: BoardImport,
  { slug, folder }: HermesBoard,
  report: BoardReport,
): Promise<void> {
  const rows = await tx.selectFrom("boards").selectAll().execute();
  if (rows.some((row) => row.slug === slug)) return;
  const file = join(folder, "board.json");
  const written = parseJsonObject(readText(file) ?? "{}");
  if (!written) report.problems.push(`${file} is not a JSON object, so the board lacks its name and default folder.`);
  const field = (name: string): string | undefined =>
    (typeof written?.[name] === "string" && written[name]) || undefined;
  const current = readText(join(kanbanHome(root, env), "kanban", "current"))?.trim();
  await saveBoard(tx, {
    ...{ slug, name: field("name"), description: field("description"), default_workdir: field("default_workdir") },
    is_current: slug === current && !rows.some(({ is_current }) => is_current),
  });
}

/** Whether it was written. */
async function storeTask(tx: Db, { task, runs, events, held }: Converted, report: BoardReport): Promise<boolean> {
  const { id } = task;
  const earlier = await findTask(tx, id);
  if (earlier && (!earlier.imported || earlier.board !== task.board)) {
    report.problems.push(`The task ${id} is left out: another task, on the board ${earlier.board}, has that id.`);
    return false;
  }
  if (earlier?.imported === task.imported) return false;
  if (earlier) {
    const own = tx.selectFrom("task_events").select("id").where("task_id", "=", id).where("imported", "=", 0);
    if (await own.limit(1).executeTakeFirst()) {
      report.notes.push(`${id} has changed both in Hermes and in Kerux. It stays as Kerux has it (${earlier.status}).`);
      return false;
    }
    await tx.updateTable("tasks").set(task).where("id", "=", id).execute();
    await tx.deleteFrom("task_runs").where("task_id", "=", id).execute();
    await tx.deleteFrom("task_events").where("task_id", "=", id).execute();
    await tx.deleteFrom("task_links").where("child_id", "=", id).execute();
  } else await tx.insertInto("tasks").values(task).execute();
  for (const run of runs) await tx.insertInto("task_runs").values(run).execute();
  for (const event of events) await tx.insertInto("task_events").values(event).execute();
  report[earlier ? "updated_tasks" : "new_tasks"]++;
  if (held) report.notes.push(`${id} is blocked: ${held}`);
  return true;
}

async function storeLinks(tx: Db, { task, parents }: Converted, inHermes: ReadonlySet<unknown>): Promise<void> {
  for (const parent_id of parents.filter((id) => inHermes.has(id))) {
    await tx.insertInto("task_links").values({ parent_id, child_id: task.id }).execute();
    if (await findTask(tx, parent_id)) continue;
    const found = await findTask(tx, task.id);
    if (found?.status !== "ready" && found?.status !== "todo") continue;
    const details = JSON.stringify({ ...found.details, reason: `Its parent ${parent_id} could not be imported.` });
    await tx.updateTable("tasks").set({ status: "blocked", details }).where("id", "=", task.id).execute();
  }
}

/** Hermes releases the children of a parent that is archived unfinished. This is part of the import, so it is no event. */
async function alignWithParents(tx: Db, id: string): Promise<void> {
  await tx
    .updateTable("tasks")
    .set({ status: await readyOrTodo(tx, id) })
    .where("id", "=", id)
    .where("status", "in", ["ready", "todo"])
    .execute();
}
