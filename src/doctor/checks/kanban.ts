import { messageOf, StorageError } from "../../base/errors.ts";
import type { Env } from "../../base/fetch.ts";
import { type Connection, isSqliteError, withDatabase } from "../../base/sqlite.ts";
import { HOUR } from "../../base/time.ts";
import { hermesBoards, unimportedTasks } from "../../hermes/kanban.ts";
import { readFlag } from "../../home/fields.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { ledgerName } from "../../home/ledger-review.ts";
import { givenUp } from "../../kanban/dispatch.ts";
import { tasksInOrder, toTask } from "../../kanban/records.ts";
import { Explainer } from "../../kanban/why.ts";
import { openIncidents } from "../../ledger/incidents.ts";
import { isSqlite } from "../../store/dialect.ts";
import { column, rows } from "../../store/inspect.ts";
import { readLedger } from "../../store/open.ts";
import type { Db } from "../../store/store.ts";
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

export const kanban: InstallCheck = {
  name: "task boards",
  ids: [
    "kanban.corrupt",
    "kanban.stalled",
    "kanban.gave_up",
    "kanban.dispatch_failing",
    "kanban.not_imported",
    "db.wal_oversized",
  ],
  blocking: true,
  async run(install, skip) {
    const isDispatching = (await Promise.all(install.profiles.map((profile) => profile.isHermesServing()))).some(
      Boolean,
    );
    const isKeruxs = !isDispatching && install.profiles.some((profile) => profile.kerux());
    const env = install.readable.includes(install.main) ? install.main.settings().env : {};
    const ofHermes = hermesBoards(install.scope.root, env).flatMap(({ file }) => {
      const health = examineDatabase(file, install.scope.deep);
      const found = judgeDatabase("kanban.corrupt", file, health, install.profiles, skip);
      // Kerux's own board does not depend on this file.
      if (isKeruxs) return found.map((observation): Observation => ({ ...observation, severity: "warning" }));
      return isDispatching && health.faults.length === 0
        ? [...found, ...withDatabase(file, "read", (db) => stalledTasks(db, file, install))]
        : found;
    });
    try {
      const ofKerux = await readLedger(ledgerOf(install.main.home), async (db) => [
        ...(await ownFindings(db, install)),
        ...(isKeruxs ? await leftInHermes(db, install, env) : []),
      ]);
      return [...ofHermes, ...(ofKerux ?? [])];
    } catch (error) {
      // The ledger's own checks report its damage, and one of an older format has no board yet.
      if (!(error instanceof StorageError) && !isSqliteError(error)) throw error;
      if (!/no such table/.test(messageOf(error)))
        skip(`The board in ${ledgerName(install.main.home)} cannot be read: ${messageOf(error)}`);
      return ofHermes;
    }
  },
};

async function ownFindings(db: Db, install: Install): Promise<Observation[]> {
  const { root } = install.scope;
  const ledger = ledgerName(install.main.home);
  const found: Observation[] = [];
  for (const { name, kerux } of install.profiles) {
    for (const { finding, evidence } of kerux() ? await openIncidents(db, name) : []) {
      if (finding === "kanban.dispatch_failing")
        found.push({ id: finding, subject: name, evidence: [`${ledger}, incident of profile ${name}: ${evidence}`] });
    }
    for (const { finding, subject, evidence } of await givenUp(db, name)) {
      const remedy = `Read \`kerux kanban show ${subject}\` and remove the cause. Then \`kerux kanban unblock ${subject}\`.`;
      found.push({ id: finding, subject, evidence: [`${ledger}: ${evidence}`], remedy });
    }
  }
  if (!install.profiles.some((profile) => profile.kerux())) return found;

  const waiting = tasksInOrder(db)
    .where("status", "in", ["ready", "todo", "running"])
    .where("assignee", "is not", null)
    .where("moved_at", "<", Date.now() - HOUR);
  const explainer = new Explainer(db, root);
  const lines: string[] = [];
  for (const task of (await waiting.execute()).map(toTask)) {
    const isUnexplained = task.status === "ready" && (await explainer.why(task)).length === 0;
    const causes = isUnexplained
      ? ["Nothing holds it back, so its dispatcher has stopped. Restart the gateway."]
      : await explainer.stuck(task);
    if (causes.length > 0)
      lines.push(`${ledger}: ${task.id} became ${task.status} ${ago(task.moved_at)}. ${causes.join(" ")}`);
  }
  const remedy = "Remove the cause shown. `kerux kanban diagnostics` lists every task that needs a person.";
  const subject = isSqlite(db) ? install.main.home.database : ledger;
  return lines.length > 0 ? [...found, { id: "kanban.stalled", subject, evidence: some(lines, 10), remedy }] : found;
}

/** The tasks that Hermes would be working on, if it were running. */
async function leftInHermes(db: Db, { scope: { root } }: Install, env: Env): Promise<Observation[]> {
  const lines = (await unimportedTasks(root, db, env))
    .filter(({ status, assignee }) => assignee && ["todo", "ready", "running"].includes(status))
    .map(({ file, id, status, assignee }) => `${file}: ${id} is ${status}, for ${assignee}`);
  return lines.length > 0 ? [{ id: "kanban.not_imported", subject: "kanban.db", evidence: some(lines, 10) }] : [];
}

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
