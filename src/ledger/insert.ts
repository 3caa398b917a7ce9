import { prepared } from "../store/prepared.ts";
import type { ContentsTable } from "../store/schema.ts";
import type { Db } from "../store/store.ts";
import { UNSCHEDULED } from "./backoff.ts";
import type { Ledger } from "./ledger.ts";
import { advanceConversation, NEXT_POSITION } from "./order.ts";
import type { NewTurn, Turn } from "./types.ts";

/** Whose work a new turn is. Unless it is a ledger, the caller wakes the workers after the commit. */
export type Taker = Pick<Ledger, "profile" | "runner"> & Partial<Pick<Ledger, "emit">>;

const FRESH = { ...UNSCHEDULED, state: "queued", epoch: 0, attempts: 0, crashes: 0, retries: 0 } as const;
const insertRow = prepared((row: Omit<Turn, keyof typeof FRESH | "position" | "session" | "finished_at">, tx) =>
  tx.insertInto("turns").values({ ...row, ...FRESH, position: NEXT_POSITION }),
);
const insertContents = prepared((row: ContentsTable, tx) => tx.insertInto("contents").values(row));

/** Inserts the turn and lets its conversation advance. */
export async function insertTurn(tx: Db, ledger: Taker, turn: Omit<NewTurn, "key" | "keyLifeMs">): Promise<void> {
  const { id, source, route, kind, conversation, request, profile = ledger.profile } = turn;
  const { runner } = ledger;
  const now = Date.now();
  await insertRow(tx, {
    ...{ id, profile, runner, source, route, kind, conversation, delivery_id: turn.deliveryId },
    parent_id: turn.parentId ?? null,
    awaited: request.watched || request.delegation || request.member ? 1 : 0,
    received_at: now,
    deadline: now + turn.maxAgeMs,
  });
  await insertContents(tx, { turn_id: id, payload: turn.payload, request: JSON.stringify(request) });
  await advanceConversation(tx, profile, conversation);
  ledger.emit?.("turnsDue", kind);
}
