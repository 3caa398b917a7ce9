import { MINUTE, SECOND } from "../../base/time.ts";
import type { Ledger } from "../../ledger/ledger.ts";

/** A sliding minute for each route. The nodes of a cluster share it. */
export class RateLimiter {
  readonly #arrivals = new Map<string, number[]>();

  /** Counts the request and returns 0, or returns the seconds until there is room for it. */
  async admit({ profile, store }: Ledger, route: string, limit: number): Promise<number> {
    if (store.cluster)
      return Math.ceil((await store.cluster.admit(`webhook/${profile}/${route}`, limit, MINUTE)) / SECOND);
    const now = Date.now();
    const arrivals = this.#arrivals.get(route) ?? [];
    this.#arrivals.set(route, arrivals);
    while ((arrivals[0] ?? now) <= now - MINUTE) arrivals.shift();
    if (arrivals.length >= limit) return Math.ceil(((arrivals.at(-limit) ?? now) + MINUTE - now) / SECOND);
    arrivals.push(now);
    return 0;
  }
}
