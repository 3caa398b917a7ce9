import { readdirSync, readFileSync } from "node:fs";
import { sql } from "kysely";
import { readLedger } from "../../src/store/open.ts";
import { query } from "./postgres.js";

// Looks into a home's ledger, on whichever store it is.

export const placeOf = (home) => ({ path: home.path("kerux.db"), url: home.env.KERUX_DATABASE_URL });

export const ledgerRows = async (home, text) =>
  (await readLedger(placeOf(home), (db) => sql.raw(text).execute(db))).rows;

/**
 * Which of "ledger" and "index" hold the text: on SQLite even in a free page, and on PostgreSQL in any row.
 * No process may have SQLite's files open.
 */
export async function storesHolding(home, text) {
  const { url } = placeOf(home);
  const holders = url
    ? await tablesHolding(url, text)
    : readdirSync(home.dir).filter((name) => /^kerux.*\.db/.test(name) && readFileSync(home.path(name)).includes(text));
  return [...new Set(holders.map((name) => (/^kerux.search/.test(name) ? "index" : "ledger")))].sort();
}

async function tablesHolding(url, text) {
  const list = "select schemaname || '.' || tablename as name from pg_tables where schemaname like 'kerux%'";
  // A row shows its bytes in hexadecimal.
  const looks = (await query(url, list)).map(
    ({ name }) => `select '${name}' as name from ${name} as t where strpos(t::text, $1) + strpos(t::text, $2) > 0`,
  );
  return (await query(url, looks.join(" union "), [text, Buffer.from(text).toString("hex")])).map(({ name }) => name);
}
