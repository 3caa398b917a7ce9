import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Connection, withDatabase } from "../../base/sqlite.ts";
import { HOUR } from "../../base/time.ts";
import { readFlag } from "../../home/fields.ts";
import { column, rows } from "../../store/inspect.ts";
import { examineDatabase } from "../evidence/damage.ts";
import type { Install } from "../evidence/install.ts";
import { ago, some } from "../evidence/quote.ts";
import type { InstallCheck, Observation } from "../types.ts";
import { judgeDatabase } from "./databases.ts";

/** The events after which a task's wait begins anew. */
const MADE_READY = "'promoted', 'unblocked', 'assigned', 'reclaimed', 'status', 'crashed', 'timed_out'";

interface ReadyTask {
  id: string;
  assignee: string;
  claim_lock: string | null;
  last_failure_error?: string | null;
  ready_since: number;
}

function boardFiles(install: Install): string[] {
  const env = install.readable.includes(install.main) ? install.main.settings().env : {};
  const root = env.HERMES_KANBAN_HOME || install.scope.root;
  const boards = join(root, "kanban", "boards");
  const others = (existsSync(boards) ? readdirSync(boards) : []).map((slug) => join(boards, slug, "kanban.db"));
  return [env.HERMES_KANBAN_DB || join(root, "kanban.db"), ...others].filter(existsSync);
}

export const kanban: InstallCheck = {
  name: "task boards",
  ids: ["kanban.corrupt", "kanban.stalled", "db.wal_oversized"],
  blocking: true,
  async run(install, skip) {
    const isDispatching = (await Promise.all(install.profiles.map((profile) => profile.isHermesServing()))).some(
      Boolean,
    );
    return boardFiles(install).flatMap((file) => {
      const health = examineDatabase(file, install.scope.deep);
      const found = judgeDatabase("kanban.corrupt", file, health, install.profiles, skip);
      return isDispatching && health.faults.length === 0
        ? [...found, ...withDatabase(file, "read", (db) => stalledTasks(db, file, install))]
        : found;
    });
  },
};

function stalledTasks(db: Connection, file: string, install: Install): Observation[] {
  const ready = rows<ReadyTask>(
    db,
    `SELECT *, max(created_at, coalesce((SELECT max(created_at) FROM task_events
       WHERE task_id = tasks.id AND kind IN (${MADE_READY})), 0)) * 1000 AS ready_since
     FROM tasks WHERE status = 'ready' AND coalesce(assignee, '') != ''`,
  );
  const setting = (key: string): unknown =>
    install.readable.includes(install.main) ? install.main.setting(`kanban.${key}`) : undefined;
  const running = Number(column(db, "SELECT count(*) FROM tasks WHERE status = 'running'")[0]);
  const causeOf = (task: ReadyTask): string => {
    if (readFlag(setting("dispatch_in_gateway")) === false) return "kanban.dispatch_in_gateway is false";
    if (!install.main.sibling(task.assignee)) return `its assignee ${task.assignee} is not a profile`;
    if (task.claim_lock) return `it still has the claim ${task.claim_lock}; run \`hermes kanban reclaim ${task.id}\``;
    if (running >= (Number(setting("max_in_progress")) || Infinity)) return "kanban.max_in_progress is reached";
    return task.last_failure_error
      ? `its last run failed: ${task.last_failure_error}`
      : "nothing holds it back, so the dispatcher has stopped; restart the gateway";
  };
  const stalled = ready.filter(({ ready_since }) => Date.now() - ready_since > HOUR);
  const evidence = some(
    stalled.map((task) => `${file}: ${task.id} became ready ${ago(task.ready_since)}, and ${causeOf(task)}`),
    10,
  );
  return stalled.length > 0 ? [{ id: "kanban.stalled", subject: file, evidence }] : [];
}
