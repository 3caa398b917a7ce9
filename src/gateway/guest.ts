import type { Lock } from "../base/lock.ts";
import type { Log } from "../base/log.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import { openForWork } from "../health/left-behind.ts";
import { ledgerOf } from "../home/ledger-place.ts";
import type { Settings } from "../home/settings.ts";
import type { Intake } from "../ledger/intake.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { Monitor } from "../ledger/monitor.ts";
import { handOver, reapRunners, registerRunner } from "../ledger/runners.ts";
import type { Store } from "../store/store.ts";
import { openLog } from "./profile-log.ts";
import type { Setup } from "./setup.ts";
import { Workers } from "./workers.ts";

/**
 * A process that runs turns of its own on a profile's ledger, as a terminal chat does. It does not own the profile, so
 * a gateway may come and go beside it, and its commands run in its own folder and environment.
 */
export class Guest implements ChannelProfile {
  readonly name: string;
  readonly leads = false;
  readonly log: Log;
  readonly ledger: Ledger;
  readonly intake: Intake;
  readonly monitor: Monitor;
  readonly #workers: Workers;
  readonly #lock: Lock;
  readonly #stopWatching: () => void;

  private constructor(
    readonly setup: Setup,
    store: Store,
    { runner, lock }: { runner: string; lock: Lock },
    private readonly warn: (message: string) => void,
  ) {
    this.name = setup.home.profile;
    this.#lock = lock;
    this.log = openLog(setup, ({ level, msg, incident }) => {
      // A model's faults are shown with the turn that meets them.
      if (level === "error" || (level === "warn" && incident && !String(incident).startsWith("provider."))) warn(msg);
    });
    this.ledger = new Ledger(store, this.name, runner);
    this.#workers = new Workers(setup, this.ledger, this.log, {
      findRoute: () => undefined,
      refresh: () => this.refresh(),
    });
    this.intake = this.#workers.intake;
    this.monitor = this.#workers.monitor;
    this.#stopWatching = store.onOutsideChange(() => this.ledger.wakeWorkers());
  }

  /** @param warn is told of errors and incidents in the log, and of settings files that break. */
  static async open(setup: Setup, warn: (message: string) => void): Promise<Guest> {
    const store = await openForWork(ledgerOf(setup.home));
    const guest = new Guest(setup, store, await registerRunner(store, setup.home.dir), warn);
    await reapRunners(guest.ledger, setup.home.dir);
    return guest;
  }

  get settings(): Settings {
    return this.setup.settings;
  }

  refresh(): void {
    if (!this.setup.refresh()) return;
    for (const { evidence } of this.setup.brokenFiles) this.warn(`The last good settings stay in use. ${evidence}`);
  }

  /** Whatever it has not finished is ended, or left to the gateway if it is a message to send. */
  async close(): Promise<void> {
    this.#stopWatching();
    await this.#workers.stop();
    this.ledger.removeAllListeners();
    this.#lock.release();
    const { store, runner } = this.ledger;
    try {
      await (store.cluster
        ? store.write((tx) => handOver(tx, this.name, runner))
        : reapRunners(this.ledger, this.setup.home.dir));
    } finally {
      // An open store would keep the process alive. Its lock is free, so a gateway clears up after it.
      await store.close();
      this.log.close();
    }
  }
}
