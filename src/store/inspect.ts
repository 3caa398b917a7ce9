import { type Connection, quoteName } from "../base/sqlite.ts";

// Features of any SQLite database are detected, never assumed from a version number.

export interface SchemaObject {
  type: string;
  name: string;
  table: string;
  /** Empty for an index that SQLite made itself. */
  sql: string;
}

export function rows<T = Record<string, unknown>>(
  db: Connection,
  sql: string,
  ...parameters: (string | number)[]
): T[] {
  return db.prepare(sql).all(...parameters) as T[];
}

/** The first column of every row. */
export function column<T = unknown>(db: Connection, sql: string, ...parameters: (string | number)[]): T[] {
  return rows(db, sql, ...parameters).map((row) => Object.values(row)[0] as T);
}

/** In order of creation. Of two objects with one name, the earlier is the real one. */
export function schemaOf(db: Connection, database = "main", limit = -1): SchemaObject[] {
  const all = rows<SchemaObject>(
    db,
    `SELECT type, name, tbl_name AS "table", coalesce(sql, '') AS sql FROM ${database}.sqlite_master ORDER BY rowid LIMIT ?`,
    limit,
  );
  return all.filter((object) => all.find(({ type, name }) => type === object.type && name === object.name) === object);
}

/** Without generated and hidden ones. Empty when there is no such table. */
export function columnsOf(db: Connection, table: string, database = "main"): string[] {
  return rows<{ name: string }>(db, `PRAGMA ${database}.table_info(${quoteName(table)})`).map(({ name }) => name);
}

export function isVirtual({ sql }: SchemaObject): boolean {
  return /^CREATE VIRTUAL TABLE/i.test(sql);
}

/** The tables that hold data of their own: no search index, none of its shadow tables and none of SQLite's. */
export function dataTables(schema: readonly SchemaObject[]): SchemaObject[] {
  const indexes = schema.filter(isVirtual).map(({ name }) => name);
  const isShadow = (name: string): boolean => indexes.includes(name.replace(/_(data|idx|content|docsize|config)$/, ""));
  return schema.filter(({ type, name }) => type === "table" && !name.startsWith("sqlite_") && !isShadow(name));
}
