import { setImmediate as nextTick } from "node:timers/promises";
import { hasCode, StorageError } from "../../base/errors.ts";
import {
  type Client,
  connectPostgres,
  disconnect,
  hangUp,
  lockNumber,
  postgresError,
  type Query,
} from "../../base/postgres.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { enlist, type Write } from "../batch.ts";
import type { Db } from "../store.ts";
import { classing, queriesThrough, type Run } from "./queries.ts";

/** Bounds how long one commit keeps the other nodes waiting, and stays below the server's 64 cached savepoints. */
const MAX_BATCH = 32;
/** A node that is silent for this long in the middle of a write loses it, and the others go on. */
const IDLE_LIMIT = 5 * SECOND;
const LOCK_LIMIT = IDLE_LIMIT + 2 * SECOND;
/** By then the server has granted the lock or refused it, so a sender is not kept waiting for one that is gone. */
const BEGIN_LIMIT = LOCK_LIMIT + 2 * SECOND;

const WRITE_LOCK = lockNumber("'write'");
const BEGIN = `begin; select pg_advisory_xact_lock(${WRITE_LOCK})`;
const SETTINGS = { idle_in_transaction_session_timeout: IDLE_LIMIT, lock_timeout: LOCK_LIMIT };

/** The server's own limit misses a client that stopped in the middle of a large statement. */
const EVICT = `select pg_terminate_backend(pid) from pg_stat_activity
  where pid in (select holders('write')) and wait_event_type = 'Client'
    and state_change < now() - interval '${IDLE_LIMIT} ms'`;

/** Accepted means stored, whatever the server's default. A stronger setting, for standbys, stays. */
const BE_DURABLE =
  "select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'";

export interface WriterOptions {
  url: string;
  node: string;
  /** Runs last in a transaction that has changed something, and returns SQL to run with its commit. */
  beforeCommit(tx: Db, run: Run): Promise<string>;
}

/**
 * Runs a tick's writes in turn under one commit, as the SQLite store does, and under one lock that every node takes.
 * So a write sees no other halfway and ids rise in the order of commits, and the ledger's code needs no locks of its own.
 */
export class Writer {
  /** Why the last commit failed, until one succeeds. */
  fault: string | undefined;
  readonly #pending: Write[] = [];
  /** Commits whose fate is not known yet. Their marks must outlive later ones. */
  readonly #doubts = new Set<number>();
  readonly #run: Run;
  readonly #tx: Db;
  #client: Client | undefined;
  #flushing: Promise<void> | undefined;
  #commits = 0;
  #hasChanged = false;
  #state: "open" | "closing" | "closed" = "open";

  constructor(private readonly options: WriterOptions) {
    this.#run = classing(options.url, (query) => this.#query(query));
    this.#tx = queriesThrough(this.#run, { prepares: true });
  }

  write<T>(work: (tx: Db) => Promise<T>): Promise<T> {
    const written = enlist(this.#pending, work);
    this.#flushing ??= this.#flush();
    return written;
  }

  /** Commits what waits, unless the server cannot be reached. */
  async close(): Promise<void> {
    if (this.#state === "open") this.#state = "closing";
    while (this.#flushing) await this.#flushing;
    this.#state = "closed";
    if (this.#client) await disconnect(this.#client);
  }

  async #flush(): Promise<void> {
    do {
      await nextTick();
      await this.#commitBatch();
    } while (this.#pending.length > 0);
    this.#flushing = undefined;
  }

  async #commitBatch(): Promise<void> {
    try {
      await this.#begin();
    } catch (cause) {
      // Those who keep trying would keep it open for as long as the outage lasts.
      if (this.#state === "closing") this.#state = "closed";
      return rejectAll(this.#pending.splice(0), this.#fail(cause));
    }
    const batch: Write[] = [];
    const outcomes: (() => void)[] = [];
    const settleAll = (): void => {
      for (const settle of outcomes) settle();
    };
    let commit: number | undefined;
    try {
      for (let write = this.#pending.shift(); write; write = this.#pending.shift()) {
        batch.push(write);
        outcomes.push(await this.#runAlone(write, batch.length === 1));
        if (batch.length === MAX_BATCH) break;
      }
      if (this.#hasChanged) {
        const last = await this.options.beforeCommit(this.#tx, this.#run);
        commit = ++this.#commits;
        await this.#run({ text: `${last}; ${this.#mark(commit)}; commit` });
        this.fault = undefined;
      } else await this.#run({ text: "commit" });
      settleAll();
    } catch (cause) {
      const error = this.#fail(cause);
      if (!commit) return rejectAll(batch, error);
      this.#settleDoubt(commit).then(
        (isStored) => (isStored ? settleAll() : rejectAll(batch, error)),
        () => rejectAll(batch, new StorageError(`${error.message} The change may have been stored all the same.`)),
      );
    }
  }

  #fail(cause: unknown): StorageError {
    const error = postgresError(this.options.url, cause);
    this.fault = error.message;
    this.#drop();
    return error;
  }

  async #runAlone(write: Write, isFirst: boolean): Promise<() => void> {
    if (!isFirst) await this.#run({ text: "savepoint one" });
    try {
      return await write.run(this.#tx);
    } catch (error) {
      if (error instanceof StorageError) throw error;
      await this.#run({ text: isFirst ? `rollback; ${BEGIN}` : "rollback to one" });
      return () => write.reject(error);
    }
  }

  async #begin(): Promise<void> {
    if (this.#state === "closed") throw new StorageError("The ledger has been closed.");
    this.#hasChanged = false;
    const wasConnected = !!this.#client;
    if (!wasConnected) await this.#connect();
    try {
      await this.#query({ text: BEGIN, query_timeout: BEGIN_LIMIT });
    } catch (error) {
      if (hasCode(error, "55P03")) await this.#query({ text: `rollback; ${EVICT}; ${BEGIN}` });
      else if (wasConnected) {
        // A connection can break unnoticed while it is idle, and a new one may work.
        this.#drop();
        await this.#begin();
      } else throw error;
    }
  }

  async #connect(): Promise<void> {
    const client: Client = await connectPostgres(this.options.url, { name: "write", settings: SETTINGS }, () => {
      if (this.#client === client) this.#drop();
    });
    this.#client = client;
    await client.query(BE_DURABLE);
  }

  #drop(): void {
    if (this.#client) hangUp(this.#client);
    this.#client = undefined;
  }

  async #query(query: Query): ReturnType<Run> {
    if (!this.#client) throw new Error("the connection was lost");
    const result = await this.#client.query(query);
    this.#hasChanged ||= ["INSERT", "UPDATE", "DELETE"].includes(result.command) && result.rowCount !== 0;
    return result;
  }

  /** Leaves proof of the commit, for when its answer is lost. */
  #mark(commit: number): string {
    return `select mark_commit('${this.options.node}', ${commit}, '{${[...this.#doubts]}}')`;
  }

  /**
   * Waits for the server to say whether a commit whose answer was lost has happened. To reject its writes instead
   * would have them done twice.
   */
  async #settleDoubt(commit: number): Promise<boolean> {
    this.#doubts.add(commit);
    const look = (tx: Db): Promise<unknown> =>
      tx
        .withTables<{ commits: { node: string; number: number } }>()
        .selectFrom("commits")
        .select("number")
        .where((eb) => eb.and({ node: this.options.node, number: commit }))
        .executeTakeFirst();
    for (;;) {
      try {
        // As a write, so that it waits until the lost transaction has ended one way or the other.
        const isStored = (await this.write(look)) !== undefined;
        this.#doubts.delete(commit);
        return isStored;
      } catch (error) {
        if (this.#state === "closed" || !(error instanceof StorageError)) throw error;
        await sleep(SECOND / 2);
      }
    }
  }
}

function rejectAll(writes: readonly Write[], error: StorageError): void {
  for (const write of writes) write.reject(error);
}
