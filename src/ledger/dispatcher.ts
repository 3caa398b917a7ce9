import { Fault, messageOf, Stopping, StorageError, Suspended } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Supervised } from "../base/pulse.ts";
import type { Mask } from "../base/secrets.ts";
import { formatDuration } from "../base/time.ts";
import { queueOf } from "../store/cluster.ts";
import { claimTurns, runningTurns } from "./claims.ts";
import { turnsByJob } from "./job-claims.ts";
import { JobQueue } from "./job-queue.ts";
import { ClaimLost, TurnJournal } from "./journal.ts";
import type { Ledger } from "./ledger.ts";
import { Pump, type Queue } from "./pump.ts";
import type { Claim, Outcome, Turn, TurnKind } from "./types.ts";

/** Does a turn's work. A `Fault` makes the turn wait or parks it, by its kind. */
export type RunTurn = (claim: Claim, journal: TurnJournal, signal: AbortSignal) => Promise<Outcome>;

export interface DispatcherOptions {
  kind: TurnKind;
  slots: () => number;
  run: RunTurn;
  mask: Mask;
  log: Log;
}

/** Runs a profile's due turns of one kind, and sees that each run ends in the ledger. */
export class Dispatcher {
  readonly #pump: Pump<Claim>;

  constructor(
    private readonly ledger: Ledger,
    private readonly options: DispatcherOptions,
  ) {
    const { kind, slots, log } = options;
    const name = `dispatcher/${kind}`;
    const work = (claim: Claim, signal: AbortSignal): Promise<void> => this.#work(claim, signal);
    const queue: Queue<Claim> = ledger.jobs
      ? new JobQueue(ledger.jobs, { name, work, queue: queueOf(ledger.profile, kind), claim: turnsByJob(ledger) }, log)
      : { name, work, reserves: true, take: (room, active) => claimTurns(ledger, kind, room, active) };
    this.#pump = new Pump(queue, slots, log);
    ledger.on("turnsDue", (dueKind) => dueKind === kind && this.#pump.wake());
    ledger.on("changed", (turnId) => turnId ?? log.inBackground("look for cancelled turns", this.#dropLostClaims()));
  }

  get part(): Supervised {
    return this.#pump;
  }

  /** The turns that this process is running. */
  get running(): Turn[] {
    return this.#pump.active.map(({ turn }) => turn);
  }

  /** Aborts the runs whose turn has been cancelled. */
  async #dropLostClaims(): Promise<void> {
    const { active } = this.#pump;
    if (active.length === 0) return;
    const running = await runningTurns(this.ledger.store.read, this.ledger);
    for (const claim of active) {
      const holds = running.some(({ id, epoch }) => id === claim.turn.id && epoch === claim.turn.epoch);
      if (!holds) this.#pump.abort(claim, new ClaimLost(`Turn ${claim.turn.id} is no longer ours.`));
    }
  }

  stop(graceMs: number): Promise<void> {
    return this.#pump.stop(graceMs);
  }

  async #work(claim: Claim, signal: AbortSignal): Promise<void> {
    const journal = new TurnJournal(this.ledger, claim, signal);
    const turn = claim.turn.id;
    this.ledger.emit("started", claim);
    try {
      try {
        const outcome = await this.options.run(claim, journal, signal);
        await journal.answer(outcome);
        this.options.log.info(outcome.kind === "silent" ? "Turn ended in silence" : "Turn answered", { turn });
      } catch (error) {
        if (error instanceof Suspended) this.options.log.info(`Turn waits: ${error.message}`, { turn });
        else await this.#settle(claim, journal, signal.aborted ? signal.reason : error);
      }
    } catch (error) {
      if (!(error instanceof ClaimLost)) throw error;
      const orMoved = this.ledger.jobs ? ", or moved to another node," : "";
      this.options.log.info(`Turn was cancelled${orMoved} while it ran`, { turn });
    }
    // In a conversation, what comes next may be of another kind, and a command may have cancelled something.
    if (claim.request.session) this.ledger.wakeWorkers();
    this.ledger.emit("changed", turn);
  }

  async #settle(claim: Claim, journal: TurnJournal, error: unknown): Promise<void> {
    const { log, mask } = this.options;
    const turn = claim.turn.id;
    if (error instanceof ClaimLost) throw error;
    if (error instanceof Stopping) return journal.release();
    const fault = error instanceof StorageError ? new Fault("transient", error.message) : error;
    if (!(fault instanceof Fault)) {
      log.error("Turn failed unexpectedly", error, { turn });
      return journal.park(mask(`Kerux failed unexpectedly: ${messageOf(error)}. The log has the stack.`));
    }
    if (fault.kind === "permanent" || (journal.isLongWait(fault) && claim.request.watched))
      return journal.park(fault.message);
    const dueAt = await journal.wait(fault);
    log.info(`Turn waits: ${fault.message}`, { turn, retry_in: formatDuration(Math.max(0, dueAt - Date.now())) });
  }
}
