import { Stopping, StorageError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { Pulse, type Supervised } from "../base/pulse.ts";
import { LONGEST_TIMER, MINUTE, SECOND, within } from "../base/time.ts";

export interface Queue<T> {
  name: string;
  /** Whether taking an item reserves it, so that nothing else would ever work on it. */
  reserves: boolean;
  /** Up to `room` items that are due and not among `active`, and when the next one will be. */
  take(room: number, active: readonly T[]): Promise<{ items: T[]; nextDueAt: number | undefined }>;
  /** Records the item's outcome itself. It should throw only when the ledger cannot be written. */
  work(item: T, signal: AbortSignal): Promise<void>;
  /** For a queue that wakes its pump by itself, from the first wake until the returned function is called. */
  attach?(pump: Pump<T>): () => void;
}

const PAUSE_AFTER_ERROR = SECOND;
const PATIENCE = MINUTE;

/** Keeps a limited number of a queue's items in work. It sleeps until it is woken or the next item is due. */
export class Pump<T> implements Supervised {
  readonly pulse = new Pulse(PATIENCE, () => this.wake());
  readonly #active = new Map<T, { abort: AbortController; done: Promise<void> }>();
  #filling: Promise<void> | undefined;
  #restarts = 0;
  #wokenAgain = false;
  #stopped = false;
  #timer: NodeJS.Timeout | undefined;
  #detach: (() => void) | undefined;

  constructor(
    private readonly queue: Queue<T>,
    private readonly slots: () => number,
    private readonly log: Log,
  ) {}

  get name(): string {
    return this.queue.name;
  }

  get active(): T[] {
    return [...this.#active.keys()];
  }

  wake(): void {
    if (this.#stopped) return;
    this.#detach ??= this.queue.attach?.(this);
    this.#wokenAgain = true;
    const restarts = this.#restarts;
    this.#filling ??= this.#fill(restarts).finally(() => {
      if (restarts !== this.#restarts) return;
      this.#filling = undefined;
      if (this.#wokenAgain) this.wake();
    });
  }

  /** What is in work goes on. */
  restart(): void {
    this.#restarts++;
    this.#filling = undefined;
    this.wake();
  }

  abort(item: T, reason: Error): void {
    this.#active.get(item)?.abort.abort(reason);
  }

  /** Resolves when nothing is in work and nothing more is due. */
  async idle(): Promise<void> {
    while (this.#filling || this.#active.size > 0) {
      await Promise.all([this.#filling, ...Array.from(this.#active.values(), ({ done }) => done)]);
    }
  }

  /** Takes nothing more, gives what is in work `graceMs` to end, and then aborts it. */
  async stop(graceMs: number): Promise<void> {
    this.#stopped = true;
    await within(graceMs, this.idle());
    await this.#filling;
    for (const item of this.active) this.abort(item, new Stopping("The gateway is stopping."));
    await this.idle();
    this.#detach?.();
    clearTimeout(this.#timer);
  }

  async #fill(restarts: number): Promise<void> {
    this.#wokenAgain = false;
    const room = this.slots() - this.#active.size;
    // Work that holds every slot for too long is a stall, which is reported as one.
    if (room <= 0) return this.pulse.succeed();
    try {
      const { items, nextDueAt } = await this.queue.take(room, this.active);
      const isLate = restarts !== this.#restarts;
      if (!isLate || this.queue.reserves) for (const item of items) this.#start(item);
      if (isLate) return;
      this.pulse.succeed();
      this.#wakeIn(nextDueAt === undefined ? undefined : nextDueAt - Date.now());
    } catch (error) {
      // Storage has its own incident, and no restart would help.
      if (error instanceof StorageError) this.pulse.beat();
      this.log.couldNot("look for work", error);
      this.#wakeIn(PAUSE_AFTER_ERROR);
    }
  }

  #start(item: T): void {
    const abort = new AbortController();
    const done = this.queue
      .work(item, abort.signal)
      .catch((error: unknown) => this.log.couldNot("record the outcome of work", error))
      .finally(() => {
        this.#active.delete(item);
        this.wake();
      });
    this.#active.set(item, { abort, done });
  }

  #wakeIn(ms: number | undefined): void {
    clearTimeout(this.#timer);
    if (ms !== undefined) this.#timer = setTimeout(() => this.wake(), Math.min(LONGEST_TIMER, Math.max(0, ms)));
  }
}
