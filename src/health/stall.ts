import type { Problem } from "../base/findings.ts";
import { formatDuration } from "../base/time.ts";
import type { Unfinished } from "./backlog.ts";
import type { WakingClock } from "./clock.ts";

export const STALLED = { findings: ["turn.stalled"] };

/** About the oldest work, once it is late. Its words stay the same while the cause does, since each change is a commit. */
export function stallsIn(work: readonly Unfinished[], clock: WakingClock, limitMs: number): Problem[] {
  const late = work.find(({ since }) => clock.since(since) >= limitMs);
  if (!late) return [];
  const { id, source, route, state, cause } = late;
  const what = `Work has been undelivered for over ${formatDuration(limitMs)}`;
  const evidence = `${what}. The oldest, ${id} (${source}/${route}), is ${state}${cause ? `: ${cause}` : "."}`;
  return [{ finding: "turn.stalled", subject: "ledger", evidence }];
}
