import { type Expression, type RawBuilder, sql } from "kysely";
import type { Db } from "../store/store.ts";

// Only the oldest unfinished turn of a conversation, and the oldest owed part of a lane, has a due time.
// Finding work therefore costs the same however long the queues behind them are.

/** A literal, because SQLite uses a partial index only for a condition that it can read. */
export const OWED: RawBuilder<"owed"> = sql.lit("owed");

export const NEXT_POSITION: Expression<number> = sql`(select coalesce(max(position), 0) + 1 from turns)`;

/** True of a row of `turns` that has not reached its end: it is under way, parked, or its reply is owed. */
export const STILL_OPEN: RawBuilder<boolean> = sql`(turns.finished_at is null or turns.state = 'parked'
  or exists (select 1 from outbox where outbox.turn_id = turns.id and outbox.state = 'owed'))`;

/** Call after a turn joins or leaves a conversation. */
export async function advanceConversation(tx: Db, profile: string, conversation: string): Promise<void> {
  await sql`
    update turns set due_at = ${Date.now()}
    where position = (
      select min(position) from turns where profile = ${profile} and conversation = ${conversation} and finished_at is null
    ) and state = 'queued' and due_at is null`.execute(tx);
}

/** Call after a part joins or leaves a lane. */
export async function advanceLane(tx: Db, profile: string, lane: string): Promise<void> {
  await sql`
    update outbox set due_at = ${Date.now()}
    where id = (select min(id) from outbox where profile = ${profile} and lane = ${lane} and state = 'owed')
      and due_at is null`.execute(tx);
}
