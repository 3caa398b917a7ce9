import { sql } from "kysely";
import { hasCode, messageOf } from "../../../base/errors.ts";
import { describeDatabase } from "../../../base/network.ts";
import { type Client, connectPostgres, hangUp, isServerFault, lockNumber, SCHEMA } from "../../../base/postgres.ts";
import { MINUTE, SECOND } from "../../../base/time.ts";
import { queriesThrough } from "../../../store/postgres/queries.ts";
import type { Db } from "../../../store/store.ts";
import { find, type Shelf } from "../find.ts";
import type { Engine } from "../serve.ts";
import type { Found, Query } from "../types.ts";
import { fill } from "./fill.ts";
import { CREATE_TABLES, FORMAT, SEARCH_SCHEMA } from "./schema.ts";
import { shelfOf } from "./shelf.ts";

const LOCK = lockNumber("'search'");
const MOST_RETRIES = 2;
const PURPOSE = {
  name: "search",
  limitMs: 5 * MINUTE,
  settings: {
    search_path: `${SEARCH_SCHEMA},${SCHEMA}`,
    // A node that is paused in the middle of a batch loses it to another.
    idle_in_transaction_session_timeout: 30 * SECOND,
    // A commit that a crash loses is made again, from the cursor.
    synchronous_commit: "off",
    // The planner does not count what it costs to unpack each row's lexemes.
    enable_seqscan: "off",
    max_parallel_workers_per_gather: 0,
  },
};
/** No privilege, not installed on the server (two codes), and no schema to put it in. */
const NO_EXTENSION = ["42501", "0A000", "58P01", "3F000"];

/** The index in the ledger's own database. Any node fills it, one at a time, under a lock that writers do not take. */
export class PostgresEngine implements Engine {
  readonly #db: Db;
  #client: Client | undefined;
  /** Whether this connection has seen to the tables. */
  #isPrepared = false;
  /** Why the list of words has no trigram index. */
  #slowness: string | undefined;

  constructor(private readonly url: string) {
    this.#db = queriesThrough(async (query) => (await this.#connect()).query(query), { prepares: false });
  }

  async lastId(): Promise<number> {
    return (await this.#ask<{ id: number }>("select coalesce(max(id), 0) as id from steps"))?.id ?? 0;
  }

  async advance(target: number): Promise<number> {
    const cursor = await this.#prepare();
    if (cursor >= target) return cursor;
    return this.#inTransaction("begin", async () => {
      const lock = await this.#ask<{ held: boolean }>(`select pg_try_advisory_xact_lock(${LOCK}) as held`);
      const latest = lock?.held ? await this.#cursor() : undefined;
      return latest === undefined ? cursor : fill(this.#db, latest);
    });
  }

  find(query: Query): Promise<Found> {
    return this.#inTransaction("begin isolation level repeatable read read only", async () => {
      const shelf = shelfOf(this.#db);
      let hasReadWords = false;
      const findWords: Shelf["findWords"] = (...asked) => {
        hasReadWords = true;
        return shelf.findWords(...asked);
      };
      const found = await find({ ...shelf, findWords }, query);
      return hasReadWords && this.#slowness ? { ...found, caveats: [...found.caveats, this.#slowness] } : found;
    });
  }

  /** A new connection cures an old one that broke, and tables that were dropped. */
  async recover(error: unknown, mended: number): Promise<"mended" | undefined> {
    this.close();
    return isServerFault(error) && mended < MOST_RETRIES ? "mended" : undefined;
  }

  explain(error: unknown): string {
    return `The search index in ${describeDatabase(this.url)} is unusable: ${messageOf(error)}. Check the server, and that the user may create and own the schema ${SEARCH_SCHEMA}. That schema is safe to drop.`;
  }

  close(): void {
    if (this.#client) hangUp(this.#client);
    [this.#client, this.#isPrepared] = [undefined, false];
  }

  async #connect(): Promise<Client> {
    // The next query fails too, and `recover` follows.
    this.#client ??= await connectPostgres(this.url, PURPOSE, () => undefined);
    return this.#client;
  }

  async #ask<Row>(text: string): Promise<Row | undefined> {
    return (await sql.raw<Row>(text).execute(this.#db)).rows[0];
  }

  /** A failure is rolled back by `recover`, which ends the connection. */
  async #inTransaction<T>(begin: string, work: () => Promise<T>): Promise<T> {
    await this.#ask(begin);
    const result = await work();
    await this.#ask("commit");
    return result;
  }

  /** Undefined when there is no index of this format and this ledger. A restored ledger's table has another oid. */
  async #cursor(): Promise<number | undefined> {
    // A query, since to_regclass would not see tables that were made while this transaction waited for the lock.
    const isWhole = `select from pg_tables where schemaname = '${SEARCH_SCHEMA}' having count(*) >= 3`;
    if (!(await this.#ask(isWhole))) return undefined;
    const current = `select cursor from state where format = ${FORMAT} and ledger = 'steps'::regclass::oid`;
    return (await this.#ask<{ cursor: number }>(current))?.cursor;
  }

  /** Makes what is missing, and returns the cursor. */
  async #prepare(): Promise<number> {
    const found = await this.#cursor();
    if (found !== undefined && (this.#isPrepared || (await this.#hasTrigrams()))) return found;
    const cursor = await this.#inTransaction("begin", async () => {
      await this.#ask(`select pg_advisory_xact_lock(${LOCK})`);
      const kept = await this.#cursor();
      if (kept === undefined) await (await this.#connect()).query(CREATE_TABLES);
      this.#slowness = await this.#addTrigrams();
      return kept ?? 0;
    });
    this.#isPrepared = true;
    return cursor;
  }

  async #hasTrigrams(): Promise<boolean> {
    const has = !!(await this.#ask("select where to_regclass('words_trigrams') is not null"));
    if (has) this.#slowness = undefined;
    return has;
  }

  /** Says why not, if it cannot. */
  async #addTrigrams(): Promise<string | undefined> {
    await this.#ask("savepoint trigrams");
    try {
      await this.#ask("create extension if not exists pg_trgm schema public");
      const where = "select extnamespace::regnamespace as schema from pg_extension where extname = 'pg_trgm'";
      const { schema } = (await this.#ask<{ schema: string }>(where)) ?? {};
      await this.#ask(`create index if not exists words_trigrams on words using gin (word ${schema}.gin_trgm_ops)`);
      return undefined;
    } catch (error) {
      if (!hasCode(error, ...NO_EXTENSION)) throw error;
      await this.#ask("rollback to trigrams");
      return `Parts of words are found slowly, with no index (${messageOf(error)}). Have an administrator run CREATE EXTENSION pg_trgm in ${describeDatabase(this.url)}.`;
    }
  }
}
