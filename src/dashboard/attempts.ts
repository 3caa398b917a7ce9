import { MINUTE } from "../base/time.ts";

const WINDOW = 5 * MINUTE;
const PER_ADDRESS = 10;
const IN_ALL = 100;

/** Limits guesses. An attempt counts from its start, so that a burst cannot outrun its own results. */
export class Attempts {
  #recent: { address: string; at: number }[] = [];

  /** How long the address must wait, or else 0, and the attempt is counted. */
  begin(address: string): number {
    const now = performance.now();
    this.#recent = this.#recent.filter(({ at }) => now - at < WINDOW);
    const own = this.#recent.filter((attempt) => attempt.address === address);
    const oldest = own.at(-PER_ADDRESS) ?? this.#recent.at(-IN_ALL);
    if (oldest) return oldest.at + WINDOW - now;
    this.#recent.push({ address, at: now });
    return 0;
  }

  /** Takes back one attempt and no more, since a guesser may share a proxy's address with the user. */
  succeed(address: string): void {
    const at = this.#recent.findLastIndex((attempt) => attempt.address === address);
    if (at >= 0) this.#recent.splice(at, 1);
  }
}
