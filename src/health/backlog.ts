import { sql } from "kysely";
import { OWED } from "../ledger/order.ts";
import { greatest, numberAt } from "../store/dialect.ts";
import type { Db } from "../store/store.ts";

/** The source of the turns that carry alerts. They are no work that anyone waits for. */
export const ALERT_SOURCE = "alert";

/** Parts are owed in the order of their answers, so the longest wait is among the first few. */
const OWED_SAMPLE = 100;
/** Turns come in the order of arrival, but the wait of the first may have begun anew. */
const TURN_SAMPLE = 16;

export interface Unfinished {
  id: string;
  source: string;
  route: string;
  state: "queued" | "running" | "waiting" | "owed";
  cause: string | null;
  /** When it was accepted, last brought back by a retry, or released from a deliberate wait. */
  since: number;
}

const RETRIED_AT = sql`case when turns.retries > 0 then (select max(at) from steps
  where turn_id = turns.id and type = 'event' and data like '%"event":"retried"%') end`;

/** The questions that keep the turn waiting, its own or its conversation's. */
const ITS_QUESTIONS = sql`questions where questions.profile = turns.profile
  and (questions.conversation = turns.conversation or questions.turn_id = turns.id)`;

const ANSWERED_AT = sql`(select max(closed_at) from ${ITS_QUESTIONS}
  and closed_at <= coalesce(turns.finished_at, closed_at))`;

/**
 * The longest wait in each state, the longest of all first. It reads a few rows however long the queue is. A
 * deliberate wait, for a user's answer or for a burst to end, does not count, neither while it lasts nor afterwards.
 */
export async function oldestWork(db: Db, profile: string): Promise<Unfinished[]> {
  const heldUntil = sql`case when turns.source = 'webhook'
    then (select ${numberAt(db, "request", ["hold", "until"])} from contents where turn_id = turns.id) end`;
  const restarts = [RETRIED_AT, heldUntil, ANSWERED_AT].map((time) => sql`coalesce(${time}, 0)`);
  const since = greatest(db, [sql`turns.received_at`, ...restarts]);
  // A running turn keeps the reason of its last wait, which is a cause only if that was a failure.
  const cause = sql`case when state != 'running' or failing_since is not null then reason end`;
  const heads = ["queued", "running", "waiting"].map(
    (state) => sql`select * from (
      select id, source, route, state, ${cause} as cause, ${since} as since from turns where id in (
        select id from turns
        where profile = ${profile} and state = ${state} and runner = '' and source != ${ALERT_SOURCE}
          and not exists (select 1 from ${ITS_QUESTIONS} and closed_at is null)
          and coalesce(${heldUntil}, 0) <= ${Date.now()}
        order by position limit ${TURN_SAMPLE})
      order by since, position limit 1) as head`,
  );
  const owed = sql`select * from (
    select turns.id, source, route, 'owed' as state, outbox.reason as cause, ${since} as since
    from outbox join turns on turns.id = outbox.turn_id
    where outbox.id in (
      select id from outbox where profile = ${profile} and state = ${OWED} order by id + 0 limit ${OWED_SAMPLE}
    ) and source != ${ALERT_SOURCE} and outbox.runner = ''
    order by since, outbox.id limit 1) as head`;
  const { rows } = await sql<Unfinished>`${sql.join([...heads, owed], sql` union all `)}`.execute(db);
  return rows.toSorted((a, b) => a.since - b.since);
}

/** From the indexes alone, so a terminal chat's turns count too. */
export async function countQueues(db: Db, profile: string): Promise<{ turns: Record<string, number>; parts: number }> {
  const turns: Record<string, number> = {};
  const count = async (from: unknown): Promise<number> =>
    Number((await sql<{ n: number }>`select count(*) as n from ${from}`.execute(db)).rows[0]?.n);
  for (const state of ["queued", "running", "waiting", "parked"])
    turns[state] = await count(sql`turns where profile = ${profile} and state = ${state}`);
  return { turns, parts: await count(sql`outbox where profile = ${profile} and state = ${OWED}`) };
}

/** Reuses an answer for 50 times as long as it took to get, so that asking never takes over 2% of the time. */
export function thrifty<T>(ask: () => Promise<T>): () => Promise<T> {
  let last: { value: T; goodUntil: number } | undefined;
  return async () => {
    const began = performance.now();
    if (last && began < last.goodUntil) return last.value;
    const value = await ask();
    const now = performance.now();
    last = { value, goodUntil: now + Math.min(3000, 50 * (now - began)) };
    return value;
  };
}
