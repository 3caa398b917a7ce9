import { existsSync, lstatSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { UserError } from "../../base/errors.ts";
import { tryLock } from "../../base/lock.ts";
import { finishClosing } from "../../base/sqlite.ts";
import { formatLocalTime } from "../../base/time.ts";
import { expandTilde, listProfiles, locateRoot } from "../../home/paths.ts";
import { type Backlog, countBacklog } from "../../ledger/inbox.ts";
import { handOver } from "../../ledger/runners.ts";
import { carryOut, discardRestore, incomingOf, type Plan, readPlan, savePlan } from "../../store/backup/exchange.ts";
import { LEDGER } from "../../store/backup/selection.ts";
import { handToOwner, kindOf, stage } from "../../store/backup/stage.ts";
import { RESTORE_LOCK } from "../../store/backup/unfinished.ts";
import { findDamage } from "../../store/damage.ts";
import { openSqliteStore } from "../../store/sqlite.ts";
import { readSqliteLedger } from "../../store/sqlite-queries.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";
import { refuseInUse, refuseStrangeFolder } from "./restore-guard.ts";
import { ledgerElsewhere, USE_PG_DUMP } from "./root-home.ts";

interface RestoreOptions extends Options {
  force?: boolean;
}

export async function restore(options: RestoreOptions, file: string | undefined): Promise<void> {
  const { root, profile = options.profile } = locateRoot(options);
  if (profile) throw new UserError("A restore is of every profile. Drop -p, and give --home the root.");
  const source = file === undefined ? undefined : resolve(expandTilde(file));

  const wasIn = ledgerElsewhere(root);
  const plan = await exclusively(root, async () => {
    const interrupted = readPlan(root);
    if (interrupted) {
      remark(`Finishing the interrupted restore of ${interrupted.source}.`);
      await carryOut(root, interrupted);
      if (!source || source === interrupted.source) return interrupted;
    }
    if (!source) throw new UserError("Give an archive from `kerux backup`, or a snapshot from `kerux backup list`.");
    const decided = await prepare(root, source, options);
    await carryOut(root, decided);
    return decided;
  });
  if (existsSync(join(root, plan.keptIn))) handToOwner(root, join(root, "backups"));
  await report(root, plan, options);
  if (wasIn && !ledgerElsewhere(root))
    remark(
      `The archive is from before the move to ${wasIn}. The home now uses the archive's kerux.db, and not that database.`,
    );
}

/** One restore at a time. One that fails in a new place leaves no folder there. */
async function exclusively(root: string, work: () => Promise<Plan>): Promise<Plan> {
  const isNew = !existsSync(root);
  mkdirSync(root, { recursive: true, mode: 0o700 });
  const lock = tryLock(join(root, RESTORE_LOCK));
  if (!lock) throw new UserError(`Another restore of ${root} is under way.`);
  try {
    return await work();
  } finally {
    rmSync(join(root, RESTORE_LOCK), { force: true });
    lock.release();
    if (isNew && readdirSync(root).length === 0) rmdirSync(root);
  }
}

/** All that can refuse a restore. Once this returns, the restore is decided. */
async function prepare(root: string, source: string, { force }: RestoreOptions): Promise<Plan> {
  const kind = kindOf(source);
  const elsewhere = ledgerElsewhere(root);
  if (elsewhere && kind === "snapshot")
    throw new UserError(
      `${source} is a copy of kerux.db, and this home's ledger is in ${elsewhere}. ${USE_PG_DUMP} Nothing was changed.`,
    );
  refuseStrangeFolder(root, source);
  refuseInUse(root, kind);
  discardRestore(root);
  try {
    const { plan, damaged, missing } = await stage(root, source, kind);
    if (damaged.length > 0 && !force) {
      const faults = damaged.join("; ");
      throw new UserError(
        `${source} holds a damaged database (${faults}). Nothing was changed. --force restores it as it is.`,
      );
    }
    for (const line of damaged) remark(`Restored, but damaged (see \`kerux doctor\`): ${line}`);
    for (const line of missing) remark(`Not in the archive, because the backup could not read it: ${line}`);
    if (!damaged.some((line) => line.startsWith(`${LEDGER}:`))) await settleLedger(join(incomingOf(root), LEDGER));
    handToOwner(root, incomingOf(root));
    await savePlan(root, plan);
    // The plan keeps everything from starting, but something may have started during the unpacking.
    refuseInUse(root, kind);
    return plan;
  } catch (error) {
    discardRestore(root);
    throw error;
  }
}

/** Refuses a ledger of a later format, and ends the work of the terminal chats that were open during the backup. */
async function settleLedger(path: string): Promise<void> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isFile()) return;
  const store = await openSqliteStore(path);
  try {
    await store.write(async (tx) => {
      const owners = ["profile", "runner"] as const;
      const turns = tx.selectFrom("turns").select(owners).where("finished_at", "is", null);
      const parts = tx.selectFrom("outbox").select(owners).where("state", "=", "owed");
      for (const { profile, runner } of await turns.union(parts).execute())
        if (runner) await handOver(tx, profile, runner);
    });
  } finally {
    await store.close();
    await finishClosing();
  }
}

async function unfinishedWork(root: string, { force }: RestoreOptions): Promise<({ profile: string } & Backlog)[]> {
  const path = join(root, LEDGER);
  if (force && existsSync(path) && findDamage(path)) return [];
  const counted = await readSqliteLedger(path, (db) =>
    Promise.all(listProfiles(root).map(async (profile) => ({ profile, ...(await countBacklog(db, profile)) }))),
  );
  return (counted ?? []).filter(({ profile: _, ...counts }) => Object.values(counts).some(Boolean));
}

async function report(root: string, { source, madeAt, keptIn }: Plan, options: RestoreOptions): Promise<void> {
  const replaced = existsSync(join(root, keptIn)) ? join(root, keptIn) : undefined;
  const ledger_in = ledgerElsewhere(root);
  const unfinished = ledger_in ? [] : await unfinishedWork(root, options);
  if (options.json) return printJson({ root, source, created_at: madeAt, replaced, unfinished, ledger_in });
  const rows = unfinished.map(({ profile, queued, running, waiting, owed, parked }) =>
    [profile, queued + running + waiting, owed, parked].map(String),
  );
  print(
    `Restored ${source}, as of ${formatLocalTime(Date.parse(madeAt))}, into ${root}.`,
    replaced && `What it replaced is kept in ${replaced}.`,
    "",
  );
  if (ledger_in) return print(`The ledger is in ${ledger_in}, and was not touched. ${USE_PG_DUMP}`);
  print(
    rows.length > 0
      ? "This work resumes when the gateway starts. What is older than max_age by then is parked."
      : "No work was unfinished.",
    rows.length > 0 && table([["PROFILE", "TO ANSWER", "REPLIES TO SEND", "PARKED"], ...rows], "  "),
    "",
    "Kerux now knows nothing of what came later. Replies sent since the backup may be sent again,",
    "and tools that ran since may run again. To prevent that: `kerux inbox list`, then `kerux inbox cancel ID`.",
  );
}
