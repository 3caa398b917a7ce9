import { existsSync } from "node:fs";
import type { Mark } from "../base/ledger-mark.ts";
import { openSqliteStore } from "./sqlite.ts";
import { readSqliteLedger } from "./sqlite-queries.ts";
import type { Db, Store } from "./store.ts";

/** Where a root home keeps its ledger: in PostgreSQL when there is a `url`, else in the file. */
export interface LedgerPlace {
  path: string;
  url?: string | undefined;
  /** Any other ledger at `url` is refused. */
  mark?: Mark | undefined;
}

export async function openStore({ path, url, mark }: LedgerPlace): Promise<Store> {
  return url ? (await import("./postgres/store.ts")).openPostgresStore(url, mark) : openSqliteStore(path);
}

/** False where no gateway has run yet, and looking should create no file. */
export function hasLedger({ path, url }: LedgerPlace): boolean {
  return !!url || existsSync(path);
}

/** Reads a ledger without creating, migrating or checkpointing it. Undefined when there is none. */
export async function readLedger<T>(
  { path, url, mark }: LedgerPlace,
  read: (db: Db) => Promise<T>,
): Promise<T | undefined> {
  return url ? (await import("./postgres/look.ts")).readPostgresLedger(url, mark, read) : readSqliteLedger(path, read);
}
