import { existsSync } from "node:fs";
import { sql } from "kysely";
import { ledgerOf, URL_VARIABLE } from "../../home/ledger-place.ts";
import type { Home } from "../../home/paths.ts";
import { readLedger } from "../../store/open.ts";
import { SearchProcess, type Worker } from "./client.ts";
import { SEARCH_SCHEMA } from "./postgres/schema.ts";
import { indexPath } from "./sqlite/path.ts";
import type { OnProgress, SearchIndex } from "./types.ts";

/** What the PostgreSQL driver takes from its environment. */
const DRIVER_VARIABLE = /^(PG[A-Z_]+|HOME|USER|NODE_EXTRA_CA_CERTS)$/;

const indexes = new Map<string, SearchIndex>();

/** The index of the home's ledger. It costs nothing until it is used. */
export function searchIndexOf(home: Home): SearchIndex {
  const { path, url } = ledgerOf(home);
  const index = indexes.get(url ?? path) ?? new SearchProcess(url ? onPostgres(path, url) : onSqlite(path));
  indexes.set(url ?? path, index);
  return index;
}

/** Takes deleted sessions out of the index now, and not with the next search. */
export async function purgeSearch(home: Home, onProgress?: OnProgress): Promise<void> {
  const index = searchIndexOf(home);
  if (await index.exists()) await index.catchUp(onProgress);
}

function onSqlite(path: string): Worker {
  return { file: "sqlite-search.worker.js", args: [path], env: {}, hasIndex: async () => existsSync(indexPath(path)) };
}

function onPostgres(path: string, url: string): Worker {
  const forDriver = Object.entries(process.env).filter(([name]) => DRIVER_VARIABLE.test(name));
  const look = sql`select from pg_tables where schemaname = ${SEARCH_SCHEMA}`;
  return {
    file: "postgres-search.worker.js",
    // Every user of the machine can read a process's arguments.
    args: [],
    env: { ...Object.fromEntries(forDriver), [URL_VARIABLE]: url },
    hasIndex: async () => !!(await readLedger({ path, url }, (db) => look.execute(db)))?.rows.length,
  };
}
