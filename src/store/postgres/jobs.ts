import { createHash } from "node:crypto";
import { EventEmitter } from "node:events";
import { sql } from "kysely";
import { type Db as BossDb, PgBoss, type Queue } from "pg-boss";
import { StorageError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { createPool, LEASE, type Pool, SCHEMA } from "../../base/postgres.ts";
import { DAY, HOUR, SECOND } from "../../base/time.ts";
import { type Cluster, type Job, type Jobs, queueOf } from "../cluster.ts";
import type { Db, Store } from "../store.ts";
import { classing, type Run } from "./queries.ts";

const JOBS_SCHEMA = `${SCHEMA}_jobs`;
const CONNECTIONS = 2;
/** Leaves time, within a lease, to give up a connection that has died unnoticed and to renew on another. */
const RENEW_LIMIT = 3 * SECOND;
const SUPERVISE_EVERY = 2 * SECOND;
const JOBS_PER_INSERT = 1000;

/** Attempts, deadlines and history are the ledger's, so pg-boss must never give a job up. */
const QUEUE: Omit<Queue, "name"> = {
  policy: "singleton",
  heartbeatSeconds: LEASE / SECOND,
  retryLimit: 1_000_000_000,
  expireInSeconds: (14 * DAY) / SECOND,
  retentionSeconds: (3650 * DAY) / SECOND,
};

interface Wake {
  profile: string;
  kind: string;
  key: string;
  part: number | null;
  due_at: number | null;
}

/** Triggers note each row that was given a due time, so no code of the ledger's can forget to enqueue. */
const TAKE_WAKES = sql<Wake>`
  with taken as (delete from wakes returning turn_id, part_id)
  select profile, kind, id as key, null::bigint as part, due_at from turns
  where id = any (array(select turn_id from taken)) and runner = '' and (due_at is not null or state = 'running')
  union all
  select profile, 'outbox', lane, id, due_at from outbox
  where id = any (array(select part_id from taken)) and runner = '' and due_at is not null
  order by due_at`;

/** What should have a job and has none, as after a restore without the jobs. EXCEPT is quick whatever the statistics. */
const WAKE_STRANDED = sql`
  with jobs as (
    select data->>'id' as id, (data->>'dueAt')::bigint as due_at from ${sql.id(JOBS_SCHEMA, "job")} where state <= 'active'
  ), running as (
    select id from turns where runner = '' and state = 'running' and finished_at is null except select id from jobs
  ), due as (
    select id, due_at from turns where runner = '' and due_at is not null except table jobs
  ), owed as (
    select id::text, due_at from outbox where runner = '' and due_at is not null except table jobs
  )
  insert into wakes
  select id, null::bigint from running union all select id, null from due union all select null, id::bigint from owed`;

const adapt = (run: Run): BossDb => ({ executeSql: (text, values) => run({ text, ...(values && { values }) }) });

/** pg-boss hands out the work, times the retries, and takes jobs back from nodes that have gone. */
export class BossJobs extends EventEmitter<Record<string, []>> implements Jobs {
  readonly #pools: Pool[];
  readonly #boss: PgBoss;
  /** Makes no query while the store is not settled, so that a round which an outage has held up goes no further. */
  readonly #supervisor: PgBoss;
  /** A connection of its own, so that renewals wait behind nothing. */
  readonly #renewals: BossDb;
  readonly #queues = new Set<string>();
  readonly #logs = new Set<Log>();
  #timer: NodeJS.Timeout | undefined;
  #isSupervising = false;
  #nextSweep = 0;

  constructor(
    url: string,
    private readonly store: Pick<Store & Cluster, "write" | "isSettled">,
  ) {
    super();
    const pool = createPool(url, { name: "jobs" }, CONNECTIONS);
    const renewals = createPool(url, { name: "renew", limitMs: RENEW_LIMIT }, 1);
    const run = classing(url, (query) => pool.query(query));
    this.#pools = [pool, renewals];
    this.#renewals = adapt(classing(url, (query) => renewals.query(query)));
    this.#boss = this.#createBoss(run);
    this.#supervisor = this.#createBoss(async (query) => {
      if (!store.isSettled) throw new StorageError("The other nodes may not have renewed their jobs yet.");
      return run(query);
    });
  }

  async start(): Promise<void> {
    await this.#boss.start();
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#boss.stop({ graceful: false });
    await Promise.all(this.#pools.map((pool) => pool.end()));
  }

  /** Adds, in the ledger's own transaction, a job for all that it has made due. Returns their queues. */
  async enqueue(tx: Db, run: Run): Promise<string[]> {
    const { rows } = await TAKE_WAKES.execute(tx);
    const queues = new Set(rows.map(({ profile, kind }) => queueOf(profile, kind)));
    for (const queue of queues) {
      await this.#create(queue);
      const jobs = rows
        .filter(({ profile, kind }) => queueOf(profile, kind) === queue)
        .map(({ key, part, due_at }) => ({
          data: { id: part ?? key, dueAt: due_at } satisfies Job["data"],
          singletonKey: createHash("sha256").update(key).digest("base64url"),
          // A delay and not a time, so that this node's clock need not agree with the server's.
          startAfter: Math.max(0, (due_at ?? 0) - Date.now()) / SECOND,
        }));
      for (let at = 0; at < jobs.length; at += JOBS_PER_INSERT)
        await this.#boss.insert(queue, jobs.slice(at, at + JOBS_PER_INSERT), { db: adapt(run) });
    }
    return [...queues];
  }

  async fetch(queue: string, most: number): Promise<Job[]> {
    await this.#create(queue);
    return this.#boss.fetch<Job["data"]>(queue, { batchSize: most });
  }

  async renew(queue: string, jobs: readonly Job[]): Promise<string[]> {
    return (await this.#boss.touch(queue, [...jobs], { db: this.#renewals })).settled ?? [];
  }

  async finish(queue: string, jobs: readonly Job[]): Promise<void> {
    if (jobs.length > 0) await this.#boss.deleteJob(queue, [...jobs]);
  }

  async giveBack(queue: string, jobs: readonly Job[]): Promise<void> {
    if (jobs.length > 0) await this.#boss.fail(queue, [...jobs]);
  }

  onAdded(queue: string, listener: () => void): () => void {
    this.on(queue, listener);
    return () => this.off(queue, listener);
  }

  supervise(log: Log): () => void {
    this.#logs.add(log);
    this.#timer ??= setInterval(() => void this.#superviseOnce(), SUPERVISE_EVERY);
    return () => this.#logs.delete(log);
  }

  /** On our timer, not pg-boss's own: just after an outage every job looks abandoned, and none is. */
  async #superviseOnce(): Promise<void> {
    if (this.#isSupervising || this.#logs.size === 0 || !this.store.isSettled) return;
    this.#isSupervising = true;
    try {
      await this.#supervisor.supervise();
      if (performance.now() < this.#nextSweep) return;
      await this.store.write((tx) => WAKE_STRANDED.execute(tx));
      this.#nextSweep = performance.now() + HOUR;
    } catch (error) {
      this.#report("look for abandoned work", error);
    } finally {
      this.#isSupervising = false;
    }
  }

  #createBoss(run: Run): PgBoss {
    const boss = new PgBoss({
      ...{ db: adapt(run), schema: JOBS_SCHEMA, monitorIntervalSeconds: 1 },
      ...{ schedule: false, registerInstance: false, supervise: false },
    });
    // It reports a copy of what a query threw, without its class. A server that is away has its own incident.
    return boss.on("error", (error) => this.store.isSettled && this.#report("tend pg-boss", error));
  }

  async #create(queue: string): Promise<void> {
    if (this.#queues.has(queue)) return;
    await this.#boss.createQueue(queue, { ...QUEUE });
    this.#queues.add(queue);
  }

  /** A process with no log hands out no work, and meets any fault that matters to it in its own queries. */
  #report(what: string, error: unknown): void {
    const [log] = this.#logs;
    log?.couldNot(what, error);
  }
}
