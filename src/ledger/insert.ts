import type { Db } from "../store/store.ts";
import { UNSCHEDULED } from "./backoff.ts";
import type { Ledger } from "./ledger.ts";
import { advanceConversation, NEXT_POSITION } from "./order.ts";
import type { NewTurn } from "./types.ts";

/** Whose work a new turn is, and how they hear of it. */
export type Taker = Pick<Ledger, "profile" | "runner" | "emit">;

/** Inserts the turn and lets its conversation advance. */
export async function insertTurn(tx: Db, ledger: Taker, turn: Omit<NewTurn, "key" | "keyLifeMs">): Promise<void> {
  const { id, source, route, kind, conversation, request, profile = ledger.profile } = turn;
  const { runner } = ledger;
  const now = Date.now();
  await tx
    .insertInto("turns")
    .values({
      ...{ id, profile, runner, source, route, kind, conversation, delivery_id: turn.deliveryId },
      ...{ ...UNSCHEDULED, epoch: 0, attempts: 0, crashes: 0, retries: 0 },
      parent_id: turn.parentId ?? null,
      awaited: request.watched || request.delegation || request.member ? 1 : 0,
      position: NEXT_POSITION,
      state: "queued",
      received_at: now,
      deadline: now + turn.maxAgeMs,
    })
    .execute();
  await tx
    .insertInto("contents")
    .values({ turn_id: id, payload: turn.payload, request: JSON.stringify(request) })
    .execute();
  await advanceConversation(tx, profile, conversation);
  ledger.emit("turnsDue", kind);
}
