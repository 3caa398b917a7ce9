import { StorageError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { SECOND, Stopwatch } from "../base/time.ts";
import type { Job, Jobs } from "../store/cluster.ts";
import { ClaimLost } from "./journal.ts";
import type { Pump, Queue } from "./pump.ts";

/** Finds the jobs whose delay is over, and those that came back from a dead node. New ones announce themselves. */
const POLL = SECOND;
const RENEW_AFTER = 2 * SECOND;
/** Half the time after which pg-boss takes a job back. */
const TRUSTED_FOR = 5 * SECOND;

interface Holding {
  job: Job;
  sinceRenewed: Stopwatch;
}

export interface JobWork<T> {
  name: string;
  /** pg-boss's name for the queue. */
  queue: string;
  /**
   * Asks the ledger what the jobs are about. A job that it leaves out has nothing to do.
   * @param requireFresh throws once the jobs may be another node's.
   */
  claim(jobs: readonly Job[], active: readonly T[], requireFresh: () => void): Promise<Map<T, Job>>;
  work(item: T, signal: AbortSignal): Promise<void>;
}

/** The queue of a pump on a ledger that several nodes share. It holds a job for as long as its item is in work. */
export class JobQueue<T> implements Queue<T> {
  readonly reserves = true;
  readonly #held = new Map<T, Holding>();
  /** Fetched, and then the ledger was away or slow. Left to lapse, they would wait long and pass for a dead node's. */
  readonly #unclaimed: Job[] = [];
  #mayHaveWork = true;
  #isRenewing = false;

  constructor(
    private readonly jobs: Jobs,
    private readonly source: JobWork<T>,
    private readonly log: Log,
  ) {}

  get name(): string {
    return this.source.name;
  }

  attach(pump: Pump<T>): () => void {
    const wake = (): void => {
      this.#mayHaveWork = true;
      pump.wake();
    };
    const stopListening = this.jobs.onAdded(this.source.queue, wake);
    const timer = setInterval(() => {
      wake();
      this.log.inBackground("renew this node's jobs", this.#renew(pump));
    }, POLL);
    return () => {
      stopListening();
      clearInterval(timer);
    };
  }

  async take(room: number, active: readonly T[]): Promise<{ items: T[]; nextDueAt: number | undefined }> {
    if (!this.#mayHaveWork) return { items: [], nextDueAt: undefined };
    this.#mayHaveWork = false;
    const unclaimed = this.#unclaimed.splice(0, room);
    const sinceRenewed = new Stopwatch();
    let jobs = unclaimed;
    try {
      jobs = await (unclaimed.length > 0 ? this.#stillOurs(unclaimed) : this.jobs.fetch(this.source.queue, room));
      const items = jobs.length > 0 ? await this.#claim(jobs, active, sinceRenewed) : [];
      this.#mayHaveWork ||= jobs.length === room || items.length < jobs.length || unclaimed.length > 0;
      return { items, nextDueAt: this.#mayHaveWork ? Date.now() : undefined };
    } catch (error) {
      if (error instanceof StorageError || error instanceof ClaimLost) this.#unclaimed.push(...jobs);
      if (!(error instanceof ClaimLost)) throw error;
      this.#mayHaveWork = true;
      return { items: [], nextDueAt: Date.now() };
    }
  }

  async #claim(jobs: readonly Job[], active: readonly T[], sinceRenewed: Stopwatch): Promise<T[]> {
    const claimed = await this.source.claim(jobs, active, () => {
      if (sinceRenewed.ms >= TRUSTED_FOR) throw lost();
    });
    for (const [item, job] of claimed) this.#held.set(item, { job, sinceRenewed });
    const used = new Set(claimed.values());
    const spare = jobs.filter((job) => !used.has(job));
    await this.jobs
      .finish(this.source.queue, spare)
      .catch((error: unknown) => this.log.couldNot("drop jobs that are done", error));
    return [...claimed.keys()];
  }

  /** Renews the jobs, and leaves out those that another node has taken. */
  async #stillOurs(jobs: readonly Job[]): Promise<Job[]> {
    const kept = new Set(await this.jobs.renew(this.source.queue, jobs));
    return jobs.filter(({ id }) => kept.has(id));
  }

  async work(item: T, signal: AbortSignal): Promise<void> {
    const job = this.#held.get(item)?.job;
    let isRecorded = false;
    try {
      await this.source.work(item, signal);
      isRecorded = !signal.aborted;
    } finally {
      this.#held.delete(item);
      // Work that has left no outcome in the ledger has no other job, so this one must come round again.
      if (job) await this.jobs[isRecorded ? "finish" : "giveBack"](this.source.queue, [job]);
      // Its turn's or its lane's next job has been waiting for this one.
      this.#mayHaveWork = true;
    }
  }

  /**
   * Call just before something that the ledger cannot take back. After a pause or an outage it asks the server.
   * @throws ClaimLost or StorageError
   */
  async requireHeld(item: T): Promise<void> {
    const holding = this.#held.get(item);
    while (!holding || holding.sinceRenewed.ms >= TRUSTED_FOR) {
      if (!holding || (await this.#touch([[item, holding]])).length > 0) throw lost();
    }
  }

  async #renew(pump: Pump<T>): Promise<void> {
    const due = [...this.#held].filter(([, { sinceRenewed }]) => sinceRenewed.ms >= RENEW_AFTER);
    if (this.#isRenewing || due.length === 0) return;
    this.#isRenewing = true;
    try {
      for (const item of await this.#touch(due)) pump.abort(item, lost());
    } finally {
      this.#isRenewing = false;
    }
  }

  /** Returns the items whose job is no longer ours. */
  async #touch(holdings: readonly [T, Holding][]): Promise<T[]> {
    const began = new Stopwatch();
    const ours = await this.#stillOurs(holdings.map(([, { job }]) => job));
    const gone: T[] = [];
    for (const [item, holding] of holdings) {
      if (ours.includes(holding.job)) holding.sinceRenewed = began;
      else if (this.#held.has(item)) gone.push(item);
    }
    return gone;
  }
}

const lost = (): ClaimLost => new ClaimLost("This node was silent for too long, so another has taken the work over.");
