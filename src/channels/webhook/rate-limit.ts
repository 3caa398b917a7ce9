import { MINUTE, SECOND } from "../../base/time.ts";

/** A sliding minute for each route. */
export class RateLimiter {
  readonly #arrivals = new Map<string, number[]>();

  /** Counts the request and returns 0, or returns the seconds until there is room for it. */
  admit(route: string, limit: number): number {
    const now = Date.now();
    const arrivals = this.#arrivals.get(route) ?? [];
    this.#arrivals.set(route, arrivals);
    while ((arrivals[0] ?? now) <= now - MINUTE) arrivals.shift();
    if (arrivals.length >= limit) return Math.ceil(((arrivals.at(-limit) ?? now) + MINUTE - now) / SECOND);
    arrivals.push(now);
    return 0;
  }
}
