import type { Fault } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { MINUTE, SECOND } from "../base/time.ts";

const SHORTEST_WAIT = SECOND;
const LONGEST_WAIT = 5 * MINUTE;
/** Asking again does not cure a refused key, and a change of settings ends the wait at once. */
const SHORTEST_SETUP_WAIT = 10 * SECOND;

/** `Retry-After`, or at most half the time that the fault has lasted. */
export function waitAfter(fault: Fault, lastedMs: number): number {
  if (fault.retryAfterMs !== undefined) return Math.ceil(Math.max(SHORTEST_WAIT, fault.retryAfterMs));
  // The jitter spreads a backlog that failed together.
  const wait = Math.min(LONGEST_WAIT, lastedMs / 2) * (0.8 + Math.random() * 0.2);
  return Math.floor(Math.max(fault.kind === "operator" ? SHORTEST_SETUP_WAIT : SHORTEST_WAIT, wait));
}

export interface Schedule {
  due_at: number;
  failing_since: number;
  needs_setup: number;
  reason: string;
}

/** When a turn or a part that has just met `fault` runs next. It comes due by its deadline, to be parked then. */
export function reschedule(row: { failing_since: number | null; deadline: number }, fault: Fault): Schedule {
  const now = Date.now();
  const since = row.failing_since ?? now;
  return {
    due_at: Math.min(now + waitAfter(fault, now - since), row.deadline),
    failing_since: since,
    needs_setup: fault.kind === "operator" ? 1 : 0,
    reason: oneLine(fault.message),
  };
}

export const UNSCHEDULED = { due_at: null, failing_since: null, needs_setup: 0, reason: null } as const;
