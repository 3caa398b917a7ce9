import type { Log } from "../base/log.ts";
import { plural } from "../base/text.ts";
import { HOUR, parseDuration } from "../base/time.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Monitor } from "../ledger/monitor.ts";
import { pruneKeys, prunePayloads, pruneRecords } from "../ledger/prune.ts";
import { DailySnapshot } from "./daily-snapshot.ts";
import type { Setup } from "./setup.ts";

export interface HousekeepingParts {
  setup: Setup;
  ledger: Ledger;
  monitor: Monitor;
  log: Log;
}

/** Prunes the profile's part of the ledger, and sees to the daily snapshot: at the start, and then every hour. */
export class Housekeeping {
  readonly #stopping = new AbortController();
  readonly #snapshot: DailySnapshot;
  #round: Promise<void> | undefined;
  #nextRound = 0;

  constructor(private readonly parts: HousekeepingParts) {
    this.#snapshot = new DailySnapshot(parts);
  }

  /** Returns at once. What is due is done in the background. */
  tick(): void {
    if (this.#round || this.#stopping.signal.aborted || Date.now() < this.#nextRound) return;
    this.#nextRound = Date.now() + HOUR;
    this.#round = this.#work(this.#stopping.signal).finally(() => {
      this.#round = undefined;
    });
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#round;
    this.#snapshot.close();
  }

  async #work(signal: AbortSignal): Promise<void> {
    const { log, ledger } = this.parts;
    await this.#prune(signal).catch((error: unknown) => log.couldNot("prune the ledger", error));
    if (ledger.store.cluster) return;
    await this.#snapshot.takeIfDue(signal).catch((error: unknown) => log.couldNot("take the daily snapshot", error));
  }

  async #prune(signal: AbortSignal): Promise<void> {
    const { setup, ledger, log } = this.parts;
    await pruneKeys(ledger, signal);
    await ledger.store.cluster?.prune();
    const kept = setup.settings.config.storage.keep_payloads;
    const lifetime = parseDuration(kept);
    if (lifetime === undefined) return;
    const cutoff = Date.now() - lifetime;
    await pruneRecords(ledger, cutoff, signal);
    const pruned = await prunePayloads(ledger, cutoff, signal);
    if (pruned > 0) log.info(`Pruned the payloads of ${plural(pruned, "message")} that ended over ${kept} ago`);
  }
}
