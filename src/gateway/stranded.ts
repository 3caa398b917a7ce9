import { existsSync } from "node:fs";
import { StorageError, UserError } from "../base/errors.ts";
import { isDamage } from "../base/sqlite.ts";
import { plural } from "../base/text.ts";
import { clusterMarkOf } from "../home/ledger-place.ts";
import type { Home } from "../home/paths.ts";
import { STILL_OPEN } from "../ledger/order.ts";
import { readLedger } from "../store/open.ts";

/**
 * Before a home's first node starts. Later, the database is no longer empty, and nothing can be moved into it.
 * @throws UserError if kerux.db has accepted messages that no node would see.
 */
export async function requireNoneStranded({ root, database }: Home): Promise<void> {
  if (existsSync(clusterMarkOf(root))) return;
  const count = await countUnfinished(database);
  if (count === 0) return;
  throw new UserError(
    `The ledger is set to be in PostgreSQL, but ${database} still has ${plural(count, "unfinished message")}. Bring them along with \`kerux store migrate\`. To give them up, move that file out of the home.`,
  );
}

async function countUnfinished(path: string): Promise<number> {
  try {
    const found = await readLedger({ path }, (db) =>
      db.selectFrom("turns").select(db.fn.countAll<number>().as("count")).where(STILL_OPEN).executeTakeFirst(),
    );
    return found?.count ?? 0;
  } catch (error) {
    // A damaged file could not be moved either. The doctor says that it is left out.
    if (isDamage(error instanceof StorageError ? error.cause : error)) return 0;
    throw error;
  }
}
