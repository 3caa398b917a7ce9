import { realpathSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { UserError } from "../../base/errors.ts";
import { type Lock, tryLock } from "../../base/lock.ts";
import { connectReadOnly, finishClosing, withDatabase } from "../../base/sqlite.ts";
import { plural } from "../../base/text.ts";
import { type CachedFile, listCache } from "../../channels/chat/file-cache.ts";
import { readMark } from "../../home/ledger-place.ts";
import { type Home, homeOf, listProfiles } from "../../home/paths.ts";
import { STILL_OPEN } from "../../ledger/order.ts";
import { databaseBytes, requireRoom, withScratch } from "../../store/backup/scratch.ts";
import { copyChecked } from "../../store/backup/snapshot.ts";
import { refuseHalfRestored } from "../../store/backup/unfinished.ts";
import { column } from "../../store/inspect.ts";
import type { SharedFiles } from "../../store/postgres/files.ts";
import { moveLedger } from "../../store/postgres/move.ts";
import { migrate } from "../../store/sqlite-migrations.ts";
import type { Db } from "../../store/store.ts";
import { Progress } from "../progress.ts";
import { refuseInUse } from "./restore-guard.ts";

/**
 * Works from a checked copy, which is brought to the latest format, so that the original is only ever read.
 * @param conclude runs after the commit, while no gateway can start.
 */
export async function moveHome(home: Home, url: string, conclude: (id: string) => void): ReturnType<typeof moveLedger> {
  const { root, database } = home;
  refuseHalfRestored(root);
  refuseInUse(root, "snapshot");
  const homes = listProfiles(root).map((profile) => homeOf(root, profile));
  const locks = homes.map(keepGatewayOut);
  const progress = new Progress();
  try {
    return await withScratch(root, async (scratch) => {
      requireRoom(root, databaseBytes(realpathSync(database)), "a working copy of kerux.db");
      const requireUnchanged = watch(database);
      const copy = join(scratch, "kerux.db");
      await copyChecked(database, copy, "so nothing was moved");
      withDatabase(copy, "write", (db) => migrate(db, database));
      const moved = await moveLedger({
        ...{ source: connectReadOnly(copy), url, mark: readMark(root), beforeCommit: requireUnchanged },
        carryFiles: (tx, files) => carryFiles(tx, files, homes),
        onProgress: (table, done, total) =>
          progress.show(() => `${table}, ${done.toLocaleString("en-US")} of ${plural(total, "row")}`),
      });
      conclude(moved.id);
      return moved;
    });
  } finally {
    progress.clear();
    for (const lock of locks) lock.release();
    await finishClosing();
  }
}

function keepGatewayOut({ lock: path, profile }: Home): Lock {
  const lock = tryLock(path);
  if (lock) return lock;
  throw new UserError(`A gateway of profile ${profile} has just started. Stop it first. Nothing was changed.`);
}

/** A chat or a command needs no profile's lock to write. */
function watch(database: string): () => void {
  const original = connectReadOnly(database);
  const version = (): unknown => column(original, "PRAGMA data_version")[0];
  const before = version();
  return () => {
    if (version() !== before)
      throw new UserError(`Another process wrote to ${database} meanwhile, so nothing was moved. Run this again.`);
  };
}

async function carryFiles(tx: Db, files: SharedFiles, homes: readonly Home[]): Promise<number> {
  let carried = 0;
  for (const home of homes) {
    for (const file of await listCache(home)) {
      const need = await needFor(tx, home.profile, file);
      if (!need) continue;
      await files.save({ ...file, profile: home.profile }, await readFile(file.path), need.conversation, file.savedAt);
      carried++;
    }
  }
  return carried;
}

/** Undefined unless a part has yet to send the file, or the conversation that it came in has an unfinished turn. */
async function needFor(
  tx: Db,
  profile: string,
  { name, turnId }: CachedFile,
): Promise<{ conversation?: string } | undefined> {
  if (turnId === undefined) {
    const unsent = tx.selectFrom("outbox").select("id").where("state", "in", ["owed", "parked"]);
    return (await unsent.where("body", "like", `%/${name}"%`).limit(1).executeTakeFirst()) && {};
  }
  return tx
    .selectFrom("turns")
    .select("conversation")
    .where("conversation", "in", tx.selectFrom("turns").select("conversation").where("id", "=", turnId))
    .where("profile", "=", profile)
    .where(STILL_OPEN)
    .limit(1)
    .executeTakeFirst();
}
