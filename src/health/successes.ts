import { MINUTE } from "../base/time.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import { readCursor, saveCursor } from "../ledger/cursors.ts";
import type { Successes } from "../ledger/monitor.ts";

const CURSOR = "successes";
const SAVE_INTERVAL = 10 * MINUTE;

/** Keeps the monitor's last successes across restarts. */
export class SuccessRecord {
  #savedAt = 0;
  #saved = "";

  constructor(private readonly profile: ChannelProfile) {}

  async load(): Promise<void> {
    const { ledger, monitor, name } = this.profile;
    Object.assign(monitor.successes, (await readCursor<Successes>(ledger.store.read, name, CURSOR))?.value);
    this.#saved = JSON.stringify(monitor.successes);
  }

  check(now: number): void {
    if (now - this.#savedAt < SAVE_INTERVAL) return;
    this.#savedAt = now;
    this.save();
  }

  save(): void {
    const { ledger, monitor, name, log } = this.profile;
    const text = JSON.stringify(monitor.successes);
    if (text === this.#saved) return;
    this.#saved = text;
    const saving = ledger.store.write((tx) => saveCursor(tx, name, CURSOR, monitor.successes));
    log.inBackground("record the last successes", saving);
  }
}
