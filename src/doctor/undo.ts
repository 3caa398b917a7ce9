import { basename, dirname } from "node:path";
import { UserError } from "../base/errors.ts";
import { Install } from "./evidence/install.ts";
import type { ProfileEvidence } from "./evidence/profile.ts";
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
    const obstacle = await whatToStop(file, usersOf(file, profiles));
    if (obstacle) throw new UserError(`Nothing was undone. ${obstacle}`);
    if (!force && after !== (await digestOf(file))) {
      const doubt = after ? "has changed since the repair" : "may have changed since the repair, which was cut short";
      throw new UserError(
        `Nothing was undone: ${file} ${doubt}. --yes undoes it anyway, and keeps a copy of it as it is now.`,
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

/** The profiles whose gateway writes the file. None writes the settings. */
function usersOf(file: string, profiles: ProfileEvidence[]): ProfileEvidence[] {
  if (/^(kanban|kerux)\.db$/.test(basename(file))) return profiles;
  if (!/\.(db|log)$|sessions\.json$/.test(file)) return [];
  return profiles.filter(({ home }) => [dirname(file), dirname(dirname(file))].includes(home.dir));
}
