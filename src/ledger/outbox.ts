import { type Insertable, sql } from "kysely";
import type { Fault } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { MINUTE } from "../base/time.ts";
import type { OutboxTable } from "../store/schema.ts";
import type { Db } from "../store/store.ts";
import { reschedule, UNSCHEDULED } from "./backoff.ts";
import { advanceLane, OWED } from "./order.ts";
import { appendStep } from "./steps.ts";
import { park } from "./transitions.ts";
import type { Delivery, Part, Target, Turn } from "./types.ts";

/** A reply that comes just before its turn's deadline still gets this long to go out. */
const LEAST_TIME_TO_SEND = 5 * MINUTE;

export function describeTarget({ channel, address }: Target): string {
  return [channel, ...Object.values(address)].join(":");
}

export async function oweReply(tx: Db, turn: Turn, deliveries: Delivery[]): Promise<void> {
  const earlier = turn.retries > 0 ? await takeBackUnsent(tx, turn.id) : { unsent: [], begun: new Set<number>() };
  const deadline = Math.max(turn.deadline, Date.now() + Math.min(LEAST_TIME_TO_SEND, turn.deadline - turn.received_at));
  const fresh = { ...UNSCHEDULED, state: "owed", attempts: 0, deadline } as const;

  for (const [index, { target, lane, bodies }] of deliveries.entries()) {
    // A reply that was partly sent goes on where it stopped. Any other starts afresh, at today's address.
    const parts: Insertable<OutboxTable>[] = earlier.begun.has(index)
      ? earlier.unsent
          .filter((part) => part.target_index === index)
          .map(({ id: _id, ...part }) => ({ ...part, ...fresh }))
      : bodies.map((body, at) => ({
          ...fresh,
          ...{ turn_id: turn.id, profile: turn.profile, target_index: index, lane },
          ...{ part: at + 1, part_count: bodies.length, target: JSON.stringify(target), body: JSON.stringify(body) },
        }));
    for (const part of parts) await tx.insertInto("outbox").values(part).execute();
    if (parts[0]) await advanceLane(tx, turn.profile, parts[0].lane);
  }
}

async function takeBackUnsent(tx: Db, turnId: string): Promise<{ unsent: Part[]; begun: Set<number> }> {
  const parts = await readParts(tx, turnId);
  const held = parts.filter((part) => part.state === "parked" || part.state === "cancelled");
  for (const { id } of held) await tx.deleteFrom("outbox").where("id", "=", id).execute();
  return {
    unsent: held,
    begun: new Set(parts.filter((part) => !held.includes(part)).map((part) => part.target_index)),
  };
}

export function readParts(db: Db, turnId: string): Promise<Part[]> {
  return db.selectFrom("outbox").selectAll().where("turn_id", "=", turnId).orderBy("id").execute();
}

/** The head of each lane, soonest first. */
export async function nextParts(db: Db, profile: string, limit: number): Promise<Part[]> {
  const query = sql<Part>`
    select * from outbox where profile = ${profile} and due_at is not null order by due_at, id limit ${limit}`;
  return (await query.execute(db)).rows;
}

function sendStep(part: Part): { type: "send"; target: string; part: number; of: number } {
  return { type: "send", target: describeTarget(JSON.parse(part.target)), part: part.part, of: part.part_count };
}

/** Also for a part that was cancelled on its way out: it did arrive. */
export async function confirmPart(tx: Db, part: Part): Promise<void> {
  await tx
    .updateTable("outbox")
    .set({ ...UNSCHEDULED, state: "sent", sent_at: Date.now(), attempts: part.attempts + 1 })
    .where((eb) => eb.and({ id: part.id, turn_id: part.turn_id }))
    .execute();
  await appendStep(tx, part.turn_id, sendStep(part));
  await advanceLane(tx, part.profile, part.lane);
}

/** Schedules another try, or parks the turn and returns it with the reason. */
export async function failPart(tx: Db, part: Part, fault: Fault): Promise<{ turn: Turn; reason: string } | undefined> {
  const step = sendStep(part);
  await appendStep(tx, part.turn_id, { ...step, status: fault.status, error: fault.message });
  const stillOwed = await tx
    .updateTable("outbox")
    .set({ ...reschedule(part, fault), attempts: part.attempts + 1 })
    .where((eb) => eb.and({ id: part.id, turn_id: part.turn_id, state: "owed" }))
    .returning("id")
    .executeTakeFirst();
  if (!stillOwed || (fault.kind !== "permanent" && Date.now() < part.deadline)) return undefined;

  const tooOld = fault.kind === "permanent" ? "" : " before max_age ran out";
  const reason = `The reply could not be sent to ${step.target}${tooOld}: ${fault.message}`;
  // The rest of this reply would make no sense without the part. Other replies in the lane go ahead.
  await tx
    .updateTable("outbox")
    .set({ ...UNSCHEDULED, state: "parked", reason: oneLine(fault.message) })
    .where((eb) => eb.and({ turn_id: part.turn_id, target_index: part.target_index }))
    .where("state", "=", OWED)
    .execute();
  await advanceLane(tx, part.profile, part.lane);
  const turn = await tx.selectFrom("turns").selectAll().where("id", "=", part.turn_id).executeTakeFirstOrThrow();
  await park(tx, turn, reason);
  return { turn, reason };
}
