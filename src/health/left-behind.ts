import { StorageError, UserError } from "../base/errors.ts";
import type { Problem } from "../base/findings.ts";
import { isDamage } from "../base/sqlite.ts";
import { plural } from "../base/text.ts";
import { soleGateway } from "../home/owner.ts";
import { type Home, homeOf, listProfiles } from "../home/paths.ts";
import { STILL_OPEN } from "../ledger/order.ts";
import { type LedgerPlace, openStore, readLedger } from "../store/open.ts";
import type { Store } from "../store/store.ts";

// Setting database.url must not leave accepted messages in kerux.db, where no node would see them.

/** Undefined on SQLite, and once the home has moved. */
export async function workLeftBehind({ path, url, mark }: LedgerPlace): Promise<Problem | undefined> {
  const count = url && !mark ? await countUnfinished(path) : 0;
  if (count === 0) return undefined;
  const evidence = `The ledger is set to be in PostgreSQL, but ${path} still has ${plural(count, "unfinished message")}.`;
  return { finding: "cluster.not_migrated", subject: "kerux.db", evidence };
}

/**
 * For whatever adds to the ledger: nothing can be moved into a database that is no longer empty.
 * @throws UserError
 */
export async function openForWork(place: LedgerPlace): Promise<Store> {
  await requireNothingLeft(place);
  return openStore(place);
}

/** The same, for one who has the ledger open already. @throws UserError */
export async function requireNothingLeft(place: LedgerPlace): Promise<void> {
  const left = await workLeftBehind(place);
  if (!left) return;
  throw new UserError(
    `${left.evidence} Bring them along with \`kerux store migrate\`. To give them up, move that file out of the home.`,
  );
}

/** Before a node starts: a gateway on kerux.db, of any profile, may accept more at any moment. @throws UserError */
export function requireNoSoleGateway({ root }: Home): void {
  for (const profile of listProfiles(root)) {
    const sole = soleGateway(homeOf(root, profile));
    if (!sole) continue;
    throw new UserError(
      `A Kerux gateway (pid ${sole.pid}) is still serving profile "${profile}" from kerux.db. Stop it first.`,
    );
  }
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
