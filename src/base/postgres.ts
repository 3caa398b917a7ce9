import pg from "pg";
import { hasCode, messageOf, StorageError } from "./errors.ts";
import { describeDatabase } from "./network.ts";
import { SECOND, within } from "./time.ts";

// The one file that imports the driver. Nothing that an SQLite user runs may import it, but by `import()`.

export type Client = pg.Client;
export type Pool = pg.Pool;
export type Result = pg.QueryResult;
export type Query = pg.QueryConfig & { query_timeout?: number };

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

/** Whatever the database's defaults are. A stricter isolation would read from before a lock was granted. */
const SETTINGS = {
  search_path: `${SCHEMA},public`,
  default_transaction_isolation: "read\\ committed",
  jit: "off",
  tcp_user_timeout: LEASE,
};

/** Has the driver read the address as psql does. */
function forDriver(url: string): URL {
  const address = new URL(url);
  const { searchParams: given } = address;
  address.password = address.password.replace(/%(?![\da-f]{2})/gi, "%25");
  if (given.get("sslrootcert") === "system") {
    given.delete("sslrootcert");
    given.set("sslmode", "verify-full");
  }
  if (given.get("sslmode") === "allow") given.set("sslmode", "disable");
  if (["prefer", "require", "verify-ca"].includes(given.get("sslmode") ?? "")) given.set("uselibpqcompat", "true");
  return address;
}

function configFor(url: string, { name, settings, limitMs = QUERY_LIMIT }: Purpose): pg.ClientConfig {
  const address = forDriver(url);
  const ours = Object.entries({ ...SETTINGS, ...settings }).map(([key, value]) => `-c ${key}=${value}`);
  // The driver would let the address's own options replace ours.
  const options = [...address.searchParams.getAll("options"), ...ours].join(" ");
  address.searchParams.delete("options");
  return {
    ...{ connectionString: address.href, options, types, keepAlive: true, fallback_application_name: `kerux ${name}` },
    ...{ connectionTimeoutMillis: CONNECT_LIMIT, query_timeout: limitMs },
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

/** Ends a connection politely, so that its locks are free on return, unless the server does not answer. */
export async function disconnect(client: Client): Promise<void> {
  await within(SECOND, client.end());
  hangUp(client);
}

export function createPool(url: string, purpose: Purpose, max: number): Pool {
  // An idle connection that breaks has left the pool by then, and the next query reports a server that is away.
  return new pg.Pool({ ...configFor(url, purpose), max, allowExitOnIdle: true }).on("error", () => undefined);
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
  if (hasCode(cause, "42704", "08P01"))
    return "Kerux needs PostgreSQL 14 or later, with no connection pooler in between.";
  if (cause instanceof URIError) return "Write a % in database.url as %25.";
  if (/SSL|certificate|altnames/i.test(messageOf(cause))) return "Check sslmode and sslrootcert in database.url.";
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
  const purpose = { name: lock.name, settings, limitMs: lock.patienceMs + CONNECT_LIMIT };
  let client: Client | undefined;
  try {
    try {
      // Its next query fails too, and that is reported.
      client = await connectPostgres(url, purpose, () => undefined);
      await client.query(`select pg_advisory_lock(${lockNumber("$1")})`, [lock.name]);
    } catch (cause) {
      throw postgresError(url, cause);
    }
    return await work(client);
  } finally {
    if (client) await disconnect(client);
  }
}
