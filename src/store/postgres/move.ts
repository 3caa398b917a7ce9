import { createHash } from "node:crypto";
import { sql } from "kysely";
import { messageOf, UserError } from "../../base/errors.ts";
import { indexable } from "../../base/indexable.ts";
import type { Mark } from "../../base/ledger-mark.ts";
import { describeDatabase } from "../../base/network.ts";
import { type Client, connectPostgres, hangUp, lockNumber, postgresError, SCHEMA } from "../../base/postgres.ts";
import { type Connection, quoteName, type Statement } from "../../base/sqlite.ts";
import { SECOND } from "../../base/time.ts";
import { readCursor, saveCursor } from "../cursors.ts";
import { identify } from "../identity.ts";
import { column, columnsOf, dataTables, schemaOf } from "../inspect.ts";
import type { Db } from "../store.ts";
import { SharedFiles } from "./files.ts";
import { classing, queriesThrough } from "./queries.ts";
import { openPostgresStore } from "./store.ts";

const ROWS_PER_INSERT = 1000;
const BYTES_PER_INSERT = 2_000_000;
const CURSOR = "migrated";
/** An earlier Kerux let outside text of any length into these. */
const SHORTENED = /^(turn_keys\.key|\w+\.conversation|outbox\.lane)$/;
/** The writer's connection has limits that are meant for short writes. This one has none, but for getting the lock. */
const PURPOSE = {
  name: "store migrate",
  limitMs: 0,
  settings: { lock_timeout: 30 * SECOND, statement_timeout: 0, synchronous_commit: "on" },
};

/** The driver's iterator does not keep its statement from being collected. */
const beingRead = new Set<Statement>();

export interface Move {
  /** A ledger of the latest format, which nothing else changes. */
  source: Connection;
  url: string;
  /** Of an earlier move. Copying again into a database that has lost it would repeat finished work. */
  mark: Mark | undefined;
  /** Saves the files that go with the ledger, and returns how many. */
  carryFiles(tx: Db, files: SharedFiles): Promise<number>;
  /** May still call it all off, by throwing. */
  beforeCommit(): void;
  onProgress(table: string, done: number, total: number): void;
}

/** What the cursor "migrated" holds. */
export interface Moved {
  /** By table, as counted in both databases. */
  rows: Record<string, number>;
  files: number;
  /** Tables that are not Kerux's. */
  left_out: string[];
  /** Of all rows, so that a move which was cut off after its commit is known again. */
  digest: string;
}

/** Copies a ledger into an empty database, in one transaction. `wasDone` when an earlier try had got that far. */
export async function moveLedger(move: Move): Promise<Moved & { wasDone: boolean; id: string }> {
  const store = await openPostgresStore(move.url, move.mark);
  let client: Client | undefined;
  try {
    // Its next query fails too, and that is reported.
    client = await connectPostgres(move.url, PURPOSE, () => undefined).catch((cause: unknown) => {
      throw postgresError(move.url, cause);
    });
    const { wasDone, ...moved } = await copyOnce(move, client);
    // Triggers have noted all that is due, and any ordinary write turns that into jobs.
    const id = await store.write((tx) => saveCursor(tx, "", CURSOR, moved).then(() => identify(tx)));
    return { ...moved, wasDone, id };
  } finally {
    if (client) hangUp(client);
    await store.close();
  }
}

async function copyOnce(move: Move, client: Client): Promise<Moved & { wasDone: boolean }> {
  const tx = queriesThrough(
    classing(move.url, (query) => client.query(query)),
    { prepares: false },
  );
  await sql`begin`.execute(tx);
  await sql.raw(`select pg_advisory_xact_lock(${lockNumber("'write'")})`).execute(tx);
  const known = await sql<{
    name: string;
  }>`select tablename as name from pg_tables where schemaname = ${SCHEMA}`.execute(tx);
  const all = dataTables(schemaOf(move.source)).map(({ name }) => name);
  const tables = all.filter((table) => known.rows.some(({ name }) => name === table));

  const earlier = (await readCursor<Moved>(tx, "", CURSOR))?.value;
  const digest = digestOf(move.source, tables);
  const wasDone = earlier?.digest === digest;
  const moved = wasDone ? earlier : { ...(await copyAll(move, tx, tables)), digest, left_out: [] };
  moved.left_out = all.filter((table) => !tables.includes(table));
  await saveCursor(tx, "", CURSOR, moved);
  move.beforeCommit();
  await sql`commit`.execute(tx);
  return { ...moved, wasDone };
}

async function copyAll(move: Move, tx: Db, tables: string[]): Promise<Pick<Moved, "rows" | "files">> {
  for (const table of tables) {
    if ((await sql`select from ${sql.table(table)} limit 1`.execute(tx)).rows.length === 0) continue;
    throw new UserError(
      `${describeDatabase(move.url)} already holds a ledger, with rows in ${table}, and two cannot be merged. Give an empty database. Nothing was changed.`,
    );
  }
  const rows: Moved["rows"] = {};
  for (const table of tables) rows[table] = await copyTable(move, tx, table);
  const identities = sql<{ table_name: string; column_name: string }>`
    select table_name, column_name from information_schema.columns where table_schema = ${SCHEMA} and is_identity = 'YES'`;
  for (const { table_name: table, column_name: id } of (await identities.execute(tx)).rows) {
    await sql`select setval(pg_get_serial_sequence(${table}, ${id}), max(${sql.ref(id)})) from ${sql.table(table)}`.execute(
      tx,
    );
  }
  const files = await move.carryFiles(tx, new SharedFiles({ read: tx, write: (work) => work(tx) }));
  // Or the nodes would plan their first queries for empty tables.
  await sql`analyze ${sql.join(tables.map(sql.table))}`.execute(tx);
  return { rows, files };
}

/** Returns the number of rows, once both sides agree on it. */
async function copyTable({ source, onProgress }: Move, tx: Db, table: string): Promise<number> {
  const [total = 0] = column<number>(source, `SELECT count(*) FROM ${quoteName(table)}`);
  const columns = columnsOf(source, table);
  const isShortened = columns.map((name) => SHORTENED.test(`${table}.${name}`));
  const fit = (value: unknown, at: number): unknown =>
    isShortened[at] && typeof value === "string" ? indexable(value) : value;
  let done = 0;
  for (const batch of batchesOf(source, table)) {
    const values = batch.map((row) => sql`(${sql.join(row.map(fit))})`);
    const insert = sql`insert into ${sql.table(table)} (${sql.join(columns.map(sql.ref))}) values ${sql.join(values)}`;
    await insert.execute(tx).catch((cause: unknown) => {
      throw new UserError(`The table ${table} was not copied, and so nothing was. ${messageOf(cause)}`, { cause });
    });
    done += batch.length;
    onProgress(table, done, total);
  }
  const counted = await sql<{ count: number }>`select count(*) from ${sql.table(table)}`.execute(tx);
  const count = counted.rows[0]?.count;
  if (count === total) return total;
  throw new UserError(`The table ${table} has ${total} rows, and its copy had ${count}. So nothing was copied.`);
}

function* batchesOf(source: Connection, table: string): Generator<unknown[][]> {
  let [batch, bytes]: [unknown[][], number] = [[], 0];
  for (const row of rowsOf(source, table)) {
    batch.push(row);
    for (const value of row) bytes += typeof value === "string" || value instanceof Uint8Array ? value.length : 8;
    if (batch.length < ROWS_PER_INSERT && bytes < BYTES_PER_INSERT) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

function* rowsOf(source: Connection, table: string): Generator<unknown[]> {
  const select = source.prepare(`SELECT * FROM ${quoteName(table)}`);
  beingRead.add(select);
  try {
    for (const row of select.iterate()) yield Object.values(row);
  } finally {
    beingRead.delete(select);
  }
}

function digestOf(source: Connection, tables: readonly string[]): string {
  const hash = createHash("sha256");
  for (const table of tables) {
    for (const row of rowsOf(source, table))
      for (const value of row) hash.update(value instanceof Uint8Array ? value : String(value)).update("\0");
  }
  return hash.digest("hex");
}
