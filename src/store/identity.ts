import { randomUUID } from "node:crypto";
import { StorageError } from "../base/errors.ts";
import type { Mark } from "../base/ledger-mark.ts";
import { readCursor, saveCursor } from "./cursors.ts";
import type { Db } from "./store.ts";

// A ledger is known by an id, since nodes may reach it by different addresses and pg_dump may move it.

const CURSOR = "id";

/** The ledger's id. It is given one if it has none. */
export async function identify(tx: Db): Promise<string> {
  const known = await readCursor<string>(tx, "", CURSOR);
  const id = known?.value ?? randomUUID();
  if (!known) await saveCursor(tx, "", CURSOR, id);
  return id;
}

/**
 * @param db undefined where there is no ledger.
 * @throws StorageError, so that a mistyped address cannot pass for a ledger with nothing to do.
 */
export async function requireMarked(db: Db | undefined, address: string, mark: Mark | undefined): Promise<void> {
  if (!mark?.id || (db && (await readCursor(db, "", CURSOR))?.value === mark.id)) return;
  throw new StorageError(
    `${address} does not hold this home's ledger, which was last in ${mark.address}. Correct the address, or restore the ledger there. To go on without its messages and sessions, delete ${mark.file}. Whatever kerux.db has unfinished may have been answered since.`,
  );
}
