import { type RawBuilder, SqliteAdapter, sql } from "kysely";
import type { Db } from "./store.ts";

// The few expressions that SQLite and PostgreSQL spell differently.

export const isSqlite = (db: Db): boolean => db.getExecutor().adapter instanceof SqliteAdapter;

/** None of the values may be null. */
export function greatest(db: Db, values: readonly unknown[]): RawBuilder<number> {
  return sql`${sql.raw(isSqlite(db) ? "max" : "greatest")}(${sql.join(values)})`;
}

/** What is at `path` in a column of JSON text, or null. */
export function jsonAt(db: Db, column: string, path: readonly string[]): RawBuilder<unknown> {
  const text = sql.ref(column);
  if (isSqlite(db)) return sql`${text} ->> ${sql.lit(`$.${path.join(".")}`)}`;
  // PostgreSQL refuses JSON that spells a NUL or half a character, wherever in the text that is.
  return sql`regexp_replace(${text}, '\\\\u(0000|d[89a-f])', '\\\\u0020', 'g')::json #>> ${sql.lit(`{${path.join(",")}}`)}`;
}

/** `jsonAt` for a whole number, in a column of which few rows have one. */
export function numberAt(db: Db, column: string, path: readonly string[]): RawBuilder<number | null> {
  const [text, found] = [sql.ref(column), jsonAt(db, column, path)];
  if (isSqlite(db)) return sql`case when json_valid(${text}) then ${found} end`;
  return sql`case when strpos(${text}, ${sql.lit(`"${path[0]}":`)}) > 0 then (${found})::bigint end`;
}

/** What the ledger takes on disk, with its indexes. */
export async function ledgerBytes(db: Db): Promise<number> {
  const size = isSqlite(db)
    ? sql<{ bytes: number }>`select page_count * page_size as bytes from pragma_page_count, pragma_page_size`
    : sql<{ bytes: number }>`select sum(pg_total_relation_size(oid)) as bytes from pg_class
        where relkind = 'r' and relnamespace = current_schema()::regnamespace`;
  return (await size.execute(db)).rows[0]?.bytes ?? 0;
}
