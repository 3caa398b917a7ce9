import type { Selectable, SelectQueryBuilder } from "kysely";
import { UserError } from "../base/errors.ts";
import type { Mapping } from "../base/records.ts";
import { countCharacters, oneLine } from "../base/text.ts";
import { resolveIncident } from "../ledger/incidents.ts";
import type { Tables, TaskRunsTable, TasksTable } from "../store/schema.ts";
import { boardChanges } from "./changes.ts";
import type { Db, Details, Run, Status, Task, TaskEvent } from "./types.ts";

const MAX_TEXT = 100_000;

export function checkLength(what: string, text: string | undefined, limit = MAX_TEXT): void {
  if (text && countCharacters(text) > limit) {
    throw new UserError(
      `The ${what} is longer than ${limit.toLocaleString("en-US")} characters. Put the bulk in a file, and name that.`,
    );
  }
}

export function toTask(row: Selectable<TasksTable>): Task {
  return { ...row, details: JSON.parse(row.details) };
}

export function toRun({ report, ...row }: Selectable<TaskRunsTable>): Run {
  return { ...row, ...JSON.parse(report) };
}

export async function findTask(db: Db, id: string): Promise<Task | undefined> {
  const row = await db.selectFrom("tasks").selectAll().where("id", "=", id).executeTakeFirst();
  return row && toTask(row);
}

/** Ids are unique across boards. */
export async function readTask(db: Db, id: string): Promise<Task> {
  const task = await findTask(db, id.trim());
  if (task) return task;
  throw new UserError(`There is no task "${oneLine(id, 60)}". The board's list shows the ids.`);
}

/** In the order in which they start. */
export function tasksInOrder(db: Db): SelectQueryBuilder<Tables, "tasks", Selectable<TasksTable>> {
  return db.selectFrom("tasks").selectAll().orderBy("priority", "desc").orderBy("position");
}

export interface Filter {
  board: string;
  status?: Status | undefined;
  assignee?: string | undefined;
  tenant?: string | undefined;
  archived?: boolean | undefined;
}

export async function listTasks(db: Db, { board, status, assignee, tenant, archived }: Filter): Promise<Task[]> {
  let query = tasksInOrder(db).where("board", "=", board);
  if (status) query = query.where("status", "=", status);
  else if (!archived) query = query.where("status", "!=", "archived");
  if (assignee) query = query.where("assignee", "=", assignee.trim().toLowerCase());
  return (await query.execute()).map(toTask).filter(({ details }) => !tenant || details.tenant === tenant);
}

export async function readRuns(db: Db, taskId: string): Promise<Run[]> {
  const runs = db.selectFrom("task_runs").selectAll().where("task_id", "=", taskId).orderBy("id");
  return (await runs.execute()).map(toRun);
}

export async function openRun(db: Db, taskId: string): Promise<Run | undefined> {
  const runs = db.selectFrom("task_runs").selectAll().where("task_id", "=", taskId).where("ended_at", "is", null);
  const row = await runs.executeTakeFirst();
  return row && toRun(row);
}

export async function readEvents(db: Db, taskId: string): Promise<TaskEvent[]> {
  const events = db.selectFrom("task_events").select(["at", "kind", "payload"]).where("task_id", "=", taskId);
  return (await events.orderBy("id").execute()).map((row) => ({ ...row, payload: JSON.parse(row.payload) }));
}

export async function addEvent(tx: Db, taskId: string, kind: string, payload: Mapping = {}): Promise<void> {
  await tx
    .insertInto("task_events")
    .values({ task_id: taskId, at: Date.now(), kind, payload: JSON.stringify(payload), imported: 0 })
    .execute();
  boardChanges.emit("change");
}

export type Change = Partial<Omit<Task, "id" | "position" | "details">> & { details?: Partial<Details> };

/** The one way in which a task changes. Any new status ends its incident, and the reason for the old status. */
export async function changeTask(tx: Db, task: Task, change: Change, event: string, payload?: Mapping): Promise<Task> {
  const { status } = change;
  const details = { ...task.details, ...(status && { reason: undefined }), ...change.details };
  const columns = { ...(status && { gave_up_by: null }), ...change, moved_at: Date.now() };
  await tx
    .updateTable("tasks")
    .set({ ...columns, details: JSON.stringify(details) })
    .where("id", "=", task.id)
    .execute();
  if (status && task.gave_up_by) await resolveIncident(tx, task.gave_up_by, "kanban.gave_up", task.id);
  await addEvent(tx, task.id, event, payload);
  return { ...task, ...columns, details };
}
