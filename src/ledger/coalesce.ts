import { formatLocalTime } from "../base/time.ts";
import { keepKey } from "./intake.ts";
import type { TurnJournal } from "./journal.ts";
import type { Ledger } from "./ledger.ts";
import { readRequest } from "./requests.ts";
import { cancel } from "./transitions.ts";
import type { Db, Hold, NewTurn } from "./types.ts";

// Every message of a burst is stored as a turn. It is held for a while, and a later one cancels it.

export interface Group {
  key: string;
  windowMs: number;
  /** Counted from the first message, so that a steady stream cannot put the work off for ever. */
  maxWaitMs: number;
}

/** For `Intake.accept`: cancels the group's held turn, and returns the new one, held in its place. Wake the workers after the commit. */
export async function coalesce(tx: Db, ledger: Ledger, turn: NewTurn, group: Group): Promise<NewTurn> {
  const now = Date.now();
  const key = `group:${group.key}`;
  const earlier = await tx
    .selectFrom("turn_keys as keys")
    .innerJoin("turns", "turns.id", "keys.turn_id")
    .selectAll("turns")
    .where((eb) =>
      eb.and({ "keys.profile": ledger.profile, "keys.source": turn.source, "keys.route": turn.route, "keys.key": key }),
    )
    .where("keys.expires_at", ">", now)
    .where("turns.finished_at", "is", null)
    .where("turns.retries", "=", 0)
    .executeTakeFirst();
  const held = earlier && (await readRequest(tx, earlier.id)).hold;
  // One whose hold is over may have begun its work.
  const isReplaced = earlier && held && held.until > now;
  if (isReplaced) await cancel(tx, earlier, `Superseded by ${turn.id}, a later event with the same coalesce key.`);

  const since = isReplaced ? held.since : now;
  const hold = { since, until: Math.min(now + group.windowMs, since + group.maxWaitMs) };
  await keepKey(tx, ledger.profile, { ...turn, key, keyLifeMs: hold.until - now });
  return { ...turn, maxAgeMs: turn.maxAgeMs + hold.until - now, request: { ...turn.request, hold } };
}

/** @throws Suspended until the hold is over. */
export function sitOut(journal: TurnJournal, { until }: Hold): Promise<void> {
  const reason = `It is held until ${formatLocalTime(until)}, in case a later event replaces it (coalesce).`;
  return journal.obtain<void>(async () => (Date.now() < until ? { reason, until } : { value: undefined }));
}
