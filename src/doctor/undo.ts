import { UserError } from "../base/errors.ts";
import { Install } from "./evidence/install.ts";
import { BackupRun, digestOf, restore } from "./repairs/backups.ts";
import { whatToStop } from "./repairs/in-use.ts";
import type { Scope } from "./types.ts";

export interface Undone {
  restored: string[];
  /** Where the files are kept as they were just before the undo. */
  kept: string;
}

/** Puts back the files of the last `--fix`. @param force also those that have been changed since. */
export async function undo(scope: Scope, force: boolean): Promise<Undone> {
  const run = BackupRun.latest(scope.root);
  if (!run) throw new UserError(`There is nothing to undo: no repair of ${scope.root} has left a backup.`);
  if (run.manifest.undone) throw new UserError(`The last run has been undone already. Its files are in ${run.folder}.`);
  const { backups } = run.manifest;
  const originals = backups.filter((backup) => backups.find(({ file }) => file === backup.file) === backup);

  const { profiles } = new Install(scope);
  for (const { file, after } of originals) {
    const users = /\.(db|log)$|sessions\.json$/.test(file) ? profiles : [];
    const obstacle = await whatToStop(file, users);
    if (obstacle) throw new UserError(`Nothing was undone. ${obstacle}`);
    if (!force && after && after !== (await digestOf(file))) {
      throw new UserError(
        `Nothing was undone: ${file} has changed since the repair. --yes undoes it anyway, and keeps a copy of it as it is now.`,
      );
    }
  }
  const label = `before-undo-${Date.now()}`;
  for (const [at, backup] of originals.entries()) {
    await run.copyAside(backup.file, `${label}/${at + 1}`);
    await restore(backup);
  }
  run.manifest.undone = true;
  run.save();
  return { restored: originals.map(({ file }) => file), kept: `${run.folder}/${label}` };
}
