import { Fault, UserError } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import { readyOrTodo } from "../../kanban/links.ts";
import { addEvent, changeTask, openRun, readRuns, readTask } from "../../kanban/records.ts";
import { type Rules, rulesOf } from "../../kanban/rules.ts";
import { endRun, type Failure, failRun } from "../../kanban/runs.ts";
import type { Db, Task } from "../../kanban/types.ts";
import { prepareWorkspace } from "../../kanban/workspace.ts";
import { loadNamed } from "../../skills/bundles.ts";
import type { Scene } from "../turn/scene.ts";
import { thinkUnlessIdle } from "../turn/think-unless-idle.ts";
import type { Work } from "./index.ts";

const NO_VERDICT = "The worker answered without calling kanban_complete or kanban_block.";

/** A board task's worker. */
export const work: Work = async (scene) => {
  const { turn, request, setup, ledger } = scene;
  const task = await ownTask(ledger.store.read, scene);
  // The gateway died after the worker's verdict, or the operator has retried a turn that the board has replaced.
  if (!task) return { reply: `This run has ended. \`kerux kanban show ${request.origin.task}\` says how.` };

  const rules = readRules(scene);
  const fail = (tx: Db, current: Task, failure: Failure): Promise<Task> =>
    failRun(tx, current, { ...failure, turnId: turn.id }, rules.failure_limit);
  /** Runs with the answer's commit, unless the run has had its verdict. */
  const ifOpen = (settle: (tx: Db, current: Task) => Promise<unknown>) => async (tx: Db) => {
    const current = await ownTask(tx, scene);
    if (current) await settle(tx, current);
  };

  const error = await prepare(scene, task);
  if (error) {
    scene.log.warn(`The task ${task.id} cannot start: ${error}`, { turn: turn.id });
    return { reply: error, effect: ifOpen((tx, current) => fail(tx, current, { outcome: "spawn_failed", error })) };
  }
  const seconds = rules.dispatch_stale_timeout_seconds;
  const why = `It made no progress for ${seconds}s (kanban.dispatch_stale_timeout_seconds).`;
  const reply = await thinkUnlessIdle(scene, seconds, why);
  const summary = setup.settings.mask(reply);
  const effect = ifOpen(async (tx, current) => {
    if (!(await mayGoOn(tx, current))) return fail(tx, current, { outcome: "no_verdict", error: NO_VERDICT, summary });
    await endRun(tx, current, "continued", { summary }, { turnId: turn.id });
    return changeTask(tx, current, { status: await readyOrTodo(tx, current.id) }, "continued");
  });
  return { reply, effect };
};

function readRules({ setup }: Scene): Rules {
  try {
    return rulesOf(setup.settings);
  } catch (error) {
    throw error instanceof UserError ? new Fault("operator", error.message, { cause: error }) : error;
  }
}

/** The turn's task, while the turn is its open run. */
async function ownTask(db: Db, { turn, request }: Scene): Promise<Task | undefined> {
  const run = await openRun(db, request.origin.task ?? "");
  return run?.turn_id === turn.id ? readTask(db, run.task_id) : undefined;
}

/** Checks its skills, makes its workspace and starts its clock. Returns why it cannot start, if it cannot. */
async function prepare({ turn, request, setup, journal, signal }: Scene, task: Task): Promise<string | undefined> {
  // A turn that has a session has its skills in its prompt already.
  const { loads } = loadNamed(setup.skillsFor("kanban"), setup.home, turn.session ? [] : request.skills);
  const lacking = loads.filter((load) => load.kind !== "loaded");
  if (lacking.length > 0)
    return lacking.map(({ name, cause }) => `Its skill "${name}" cannot be loaded: ${cause}`).join(". ");
  try {
    await prepareWorkspace(task, request.overrides?.cwd ?? "", setup.settings, signal);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return setup.settings.mask(error.message);
  }
  const limit = task.details.max_runtime_seconds;
  if (!limit) return undefined;
  await journal.write(async (tx) => {
    const run = await openRun(tx, task.id);
    if (run?.turn_id !== turn.id || run.expires_at !== null) return;
    await tx
      .updateTable("task_runs")
      .set({ expires_at: Date.now() + limit * SECOND })
      .where("id", "=", run.id)
      .execute();
    await addEvent(tx, task.id, "clock_started", { max_runtime_seconds: limit });
  });
  return undefined;
}

/** Whether it is a goal, with runs left. */
async function mayGoOn(db: Db, { id, details }: Task): Promise<boolean> {
  const earlier = (await readRuns(db, id)).filter(({ outcome }) => outcome === "continued");
  return earlier.length + 1 < (details.goal_max_turns ?? 0);
}
