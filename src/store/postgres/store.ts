import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { sql } from "kysely";
import { UserError } from "../../base/errors.ts";
import { parseJsonObject } from "../../base/json.ts";
import type { Mark } from "../../base/ledger-mark.ts";
import { describeDatabase } from "../../base/network.ts";
import { createPool, type Pool, postgresError, whileLocked } from "../../base/postgres.ts";
import { MINUTE } from "../../base/time.ts";
import type { Cluster, SoughtLock } from "../cluster.ts";
import { requireMarked } from "../identity.ts";
import type { Db, Store } from "../store.ts";
import { SharedFiles } from "./files.ts";
import { BossJobs } from "./jobs.ts";
import { Messages } from "./messages.ts";
import { formatOf, migrate } from "./migrations.ts";
import { classing, openReaders, queriesThrough } from "./queries.ts";
import { CHANNEL, Session } from "./session.ts";
import { Writer } from "./writer.ts";

/** Other nodes commit all the time, and each notice of it has every waiting caller look again. */
const LEAST_BETWEEN_NOTICES = 200;
/** What one notification has room for. The other queues' jobs are found by polling. */
const MOST_QUEUES_NAMED = 50;
const MIGRATION_LOCK = { name: "migrate", patienceMs: 10 * MINUTE, idleLimitMs: MINUTE };

export async function openPostgresStore(url: string, mark?: Mark): Promise<Store> {
  const store = new PostgresStore(url);
  try {
    // Nodes that start together take turns, and all but the first find nothing to do.
    await whileLocked(url, MIGRATION_LOCK, async (client) => {
      await requireMarked((await formatOf(client)) === 0 ? undefined : store.read, store.address, mark);
      await migrate(client, store.address);
      await store.jobs.start();
    });
    return store;
  } catch (error) {
    await store.close();
    throw error instanceof UserError ? error : postgresError(url, error);
  }
}

class PostgresStore implements Store, Cluster {
  readonly cluster: Cluster = this;
  readonly isDamaged = false;
  readonly node = `${hostname().replace(/[^\w.-]/g, "_")}-${randomBytes(3).toString("hex")}`;
  readonly address: string;
  readonly read: Db;
  readonly aside: Db;
  readonly jobs: BossJobs;
  readonly files: SharedFiles = new SharedFiles(this);
  readonly #pools: Pool[];
  readonly #writer: Writer;
  readonly #session: Session;
  readonly #messages: Messages;
  readonly #watchers = new Set<() => void>();
  #notice: { timer: NodeJS.Timeout; isOwed: boolean } | undefined;
  #closing: Promise<void> | undefined;

  constructor(url: string) {
    const readers = openReaders(url);
    const aside = createPool(url, { name: "aside" }, 1);
    [this.address, this.read, this.#pools] = [describeDatabase(url), readers.db, [readers.pool, aside]];
    this.aside = queriesThrough(
      classing(url, (query) => aside.query(query)),
      { prepares: false },
    );
    this.#session = new Session(url)
      .on("notified", (payload) => this.#heard(payload))
      // Anything may have happened meanwhile.
      .on("connected", () => this.#changedOutside());
    this.#messages = new Messages(this.#session, this.node);
    this.jobs = new BossJobs(url, this);
    this.#writer = new Writer({
      ...{ url, node: this.node },
      beforeCommit: async (tx, run) => {
        const queues = await this.jobs.enqueue(tx, run);
        const news = JSON.stringify({ committer: this.node, queues: queues.slice(0, MOST_QUEUES_NAMED) });
        return `select pg_notify('${CHANNEL}', '${news.replaceAll("'", "''")}')`;
      },
    });
  }

  get fault(): string | undefined {
    return this.#writer.fault ?? this.#session.fault;
  }

  get isSettled(): boolean {
    return this.#session.isSettled;
  }

  write<T>(work: (tx: Db) => Promise<T>): Promise<T> {
    return this.#writer.write(work);
  }

  onOutsideChange(listener: () => void): () => void {
    this.#session.start();
    this.#watchers.add(listener);
    return () => this.#watchers.delete(listener);
  }

  seek(name: string): Promise<SoughtLock> {
    return this.#session.seek(name);
  }

  async isLocked(name: string): Promise<boolean> {
    return (await sql`select holders(${name})`.execute(this.read)).rows.length > 0;
  }

  async admit(key: string, limit: number, windowMs: number): Promise<number> {
    const asking = sql<{ wait: number }>`select admit(${key}, ${limit}, ${Math.ceil(windowMs)}) as wait`;
    return (await asking.execute(this.aside)).rows[0]?.wait ?? 0;
  }

  broadcast(topic: string, data: unknown): void {
    this.#messages.send(topic, data);
  }

  onBroadcast(topic: string, listener: (data: unknown) => void): () => void {
    this.#session.start();
    this.#messages.on(topic, listener);
    return () => this.#messages.off(topic, listener);
  }

  async prune(): Promise<void> {
    await sql`delete from arrivals where until < now()`.execute(this.aside);
    await sql`delete from commits where at < now() - interval '7 days'`.execute(this.aside);
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    await this.#writer.close();
    await this.#session.close();
    clearTimeout(this.#notice?.timer);
    await Promise.all([this.jobs.close(), ...this.#pools.map((pool) => pool.end())]);
  }

  #heard(payload: string): void {
    const { committer, queues } = parseJsonObject(payload) ?? {};
    if (!Array.isArray(queues)) return;
    for (const queue of queues) this.jobs.emit(String(queue));
    if (committer !== this.node) this.#changedOutside();
  }

  #changedOutside(): void {
    if (this.#notice) {
      this.#notice.isOwed = true;
      return;
    }
    const timer = setTimeout(() => {
      const isOwed = this.#notice?.isOwed;
      this.#notice = undefined;
      if (isOwed) this.#changedOutside();
    }, LEAST_BETWEEN_NOTICES);
    this.#notice = { timer, isOwed: false };
    for (const listener of this.#watchers) listener();
  }
}
