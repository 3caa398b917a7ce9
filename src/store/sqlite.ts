import { dirname } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { hasCode, StorageError } from "../base/errors.ts";
import { type Connection, connect, connectReadOnly, isBusy, isStorageFault, type Statement } from "../base/sqlite.ts";
import { SECOND, sleep } from "../base/time.ts";
import { refuseHalfRestored } from "./backup/unfinished.ts";
import { enlist, type Write } from "./batch.ts";
import { markedDamage, reviewMark } from "./damage.ts";
import { Condition, storageError } from "./sqlite-condition.ts";
import { migrate } from "./sqlite-migrations.ts";
import { queriesOn } from "./sqlite-queries.ts";
import type { Db, Store } from "./store.ts";

const BUSY_PATIENCE = 5 * SECOND;
const LONGEST_BUSY_POLL = 4;
const OUTSIDE_CHANGE_POLL = 200;
/** Bounds how long one commit holds the event loop and the other processes. */
const MAX_BATCH = 256;

export async function openSqliteStore(path: string): Promise<Store> {
  refuseHalfRestored(dirname(path));
  const giveUpAt = performance.now() + BUSY_PATIENCE;
  for (;;) {
    let writer: Connection | undefined;
    try {
      reviewMark(path);
      // Even closing a connection that may write would move the WAL into the damaged file.
      if (markedDamage(path)) return new SqliteStore(path, connectReadOnly(path), connectReadOnly(path));
      writer = connect(path, BUSY_PATIENCE);
      // A WAL database reopens as NORMAL, which can lose an acknowledged commit to a power cut.
      writer.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216");
      migrate(writer, path);
      writer.exec("PRAGMA busy_timeout = 0; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -2000");
      // What is deleted or pruned must not linger in free pages, and so in every backup.
      writer.exec("PRAGMA secure_delete = ON");
      return new SqliteStore(path, writer, connect(path, BUSY_PATIENCE));
    } catch (error) {
      writer?.close();
      // Processes that switch a new file to WAL together get "busy" with no waiting.
      if (isBusy(error) && performance.now() < giveUpAt) await sleep(10 + Math.random() * 40);
      else
        throw isStorageFault(error) || hasCode(error, "EACCES", "EROFS", "ENOSPC") ? storageError(path, error) : error;
    }
  }
}

/** Runs a tick's writes in turn, each in a savepoint, under one commit. */
class SqliteStore implements Store {
  readonly read: Db;
  readonly #condition: Condition;
  readonly #reader: Connection;
  readonly #tx: Db;
  readonly #control = new Map<string, Statement>();
  readonly #pending: Write[] = [];
  #flushing: Promise<void> | undefined;

  constructor(
    private readonly path: string,
    private readonly writer: Connection,
    reader: Connection,
  ) {
    this.#condition = new Condition(path);
    // A connection of its own, so that a read never sees a batch that may yet be lost.
    this.#reader = reader;
    this.#reader.exec("PRAGMA query_only = ON; PRAGMA cache_size = -1000");
    this.read = queriesOn(this.#reader, path, (error) => this.#condition.readFailed(error));
    this.#tx = queriesOn(writer, path);
  }

  get fault(): string | undefined {
    return this.#condition.fault;
  }

  get isDamaged(): boolean {
    return this.#condition.isDamaged;
  }

  write<T>(work: (tx: Db) => Promise<T>): Promise<T> {
    const written = enlist(this.#pending, work);
    this.#flushing ??= this.#flush();
    return written;
  }

  onOutsideChange(listener: () => void): () => void {
    let seen = this.#ask("PRAGMA data_version");
    const timer = setInterval(() => {
      try {
        this.#condition.lookForMark();
        const version = this.#ask("PRAGMA data_version");
        if (version !== seen) listener();
        seen = version;
      } catch (error) {
        if (!isStorageFault(error)) throw error;
        if (!isBusy(error)) this.#condition.writeFailed(storageError(this.path, error));
      }
    }, OUTSIDE_CHANGE_POLL);
    return () => clearInterval(timer);
  }

  async close(): Promise<void> {
    while (this.#flushing) await this.#flushing;
    try {
      // The driver really closes only once its statements are collected, too late for SQLite's own checkpoint.
      // Without this, someone who copies kerux.db after a clean stop would miss whatever is in the WAL.
      if (!this.fault) this.#ask("PRAGMA wal_checkpoint(TRUNCATE)");
    } catch (error) {
      // The WAL then stays, and the next open reads it.
      if (!isStorageFault(error)) throw error;
    } finally {
      this.#reader.close();
      this.writer.close();
    }
  }

  async #flush(): Promise<void> {
    do {
      await nextTick();
      await this.#commitBatch();
      // A flood of writes must leave other processes, which poll for the lock, a gap to take it in.
      if (this.#pending.length >= MAX_BATCH) await sleep(2 * LONGEST_BUSY_POLL);
    } while (this.#pending.length > 0);
    this.#flushing = undefined;
  }

  async #commitBatch(): Promise<void> {
    const batch: Write[] = [];
    const outcomes: (() => void)[] = [];
    try {
      this.#condition.requireWritable();
      await this.#begin();
      const changesBefore = this.fault && this.#ask("SELECT total_changes()");
      // A write that is asked for from inside another joins this batch, and costs no second commit.
      while (batch.length < MAX_BATCH) {
        const write = this.#pending.shift();
        if (!write) break;
        batch.push(write);
        outcomes.push(await this.#runInSavepoint(write));
      }
      this.#ask("COMMIT");
      if (this.fault && this.#ask("SELECT total_changes()") !== changesBefore) this.#condition.wrote();
    } catch (cause) {
      const error = cause instanceof StorageError ? cause : storageError(this.path, cause);
      this.#condition.writeFailed(error);
      for (const write of batch.length > 0 ? batch : this.#pending.splice(0)) write.reject(error);
      this.#rollBack();
      return;
    }
    for (const settle of outcomes) settle();
  }

  #rollBack(): void {
    try {
      if (this.writer.isOpen && this.writer.isTransaction) this.#ask("ROLLBACK");
    } catch (error) {
      // The fault is known already. The next batch cannot begin, and so tries this again.
      if (!isStorageFault(error)) throw error;
    }
  }

  async #runInSavepoint(write: Write): Promise<() => void> {
    this.#ask("SAVEPOINT one");
    try {
      const settle = await write.run(this.#tx);
      this.#ask("RELEASE one");
      return settle;
    } catch (error) {
      // SQLite may have rolled the whole transaction back, so the batch is lost.
      if (error instanceof StorageError || isStorageFault(error)) throw error;
      this.#ask("ROLLBACK TO one");
      this.#ask("RELEASE one");
      return () => write.reject(error);
    }
  }

  /** Waits for other processes without blocking the event loop. */
  async #begin(): Promise<void> {
    const giveUpAt = performance.now() + BUSY_PATIENCE;
    for (;;) {
      try {
        this.#ask("BEGIN IMMEDIATE");
        return;
      } catch (error) {
        if (!isBusy(error) || performance.now() > giveUpAt) throw error;
        await sleep(Math.random() * LONGEST_BUSY_POLL);
      }
    }
  }

  /** Runs a statement on the writing connection, and returns its one value if it has any. */
  #ask(sql: string): unknown {
    const statement = this.#control.get(sql) ?? this.writer.prepare(sql);
    this.#control.set(sql, statement);
    return Object.values(statement.all()[0] ?? {})[0];
  }
}
