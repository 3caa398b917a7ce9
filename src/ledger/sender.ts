import { Fault, messageOf, StorageError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Supervised } from "../base/pulse.ts";
import type { Mask } from "../base/secrets.ts";
import { within } from "../base/time.ts";
import { queueOf } from "../store/cluster.ts";
import { partsByJob } from "./job-claims.ts";
import { JobQueue } from "./job-queue.ts";
import { ClaimLost } from "./journal.ts";
import type { Ledger } from "./ledger.ts";
import { confirmPart, describeTarget, failPart, isTakenOver, nextParts, parkPart } from "./outbox.ts";
import { Pump } from "./pump.ts";
import type { Db, Parked, Part, Target } from "./types.ts";

const LANES_AT_ONCE = 32;

export interface Sending {
  part: Part;
  signal: AbortSignal;
  /** Throws if the part has become another node's. Call it again after any wait. */
  requireClaim(): Promise<void>;
}

/** Resolves once the platform has confirmed the part, and throws a `Fault` otherwise. */
export type SendPart = (target: Target, body: unknown, sending: Sending) => Promise<void>;

/** Works off a profile's outbox: one part at a time in each lane, lanes side by side. */
export class Sender {
  readonly #pump: Pump<Part>;
  readonly #shared: JobQueue<Part> | undefined;

  constructor(
    private readonly ledger: Ledger,
    private readonly send: SendPart,
    private readonly mask: Mask,
    private readonly log: Log,
  ) {
    const name = "sender";
    const work = (part: Part, signal: AbortSignal): Promise<void> => this.#work(part, signal);
    const { jobs, profile } = ledger;
    this.#shared =
      jobs && new JobQueue(jobs, { name, work, queue: queueOf(profile, "outbox"), claim: partsByJob(ledger) }, log);
    this.#pump = new Pump<Part>(
      this.#shared ?? { name, work, reserves: false, take: (room, active) => this.#take(room, active) },
      () => LANES_AT_ONCE,
      log,
    );
    ledger.on("partsDue", () => this.#pump.wake());
  }

  get part(): Supervised {
    return this.#pump;
  }

  /** Goes on sending what is due for up to `drainMs`. Sends that are then under way get `graceMs` to be confirmed. */
  async stop(drainMs: number, graceMs: number): Promise<void> {
    await within(drainMs, this.#pump.idle());
    await this.#pump.stop(graceMs);
  }

  async #take(room: number, active: readonly Part[]): Promise<{ items: Part[]; nextDueAt: number | undefined }> {
    // Through a write, so that a part is seen in the commit that adds it and not sent before that commit.
    const heads = await this.ledger.store.write((tx) => nextParts(tx, this.ledger, room + active.length + 1));
    const now = Date.now();
    const idle = heads.filter((head) => !active.some((part) => part.id === head.id));
    const items = idle.filter((part) => (part.due_at ?? now) <= now).slice(0, room);
    return { items, nextDueAt: idle[items.length]?.due_at ?? undefined };
  }

  async #work(part: Part, signal: AbortSignal): Promise<void> {
    const tooOld = `it is older than max_age.${part.reason ? ` The last try: ${part.reason}` : ""}`;
    try {
      const parked =
        Date.now() >= part.deadline
          ? await this.#record(part, signal, (tx) => parkPart(tx, part, tooOld))
          : await this.#try(part, signal);
      if (parked) this.ledger.emit("parked", parked.turn, parked.reason);
    } catch (error) {
      if (!(error instanceof ClaimLost)) throw error;
      this.log.warn("Another node has taken over a part of the reply", { turn: part.turn_id });
    }
    this.ledger.emit("changed", part.turn_id);
  }

  #record<T>(part: Part, signal: AbortSignal, work: (tx: Db) => Promise<T>): Promise<T> {
    return this.ledger.persist(signal, async (tx) => {
      if (this.#shared && (await isTakenOver(tx, part))) throw new ClaimLost(`Part ${part.id} is no longer ours.`);
      return work(tx);
    });
  }

  async #try(part: Part, signal: AbortSignal): Promise<Parked | undefined> {
    const target: Target = JSON.parse(part.target);
    const fields = { turn: part.turn_id, target: describeTarget(target), part: `${part.part}/${part.part_count}` };
    try {
      const requireClaim = async (): Promise<void> => this.#shared?.requireHeld(part);
      await requireClaim();
      await this.send(target, JSON.parse(part.body), { part, signal, requireClaim });
    } catch (error) {
      if (error instanceof ClaimLost || signal.reason instanceof ClaimLost) throw signal.reason ?? error;
      if (signal.aborted) {
        this.log.warn("Stopped during a send. The part stays owed and may arrive twice.", fields);
        return undefined;
      }
      const known = error instanceof StorageError ? new Fault("transient", error.message) : error;
      if (!(known instanceof Fault)) this.log.error("Send failed unexpectedly", error, fields);
      const fault = known instanceof Fault ? known : new Fault("permanent", this.mask(messageOf(error)));
      this.log.warn(`Send failed: ${fault.message}`, { ...fields, status: fault.status });
      return this.#record(part, signal, (tx) => failPart(tx, part, fault));
    }
    await this.#record(part, signal, async (tx) => {
      await confirmPart(tx, part);
      // The lane's next part is picked in this commit, and leaves as soon as it is done.
      this.#pump.wake();
    });
    this.log.info("Reply sent", fields);
    return undefined;
  }
}
