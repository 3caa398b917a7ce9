import { openSqliteStore } from "./sqlite.ts";
import type { Store } from "./store.ts";

/** Where a root home keeps its ledger. */
export interface LedgerPlace {
  path: string;
}

export function openStore({ path }: LedgerPlace): Promise<Store> {
  return openSqliteStore(path);
}
