import pg from "pg";
import { hasCode, messageOf, StorageError } from "./errors.ts";
import { describeDatabase } from "./network.ts";
import { SECOND } from "./time.ts";

// The one file that imports the driver. Nothing that an SQLite user runs may import it, but by `import()`.

export type Client = pg.Client;
export type Pool = pg.Pool;
export type Result = pg.QueryResult;
export type Query = pg.QueryConfig;

/** Holds the ledger. */
export const SCHEMA = "kerux";
/** How long the server lets a silent node keep its locks. pg-boss allows no shorter time for a job. */
export const LEASE = 10 * SECOND;

const CONNECT_LIMIT = 3 * SECOND;
const QUERY_LIMIT = 30 * SECOND;

const { INT8, NUMERIC } = pg.types.builtins;
/** Times, ids and sums all stay below 2^53. */
const types = new pg.TypeOverrides();
for (const type of [INT8, NUMERIC]) types.setTypeParser(type, Number);

export interface Purpose {
  /** Shown in pg_stat_activity. */
  name: string;
  /** The server's settings for the connection. */
  settings?: Record<string, string | number>;
  /** After this long with no answer, the connection is given up. 0 means never. */
  limitMs?: number;
}

function configFor(url: string, { name, settings, limitMs = QUERY_LIMIT }: Purpose): pg.ClientConfig {
  const all = { search_path: `${SCHEMA},public`, jit: "off", tcp_user_timeout: LEASE, ...settings };
  // The driver would let the address's own options replace ours.
  const address = new URL(url);
  const given = address.searchParams.getAll("options");
  address.searchParams.delete("options");
  return {
    ...{ connectionString: address.href, types, keepAlive: true, fallback_application_name: `kerux ${name}` },
    ...{ connectionTimeoutMillis: CONNECT_LIMIT, query_timeout: limitMs },
    options: [...given, ...Object.entries(all).map(([key, value]) => `-c ${key}=${value}`)].join(" "),
  };
}

/** @param onLost is told when the connection ends, whether or not a query is under way. */
export async function connectPostgres(url: string, purpose: Purpose, onLost: (error: Error) => void): Promise<Client> {
  const client = new pg.Client(configFor(url, purpose));
  client.on("error", onLost);
  await client.connect();
  return client;
}

/** Ends a connection without waiting for a server that may never answer. */
export function hangUp(client: Client): void {
  client.connection.stream.destroy();
}

export function createPool(url: string, purpose: Purpose, max: number): Pool {
  // An idle connection that breaks has left the pool by then, and the next query reports a server that is away.
  return new pg.Pool({ ...configFor(url, purpose), max }).on("error", () => undefined);
}

/** Classes of SQLSTATE: connection, transaction state, authorisation, no database, resources, shutdown, system. */
const SERVER_FAULT = /^(08|25P0[34]|25006|28|3D|3F|40|42501|42P01|53|55P03|57|58|XX)/;

/** The server is away or cannot serve us, as opposed to refusing one statement. */
export function isServerFault(error: unknown): boolean {
  return error instanceof pg.DatabaseError ? SERVER_FAULT.test(error.code ?? "") : !(error instanceof TypeError);
}

function adviceOn(cause: unknown): string {
  if (hasCode(cause, "28P01", "28000")) return "Check the user and password in database.url.";
  if (hasCode(cause, "3D000")) return "Create that database, or correct its name in database.url.";
  if (hasCode(cause, "42501")) return "The user needs the CREATE privilege on the database, and Kerux's schemas.";
  if (hasCode(cause, "53300")) return "Raise the server's max_connections; docs/cluster.md says how many a node needs.";
  if (hasCode(cause, "53100")) return "Its disk is full. Free some space.";
  if (hasCode(cause, "25006")) return "It is a standby. Point database.url at the primary.";
  if (hasCode(cause, "55P03")) return "Another process holds its write lock.";
  if (hasCode(cause, "42704")) return "Kerux needs PostgreSQL 14 or later, with no connection pooler in between.";
  return "Check that the server runs and can be reached.";
}

export function postgresError(url: string, cause: unknown): StorageError {
  if (cause instanceof StorageError) return cause;
  const why = messageOf(cause).replace(/\.$/, "");
  return new StorageError(`The ledger in ${describeDatabase(url)} is unusable: ${why}. ${adviceOn(cause)}`, { cause });
}

/** SQL for the number of the advisory lock whose name the SQL expression `name` gives. */
export function lockNumber(name: string): string {
  return `hashtextextended('kerux:' || ${name}, 0)`;
}

/** Runs `work` on a connection of its own, under an advisory lock that ends with that connection. */
export async function whileLocked<T>(
  url: string,
  lock: { name: string; patienceMs: number; idleLimitMs: number },
  work: (client: Client) => T | Promise<T>,
): Promise<T> {
  const settings = { lock_timeout: lock.patienceMs, idle_session_timeout: lock.idleLimitMs };
  let client: Client | undefined;
  try {
    try {
      // Its next query fails too, and that is reported.
      client = await connectPostgres(url, { name: lock.name, settings, limitMs: 0 }, () => undefined);
      await client.query(`select pg_advisory_lock(${lockNumber("$1")})`, [lock.name]);
    } catch (cause) {
      throw postgresError(url, cause);
    }
    return await work(client);
  } finally {
    await client?.end();
  }
}
