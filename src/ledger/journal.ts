import { type Fault, Suspended } from "../base/errors.ts";
import type { Step } from "../base/steps.ts";
import { oneLine } from "../base/text.ts";
import { SECOND } from "../base/time.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { reschedule } from "./backoff.ts";
import type { Ledger } from "./ledger.ts";
import { oweReply } from "./outbox.ts";
import { tellChat } from "./posts.ts";
import { saveRequest } from "./requests.ts";
import { appendEvent, appendStep, readSteps } from "./steps.ts";
import { finish, park } from "./transitions.ts";
import type { Answer, Claim, Outcome, Turn, TurnRequest } from "./types.ts";

/** How long a turn goes on trying before its caller, or its chat, is told of the fault. */
const CALLERS_PATIENCE = 10 * SECOND;

const readEpoch = prepared(({ id }: { id: string }, tx) => tx.selectFrom("turns").select("epoch").where("id", "=", id));
const setSession = prepared(({ id, session }: Pick<Turn, "id" | "session">, tx) =>
  tx.updateTable("turns").set({ session }).where("id", "=", id),
);

/** The turn was cancelled or claimed again, so this run may write nothing more. */
export class ClaimLost extends Error {}

/** Why a turn gives up its slot, and when it is to look again if nothing wakes it. */
export interface Pause {
  reason: string;
  until: number;
}

/** Everything that one run of a turn reads and writes. Each write checks that the claim still holds. */
export class TurnJournal {
  readonly #turn: Turn;
  readonly #isMember: boolean;

  constructor(
    readonly ledger: Ledger,
    claim: Claim,
    private readonly signal: AbortSignal,
  ) {
    this.#turn = { ...claim.turn };
    this.#isMember = !!claim.request.member;
  }

  /** How long its current run of failures has lasted. */
  get failingFor(): number {
    return Date.now() - (this.#turn.failing_since ?? Date.now());
  }

  /** Whether the wait for `fault` to pass is more than a moment. */
  isLongWait(fault: Fault): boolean {
    return fault.kind === "operator" || this.failingFor + (fault.retryAfterMs ?? 0) >= CALLERS_PATIENCE;
  }

  /** The steps of earlier runs. */
  async read(): Promise<Step[]> {
    return this.#turn.epoch === 1 ? [] : readSteps(this.ledger.store.read, this.#turn.id);
  }

  async payload(): Promise<Uint8Array> {
    const contents = this.ledger.store.read.selectFrom("contents").where("turn_id", "=", this.#turn.id);
    return (await contents.select("payload").executeTakeFirstOrThrow()).payload;
  }

  replaceRequest(request: TurnRequest): Promise<void> {
    return this.write((tx, turn) => saveRequest(tx, turn.id, request));
  }

  /** @param before runs in the same commit, and returns the key of the session that the step belongs to. */
  async append(step: Step, before?: (tx: Db) => Promise<string>): Promise<void> {
    await this.write(async (tx, turn) => {
      const session = (await before?.(tx)) ?? null;
      await appendStep(tx, turn.id, step, session);
      if (step.type === "prompt" && session) await setSession(tx, { id: turn.id, session });
      // Progress ends a run of failures, and clears the turn of having caused the crashes.
      if (step.type === "model_reply" && (turn.failing_since !== null || turn.crashes > 0)) {
        const cleared = { failing_since: null, crashes: 0, reason: null };
        await tx.updateTable("turns").set(cleared).where("id", "=", turn.id).execute();
        Object.assign(turn, cleared);
      }
    });
    this.ledger.emit("recorded", this.#turn.id, step);
  }

  /** The answer and the parts that it owes go into one commit. */
  async answer(outcome: Outcome): Promise<void> {
    await this.write(async (tx, turn) => {
      await outcome.effect?.(tx);
      await finish(tx, turn, "answered", null);
      const { reply, result }: Answer = outcome.kind === "silent" ? { reply: "[SILENT]" } : outcome;
      await appendStep(tx, turn.id, { type: "event", event: "answered", detail: reply, result });
      if (this.#isMember) this.ledger.wakeOthers();
      if (outcome.kind === "silent" || outcome.deliveries.length === 0) return;
      await oweReply(tx, turn, outcome.deliveries);
      this.ledger.emit("partsDue");
    });
    this.ledger.emit("answered", this.#turn);
  }

  /** Schedules the next attempt and frees the slot, and tells the chat of a long wait. Returns when it ends. */
  wait(fault: Fault): Promise<number> {
    return this.write(async (tx, turn) => {
      const schedule = reschedule(turn, fault);
      await tx
        .updateTable("turns")
        .set({ ...schedule, state: "waiting", crashes: 0 })
        .where("id", "=", turn.id)
        .execute();
      if (schedule.reason !== turn.reason) await appendEvent(tx, turn.id, "waiting", schedule.reason);
      const notice = `Your message is stored, and will be answered when this is over: ${fault.message}`;
      if (this.isLongWait(fault)) await tellChat(tx, this.ledger, turn, "delayed", notice);
      return schedule.due_at;
    });
  }

  /**
   * Gets what the turn needs from someone else, or else makes it wait, which costs no attempt.
   * Looking and waiting are one commit, so that no answer can slip in between.
   * @throws Suspended
   */
  async obtain<T>(look: (tx: Db, turn: Turn) => Promise<{ value: T } | Pause>): Promise<T> {
    const found = await this.write(async (tx, turn) => {
      const result = await look(tx, turn);
      if ("value" in result) return result;
      const waiting = { due_at: Math.min(result.until, turn.deadline), reason: oneLine(result.reason), needs_setup: 0 };
      await tx
        .updateTable("turns")
        .set({ ...waiting, state: "waiting", crashes: 0, attempts: turn.attempts - 1 })
        .where("id", "=", turn.id)
        .execute();
      return result;
    });
    if ("value" in found) return found.value;
    throw new Suspended(found.reason);
  }

  async park(reason: string): Promise<void> {
    await this.write((tx, turn) => park(tx, turn, reason));
    this.ledger.emit("parked", this.#turn, reason);
  }

  /** Hands the turn back at a planned stop, which costs it no attempt. */
  release(): Promise<void> {
    return this.write(async (tx, turn) => {
      await tx
        .updateTable("turns")
        .set({ state: "queued", due_at: turn.received_at, attempts: turn.attempts - 1 })
        .where("id", "=", turn.id)
        .execute();
      await appendEvent(tx, turn.id, "interrupted", "The gateway was stopped. The turn resumes at the next start.");
    });
  }

  write<T>(work: (tx: Db, turn: Turn) => Promise<T>): Promise<T> {
    return this.ledger.persist(this.signal, async (tx) => {
      const [stored] = await readEpoch(tx, { id: this.#turn.id });
      if (stored?.epoch !== this.#turn.epoch) throw new ClaimLost(`Turn ${this.#turn.id} is no longer ours.`);
      return work(tx, this.#turn);
    });
  }
}
