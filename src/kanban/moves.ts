import { UserError } from "../base/errors.ts";
import { childrenOf, followParents, isFinished, parentsOf, readyOrTodo } from "./links.ts";
import { addEvent, changeTask, checkLength, openRun } from "./records.ts";
import { endRun } from "./runs.ts";
import type { Db, Report, Status, Task } from "./types.ts";

// What people and tools do to a task. Each runs inside the caller's write. Where a move takes a task from a worker,
// the worker's turn is cancelled, unless that turn is the mover.

export interface Mover {
  name: string;
  turnId?: string | undefined;
}

const HELD: readonly Status[] = ["blocked", "scheduled"];
const OPEN: readonly Status[] = ["triage", "todo", "ready", "running", "review", ...HELD];

/** The statuses that each move starts from. */
export const STARTS = {
  promote: ["triage", "review", ...HELD],
  unblock: HELD,
  claim: ["ready"],
  reclaim: ["running"],
  complete: OPEN,
  block: OPEN,
  archive: [...OPEN, "done"],
} satisfies Record<string, readonly Status[]>;

function expectStatus({ id, status }: Task, allowed: readonly Status[], verb: string): void {
  if (!allowed.includes(status)) throw new UserError(`${id} is ${status}, so it cannot be ${verb}.`);
}

export async function complete(
  tx: Db,
  task: Task,
  by: Mover,
  { result, ...report }: Report & { result?: string | undefined },
): Promise<Task> {
  expectStatus(task, STARTS.complete, "completed");
  checkLength("result", result);
  checkLength("summary", report.summary);
  checkLength("metadata", JSON.stringify(report.metadata));
  const handover = { ...report, summary: report.summary || result };
  const now = Date.now();
  if (!(await endRun(tx, task, "completed", handover, by))) {
    const byHand = { task_id: task.id, started_at: now, ended_at: now, outcome: "completed" };
    await tx
      .insertInto("task_runs")
      .values({ ...byHand, report: JSON.stringify(handover) })
      .execute();
  }
  const details = { result, last_failure_error: undefined };
  const change = { status: "done", completed_at: now, failures: 0, details } as const;
  const done = await changeTask(tx, task, change, "completed", { by: by.name });
  for (const child of await childrenOf(tx, task.id)) await followParents(tx, child);
  return done;
}

/** A task that is blocked on a `dependency` which is one of its parents goes on by itself when they are done. */
export async function block(tx: Db, task: Task, by: Mover, reason: string | undefined, kind?: string): Promise<Task> {
  expectStatus(task, STARTS.block, "blocked");
  checkLength("reason", reason);
  // A parent may have been finished while the worker was still on its way here, and the worker has not seen its result.
  const since = (await openRun(tx, task.id))?.started_at ?? Date.now();
  const isAwaited = (parent: Task): boolean => !isFinished(parent) || (parent.completed_at ?? 0) > since;
  const waits = kind === "dependency" && (await parentsOf(tx, task.id)).some(isAwaited);
  await endRun(tx, task, "blocked", { summary: reason }, by);
  const status = waits ? await readyOrTodo(tx, task.id) : "blocked";
  const details = { reason: reason ?? task.details.reason };
  return changeTask(tx, task, { status, details }, "blocked", { by: by.name, reason, kind });
}

export async function unblock(tx: Db, task: Task, by: Mover, reason?: string): Promise<Task> {
  expectStatus(task, STARTS.unblock, "unblocked");
  // The next worker is shown the comments, and this may be the answer that it was waiting for.
  if (reason) await comment(tx, task, by, reason);
  return changeTask(tx, task, { status: await readyOrTodo(tx, task.id), failures: 0 }, "unblocked", { by: by.name });
}

/** Lets a task start that no one has released yet. Its parents still come first. */
export async function promote(tx: Db, task: Task, by: Mover): Promise<Task> {
  if (task.status === "todo")
    throw new UserError(`${task.id} waits only for its parents. \`kerux kanban unlink PARENT ${task.id}\` frees it.`);
  expectStatus(task, STARTS.promote, "promoted");
  return changeTask(tx, task, { status: await readyOrTodo(tx, task.id), failures: 0 }, "promoted", { by: by.name });
}

/** Stops its worker, which counts as no failure, and lets it start afresh. */
export async function reclaim(tx: Db, task: Task, by: Mover, reason?: string): Promise<Task> {
  expectStatus(task, STARTS.reclaim, "reclaimed");
  await endRun(tx, task, "reclaimed", { summary: reason }, by);
  return changeTask(tx, task, { status: await readyOrTodo(tx, task.id) }, "reclaimed", { by: by.name, reason });
}

/** Takes a ready task for a person to do, so that no worker starts on it. */
export async function claim(tx: Db, task: Task, by: Mover): Promise<Task> {
  expectStatus(task, STARTS.claim, "claimed");
  const now = Date.now();
  await tx.insertInto("task_runs").values({ task_id: task.id, started_at: now, report: "{}" }).execute();
  return changeTask(tx, task, { status: "running", started_at: task.started_at ?? now }, "claimed", { by: by.name });
}

export function assign(tx: Db, task: Task, by: Mover, assignee: string | null): Promise<Task> {
  if (task.status === "running")
    throw new UserError(`${task.id} is running. With --reclaim, its worker is stopped first.`);
  const failures = assignee === task.assignee ? task.failures : 0;
  return changeTask(tx, task, { assignee, failures }, "assigned", { by: by.name, assignee });
}

export async function archive(tx: Db, task: Task, by: Mover): Promise<Task> {
  expectStatus(task, STARTS.archive, "archived");
  await endRun(tx, task, "archived", {}, by);
  return changeTask(tx, task, { status: "archived" }, "archived", { by: by.name });
}

export async function comment(tx: Db, task: Task, by: Mover, body: string): Promise<Task> {
  if (!body.trim()) throw new UserError("A comment needs some text.");
  checkLength("comment", body);
  await addEvent(tx, task.id, "commented", { author: by.name, body });
  return task;
}
