import type { Problem } from "../base/findings.ts";
import { oneLine } from "../base/text.ts";
import { SECOND } from "../base/time.ts";
import { milliseconds } from "../home/fields.ts";
import type { Settings } from "../home/settings.ts";
import { newTurnId } from "../ledger/ids.ts";
import { insertTurn } from "../ledger/insert.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { plainRequest } from "../ledger/posts.ts";
import { WORKER_BRIEF, writeBriefing } from "./briefing.ts";
import { changeTask, readTask, toTask } from "./records.ts";
import { limitReached, type Rules, type Running } from "./rules.ts";
import { type Failure, failRun } from "./runs.ts";
import type { Db, Task } from "./types.ts";
import { workspaceOf } from "./workspace.ts";

// One round of a profile's dispatcher, inside one write. A task becomes `running` in the commit that inserts its turn,
// so the ledger resumes it after a crash, and there is no claim of the board's own that could be left behind.

const NOT_FOR_WORKERS = ["clarify", "cronjob", "restart_gateway"];

export function runningTasks(db: Db): Promise<Running> {
  return db.selectFrom("tasks").select(["board", "assignee"]).where("status", "=", "running").execute();
}

/** Fails the profile's runs whose turn has ended without them, or whose time is up. Says when the next one's is. */
export async function settleRuns(tx: Db, profile: string, rules: Rules): Promise<number> {
  const runs = await tx
    .selectFrom("task_runs")
    .leftJoin("turns", "turns.id", "task_runs.turn_id")
    .select(["task_id", "turn_id", "expires_at", "turns.state", "turns.reason", "turns.finished_at"])
    .where("task_runs.profile", "=", profile)
    .where("ended_at", "is", null)
    .execute();
  let nextExpiry = Number.POSITIVE_INFINITY;
  for (const { task_id, turn_id, expires_at, state, reason, finished_at } of runs) {
    const hasEnded = state === null || finished_at !== null;
    const expiry = expires_at ?? Number.POSITIVE_INFINITY;
    if (!hasEnded && expiry > Date.now()) {
      nextExpiry = Math.min(nextExpiry, expiry);
      continue;
    }
    const task = await readTask(tx, task_id);
    const failure: Failure = hasEnded
      ? {
          outcome: state === "cancelled" ? "cancelled" : "failed",
          error: `Its turn ${turn_id} was ${state ?? "deleted"}${reason ? `: ${reason}` : "."}`,
        }
      : {
          outcome: "timed_out",
          error: `It ran for longer than its max_runtime of ${task.details.max_runtime_seconds}s.`,
        };
    await failRun(tx, task, failure, rules.failure_limit);
  }
  return nextExpiry;
}

/** The ids of the ready tasks that the profile may start now, in order. Each is added to `running`. */
export async function chooseTasks(
  db: Db,
  profile: string,
  rules: Rules,
  running: Running[number][],
): Promise<string[]> {
  let room = rules.slots - running.filter(({ assignee }) => assignee === profile).length;
  if (room <= 0) return [];
  const ready = await db
    .selectFrom("tasks")
    .select(["id", "board"])
    .where("status", "=", "ready")
    .where((eb) =>
      eb.or([
        eb("assignee", "=", profile),
        ...(rules.default_assignee === profile ? [eb("assignee", "is", null)] : []),
      ]),
    )
    .orderBy("priority", "desc")
    .orderBy("position")
    .execute();
  const chosen: string[] = [];
  for (const { id, board } of ready) {
    if (limitReached(rules, running, profile, board)) continue;
    running.push({ board, assignee: profile });
    chosen.push(id);
    if (--room === 0) break;
  }
  return chosen;
}

/** Returns the tasks that it has started. */
export async function startTasks(tx: Db, ledger: Ledger, settings: Settings, rules: Rules): Promise<string[]> {
  const ids = await chooseTasks(tx, ledger.profile, rules, [...(await runningTasks(tx))]);
  for (const id of ids) await startTask(tx, ledger, settings, await readTask(tx, id));
  return ids;
}

async function startTask(tx: Db, ledger: Ledger, { home, config }: Settings, task: Task): Promise<void> {
  const { profile } = ledger;
  const { skills, model_override, max_runtime_seconds = 0 } = task.details;
  const cwd = workspaceOf(home.root, task);
  const text = await writeBriefing(tx, task, cwd);
  const id = newTurnId();
  const now = Date.now();
  await insertTurn(tx, ledger, {
    ...{ id, source: "kanban", route: task.board, kind: "agent", deliveryId: task.id, payload: Buffer.from(text) },
    // So that a new run waits for the last words of the one before.
    conversation: `kanban:${task.id}`,
    maxAgeMs: milliseconds(config.gateway.max_age) + max_runtime_seconds * SECOND,
    request: {
      ...plainRequest(text, []),
      skills,
      origin: { task: task.id, board: task.board },
      overrides: { cwd, model: model_override },
      job: { brief: WORKER_BRIEF, without: NOT_FOR_WORKERS },
    },
  });
  await tx
    .insertInto("task_runs")
    .values({ task_id: task.id, profile, turn_id: id, started_at: now, report: "{}" })
    .execute();
  const change = { status: "running", assignee: profile, started_at: task.started_at ?? now } as const;
  await changeTask(tx, task, change, "started", { profile, turn: id });
}

/** The profile's tasks that the failure limit has blocked. */
export async function givenUp(db: Db, profile: string): Promise<Problem[]> {
  const blocked = db.selectFrom("tasks").selectAll().where("status", "=", "blocked").where("gave_up_by", "=", profile);
  return (await blocked.execute()).map(toTask).map(({ id, details }) => ({
    finding: "kanban.gave_up",
    subject: id,
    evidence: oneLine(`${id} (${oneLine(details.title, 80)}): ${details.reason}`),
  }));
}
