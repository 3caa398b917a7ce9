import type { ApiProfile } from "../api/types.ts";
import { Fault, messageOf } from "../base/errors.ts";
import { Pulse, type Supervised } from "../base/pulse.ts";
import { MINUTE, SECOND, within } from "../base/time.ts";
import type { Inlet, Receiver } from "../channels/inlet.ts";
import type { Scope } from "../ledger/monitor.ts";

const HANDOVER_GRACE = 3 * SECOND;
/** How far a receiver's `stop` may overrun its grace before it is left behind. */
const STOP_OVERTIME = 2 * SECOND;
const LONGEST_PAUSE = MINUTE;
const START_PATIENCE = MINUTE;

/** Keeps one inlet running as its settings say. One that cannot start, or that ends, is an incident and is tried again. */
export class Channel implements Supervised {
  /** It is switched on, and is for the node that leads to run. */
  isElsewhere = false;
  /** Stands in while there is no receiver, and for a receiver that has none. */
  readonly #ownPulse = new Pulse(START_PATIENCE);
  readonly #failed: Scope;
  #receiver: Receiver | undefined;
  #setup: string | undefined;
  #syncing: Promise<void> | undefined;
  #stopping: Promise<unknown> | undefined;
  #restarts = 0;
  #isOff = false;
  /** Its last fault was no failure to start, so starting again does not show that it is cured. */
  #hasEnded = false;
  #isClosed = false;
  #failures = 0;
  #startedAt = 0;
  #nextTry = 0;

  constructor(
    readonly name: string,
    private readonly inlet: Inlet<ApiProfile>,
    private readonly profile: ApiProfile,
  ) {
    this.#failed = { findings: ["channel.failed"], subject: name };
  }

  /** Undefined when it is switched off. */
  get description(): string | undefined {
    if (this.isElsewhere) return "on the node that leads";
    return this.#setup && (this.#receiver?.description ?? "not receiving; see `kerux status`");
  }

  get pulse(): Pulse | undefined {
    return this.#isOff ? undefined : (this.#receiver?.pulse ?? this.#ownPulse);
  }

  sync(): Promise<void> {
    const restarts = this.#restarts;
    this.#syncing ??= this.#sync(restarts).finally(() => {
      if (restarts === this.#restarts) this.#syncing = undefined;
    });
    return this.#syncing;
  }

  restart(): void {
    this.#restarts++;
    [this.#syncing, this.#nextTry] = [undefined, 0];
    this.#retire(0);
    this.#ownPulse.beat();
    this.profile.log.inBackground(`restart the channel ${this.name}`, this.sync());
  }

  async close(graceMs: number): Promise<void> {
    this.#isClosed = true;
    await within(graceMs, Promise.allSettled([this.#syncing]));
    this.#retire(graceMs);
    await this.#stopping;
  }

  async #sync(restarts: number): Promise<void> {
    const { monitor, settings } = this.profile;
    if (this.#isClosed) return;
    const wanted: string | undefined = JSON.stringify(this.inlet.setup(settings));
    this.isElsewhere = !!wanted && !this.inlet.everywhere && !this.profile.leads;
    const setup = this.isElsewhere ? undefined : wanted;
    this.#isOff = setup === undefined;
    if (setup !== this.#setup) {
      // The node that leads now is starting its own.
      this.#retire(this.isElsewhere ? 0 : HANDOVER_GRACE);
      [this.#setup, this.#failures, this.#nextTry] = [setup, 0, 0];
    }
    await this.#stopping;
    if (setup === undefined) {
      monitor.reconcile(this.#failed);
      monitor.reconcile({ findings: this.inlet.findings });
    } else if (!this.#receiver && !this.#isClosed && performance.now() >= this.#nextTry) await this.#start(restarts);
    if (this.#receiver && !this.#receiver.pulse) this.#ownPulse.succeed();
    else this.#ownPulse.beat();
    if (this.#receiver && (!this.#hasEnded || this.pulse?.isProven)) monitor.reconcile(this.#failed);
  }

  async #start(restarts: number): Promise<void> {
    const isWanted = (): boolean => restarts === this.#restarts;
    this.#startedAt = performance.now();
    try {
      const receiver = await this.inlet.start(this.profile);
      const onEnd = (error: unknown): void => {
        if (this.#receiver !== receiver) return;
        this.#fail(error ?? new Error("It ended by itself."));
        this.#hasEnded = true;
        this.#retire(0);
      };
      receiver.ended.then(onEnd, onEnd);
      if (!isWanted()) return await this.#stop(receiver, 0);
      this.#receiver = receiver;
      this.profile.log.always("info", "Channel started", { channel: this.name, receiving: receiver.description });
      if (this.#isClosed) this.#retire(0);
    } catch (error) {
      if (isWanted()) this.#fail(error);
      else this.profile.log.error(`An abandoned start of the channel ${this.name} failed`, error);
    }
  }

  #fail(error: unknown): void {
    const { monitor, log } = this.profile;
    if (!(error instanceof Fault)) log.error(`The channel ${this.name} failed`, error);
    const finding = (error instanceof Fault && error.finding) || "channel.failed";
    monitor.replace(this.#failed, { finding, subject: this.name, evidence: messageOf(error) });
    const now = performance.now();
    this.#hasEnded = false;
    if (now - this.#startedAt > 10 * LONGEST_PAUSE) this.#failures = 0;
    this.#nextTry = now + Math.min(LONGEST_PAUSE, 2 ** this.#failures++ * SECOND);
  }

  /** No other receiver starts until this one has stopped or been left behind. */
  #retire(graceMs: number): void {
    if (this.#receiver) this.#stopping = this.#stop(this.#receiver, graceMs);
    this.#receiver = undefined;
  }

  async #stop(receiver: Receiver, graceMs: number): Promise<void> {
    const { log } = this.profile;
    const fields = { channel: this.name };
    try {
      const hasStopped = await within(
        graceMs + STOP_OVERTIME,
        receiver.stop(graceMs).then(() => true),
      );
      if (hasStopped) log.always("info", "Channel stopped", fields);
      else log.always("warn", "Channel did not stop in time, and is left behind", fields);
    } catch (error) {
      log.error(`The channel ${this.name} failed to stop`, error);
    }
  }
}
