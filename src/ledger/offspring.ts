import type { TurnJournal } from "./journal.ts";
import { spawn } from "./posts.ts";
import type { TurnRequest } from "./types.ts";
import { type Ending, readEnding } from "./watch.ts";

/**
 * Starts the children, at most `atOnce` at a time, and gives their endings once all have ended.
 * @throws Suspended until then.
 */
export function runChildren(
  journal: TurnJournal,
  name: string,
  requests: readonly TurnRequest[],
  atOnce: number,
): Promise<Ending[]> {
  return journal.obtain<Ending[]>(async (tx, parent) => {
    const endings: Ending[] = [];
    let open = 0;
    for (const [at, request] of requests.entries()) {
      if (open === atOnce) break;
      const id = `${parent.id}-${name}-${at + 1}`;
      await spawn(tx, journal.ledger, parent, id, request, id);
      const ending = await readEnding(tx, id);
      if (ending) endings.push(ending);
      else open++;
    }
    const reason = `${requests.length - endings.length} of its ${requests.length} delegated tasks have not ended.`;
    return open === 0 ? { value: endings } : { reason, until: parent.deadline };
  });
}
