import { copyFileSync, existsSync, realpathSync, rmSync } from "node:fs";
import { UserError } from "../../base/errors.ts";
import { type Connection, withDatabase } from "../../base/sqlite.ts";
import { plural } from "../../base/text.ts";
import { examineDatabase, fileSize, type Health, LARGE_DATABASE } from "../evidence/damage.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import type { Repair } from "../types.ts";
import { whatToStop } from "./in-use.ts";
import { salvage, type TableResult } from "./salvage.ts";
import { replaceWith } from "./swap.ts";

/** A change in one transaction, which a running Hermes can sit out if it is short. `change` throws to undo it. */
export function sqlRepair(
  file: string,
  user: ProfileEvidence,
  summary: string,
  change: (db: Connection) => void,
): Repair {
  return {
    summary,
    files: [file],
    // Hermes drops a write that has waited some 16 s for the lock.
    obstacle: async () => (fileSize(file) > LARGE_DATABASE ? whatToStop(file, [user]) : undefined),
    async apply() {
      const isInUse = !!(await whatToStop(file, [user]));
      withDatabase(file, "write", (db) => {
        db.exec("PRAGMA synchronous = FULL; BEGIN IMMEDIATE");
        change(db);
        db.exec("COMMIT");
        if (!isInUse) db.exec("VACUUM");
      });
      return isInUse ? "The file is in use, so it was not vacuumed." : undefined;
    },
  };
}

/** Undefined when nothing of the file can be read. `users` are the profiles whose Hermes gateway may open it. */
export function damageRepair(file: string, { loss }: Health, users: readonly ProfileEvidence[]): Repair | undefined {
  if (loss === "header") return undefined;
  const obstacle = (): Promise<string | undefined> => whatToStop(file, users);
  if (loss === "none")
    return {
      summary: `Rebuild ${file} from its rows`,
      files: [file],
      obstacle,
      apply: () => rebuild(realpathSync(file)),
    };
  return {
    summary: `Save the readable rows of ${file} into a new file beside it`,
    kind: "salvage",
    files: [file],
    obstacle,
    apply: () => saveBeside(file),
  };
}

const isLossy = ({ lost }: TableResult): boolean => lost !== 0;

async function rebuild(file: string): Promise<string> {
  let results: TableResult[] = [];
  await replaceWith(file, async (temporary) => {
    results = salvage(file, temporary);
    // Losing rows is the operator's decision, never the doctor's.
    if (results.some(isLossy)) throw new UserError(await saveBeside(file));
    const [fault] = examineDatabase(temporary, true).faults;
    if (fault) throw new UserError(`The rebuilt file is not sound either: ${fault}`);
    emptyWal(file);
  });
  return `All ${plural(
    results.reduce((sum, { saved }) => sum + saved, 0),
    "row",
  )} were kept.`;
}

async function saveBeside(file: string): Promise<string> {
  const target = `${file}.salvaged`;
  let results: TableResult[] = [];
  const write = (temporary: string): void => {
    results = salvage(file, temporary);
  };
  await replaceWith(target, write, file);
  const losses = results
    .filter(isLossy)
    .map(({ table, saved, lost }) => `${table}: ${saved} saved, ${lost ?? "an unknown number"} lost`);
  return (
    `The readable rows are in ${target} (${losses.join("; ") || "none is known to be lost"}). The original is unchanged. ` +
    `If you have no better backup, stop the gateway, move ${file} away with its -wal and -shm, and give the new file its name.`
  );
}

/** The old file's write-ahead log would be replayed into the new file and ruin it, so SQLite must finish it first. */
function emptyWal(file: string): void {
  if (fileSize(`${file}-wal`) > 0)
    withDatabase(file, "salvage", (db) => db.exec("PRAGMA writable_schema = ON; PRAGMA wal_checkpoint(TRUNCATE)"));
  if (fileSize(`${file}-wal`) > 0)
    throw new UserError(`${file}-wal could not be checkpointed. Stop whatever has the database open.`);
}

/** Puts a copy in a database's place. Nobody may have it open, and its present state must have been kept. */
export async function restoreDatabase(copy: string, file: string): Promise<void> {
  await replaceWith(file, (temporary) => {
    copyFileSync(copy, temporary);
    for (const suffix of ["-wal", "-shm"]) rmSync(file + suffix, { force: true });
  });
  if (existsSync(`${copy}-wal`))
    await replaceWith(`${file}-wal`, (temporary) => copyFileSync(`${copy}-wal`, temporary), file);
}
