import {
  type CompiledQuery,
  DummyDriver,
  Kysely,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryResult,
} from "kysely";
import { createPool, isServerFault, type Pool, postgresError, type Query, type Result } from "../../base/postgres.ts";
import type { Db } from "../store.ts";

const MAX_PREPARED = 500;
const READERS = 4;

export type Run = (query: Query) => Promise<Result>;

const statementNames = new Map<string, string>();

/** Planning costs more than running most of the ledger's statements. */
function nameFor(sql: string): string | undefined {
  if (!statementNames.has(sql) && statementNames.size < MAX_PREPARED)
    statementNames.set(sql, `kerux_${statementNames.size}`);
  return statementNames.get(sql);
}

/** PostgreSQL refuses a NUL in text. What must keep one is stored as JSON or as bytes. */
const storable = (value: unknown): unknown => (typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value);

/** Makes the server's own faults `StorageError`s. */
export function classing(url: string, run: Run): Run {
  return (query) =>
    run(query).catch((error: unknown) => {
      throw isServerFault(error) ? postgresError(url, error) : error;
    });
}

/** Kysely over `run`. Transactions are the store's business, so the driver has none. */
export function queriesThrough(run: Run, { prepares }: { prepares: boolean }): Db {
  const session = {
    async executeQuery<R>({ sql, parameters }: CompiledQuery): Promise<QueryResult<R>> {
      const name = prepares ? nameFor(sql) : undefined;
      return { rows: (await run({ text: sql, values: parameters.map(storable), ...(name && { name }) })).rows };
    },
    streamQuery(): never {
      throw new Error("The PostgreSQL store does not stream. Page the query.");
    },
  };
  return new Kysely({
    dialect: {
      createAdapter: () => new PostgresAdapter(),
      createDriver: () => Object.assign(new DummyDriver(), { acquireConnection: async () => session }),
      createIntrospector: (db) => new PostgresIntrospector(db),
      createQueryCompiler: () => new PostgresQueryCompiler(),
    },
  });
}

/** Connections that can only read. They connect on first use. */
export function openReaders(url: string): { db: Db; pool: Pool } {
  const pool = createPool(url, { name: "read", settings: { default_transaction_read_only: "on" } }, READERS);
  const run = classing(url, (query) => pool.query(query));
  return { db: queriesThrough(run, { prepares: false }), pool };
}
