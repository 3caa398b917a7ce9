import { chmodSync, mkdirSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "../../base/errors.ts";
import { copyLiveDatabase, finishClosing, isSqliteError, withDatabase } from "../../base/sqlite.ts";
import { syncToDisk } from "../../base/swap.ts";
import { findDamage, markDamaged } from "../damage.ts";
import { databaseBytes, requireRoom, spareBytes, withScratch } from "./scratch.ts";
import { LEDGER } from "./selection.ts";
import { listSnapshots, snapshotFolder, snapshotPath } from "./snapshot-files.ts";

export interface Snapshot {
  path: string;
  bytes: number;
  /** Those that had to go early, because the disk had no room for one more. */
  displaced: string[];
}

/** Copies the ledger, checks the copy, and keeps the newest `keep`. */
export async function takeSnapshot(root: string, keep: number): Promise<Snapshot> {
  const folder = snapshotFolder(root);
  const ledger = join(root, LEDGER);
  const path = snapshotPath(root, Date.now());
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const displaced = await withScratch(folder, async (scratch) => {
    const needed = databaseBytes(realpathSync(ledger));
    const removed = makeRoom(root, needed);
    requireRoom(folder, needed, `a snapshot in ${folder}`);
    const copy = join(scratch, LEDGER);
    await copyChecked(ledger, copy, "so no snapshot was taken");
    chmodSync(copy, 0o600);
    syncToDisk(copy);
    renameSync(copy, path);
    syncToDisk(folder);
    return removed;
  });
  const earlier = listSnapshots(root).filter((snapshot) => snapshot.path !== path);
  for (const old of earlier.slice(keep - 1)) rmSync(old.path, { force: true });
  return { path, bytes: statSync(path).size, displaced };
}

/** Removes the oldest snapshots, if that makes enough room. The newest stays until there is a newer one. */
function makeRoom(root: string, needed: number): string[] {
  const doomed: string[] = [];
  let lacking = needed - spareBytes(snapshotFolder(root));
  for (const { path } of listSnapshots(root).slice(1).reverse()) {
    if (lacking <= 0) break;
    doomed.push(path);
    lacking -= statSync(path).size;
  }
  if (lacking > 0) return [];
  for (const path of doomed) rmSync(path);
  return doomed;
}

/** @param outcome is said of a ledger that is damaged. */
export async function copyChecked(ledger: string, copy: string, outcome: string): Promise<void> {
  let failure: string | undefined;
  try {
    await copyLiveDatabase(ledger, copy);
    // So that looking into a snapshot leaves no -wal and -shm beside it.
    withDatabase(copy, "write", (db) => db.exec("PRAGMA journal_mode = DELETE"));
    failure = findDamage(copy);
  } catch (error) {
    if (!isSqliteError(error)) throw error;
    failure = messageOf(error);
  }
  await finishClosing();
  if (!failure) return;
  const fault = findDamage(ledger);
  if (!fault) throw new UserError(`${ledger} is sound, but copying it failed: ${failure}. Check the disk.`);
  markDamaged(ledger, fault);
  throw new UserError(`${ledger} is damaged (${fault}), ${outcome}. See \`kerux doctor\`.`);
}
