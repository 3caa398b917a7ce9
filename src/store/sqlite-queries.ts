import { existsSync } from "node:fs";
import {
  type CompiledQuery,
  type DatabaseConnection,
  DummyDriver,
  Kysely,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import type { StorageError } from "../base/errors.ts";
import { type Connection, connectReadOnly, isStorageFault, type Statement } from "../base/sqlite.ts";
import { storageError } from "./sqlite-condition.ts";
import type { Db } from "./store.ts";

const MAX_CACHED_STATEMENTS = 500;

export async function readSqliteLedger<T>(path: string, read: (db: Db) => Promise<T>): Promise<T | undefined> {
  if (!existsSync(path)) return undefined;
  const connection = connectReadOnly(path);
  try {
    return await read(queriesOn(connection, path));
  } finally {
    connection.close();
  }
}

/** Kysely over one connection. Transactions are the store's business, so the driver has none. */
export function queriesOn(connection: Connection, path: string, onFault?: (error: StorageError) => void): Db {
  const statements = new Map<string, Statement>();
  const prepared = (sql: string): Statement => {
    if (statements.size >= MAX_CACHED_STATEMENTS) statements.clear();
    const statement = statements.get(sql) ?? connection.prepare(sql);
    statements.set(sql, statement);
    return statement;
  };
  const session: DatabaseConnection = {
    async executeQuery<R>({ sql, parameters }: CompiledQuery): Promise<QueryResult<R>> {
      try {
        return { rows: prepared(sql).all(...parameters) as R[] };
      } catch (error) {
        if (!isStorageFault(error)) throw error;
        const fault = storageError(path, error);
        onFault?.(fault);
        throw fault;
      }
    },
    streamQuery() {
      throw new Error("The SQLite store does not stream. Page the query.");
    },
  };
  class Driver extends DummyDriver {
    override async acquireConnection(): Promise<DatabaseConnection> {
      return session;
    }
  }
  return new Kysely({
    dialect: {
      createAdapter: () => new SqliteAdapter(),
      createDriver: () => new Driver(),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new SqliteQueryCompiler(),
    },
  });
}
