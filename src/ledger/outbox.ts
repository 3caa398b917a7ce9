import { sql } from "kysely";
import type { Fault } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { MINUTE } from "../base/time.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { reschedule, UNSCHEDULED } from "./backoff.ts";
import type { Ledger } from "./ledger.ts";
import { advanceLane, OWED } from "./order.ts";
import { appendStep } from "./steps.ts";
import { park } from "./transitions.ts";
import type { Delivery, Parked, Part, PartState, Target, Turn } from "./types.ts";

/** A reply that comes just before its turn's deadline still gets this long to go out. */
const LEAST_TIME_TO_SEND = 5 * MINUTE;
const UNSENT: readonly PartState[] = ["parked", "cancelled"];

const insertPart = prepared((part: Omit<Part, "id" | "sent_at">, tx) => tx.insertInto("outbox").values(part));
// Without `+ 0`, SQLite would plan the statement anew for each limit that is bound to it.
const soonestParts = prepared(
  ({ profile, runner, limit }: Pick<Part, "profile" | "runner"> & { limit: number }) => sql<Part>`
    select * from outbox where profile = ${profile} and runner = ${runner} and due_at is not null
    order by due_at, id limit ${limit} + 0`,
);
const markSent = prepared(({ id, turn_id, ...sent }: Pick<Part, "id" | "turn_id" | "sent_at" | "attempts">, tx) =>
  tx
    .updateTable("outbox")
    .set({ ...UNSCHEDULED, ...sent, state: "sent" })
    .where((eb) => eb.and({ id, turn_id })),
);

export function describeTarget({ channel, address }: Target): string {
  // A URL's query often holds a key.
  return [channel, ...Object.values(address)].join(":").replace(/(:\/\/[^?]*)\?.*/, "$1");
}

export async function oweReply(tx: Db, turn: Turn, deliveries: Delivery[]): Promise<void> {
  const earlier = turn.retries > 0 ? await takeBackUnsent(tx, turn.id) : [];
  const indexes = numberTargets(deliveries, earlier);
  const deadline = Math.max(turn.deadline, Date.now() + Math.min(LEAST_TIME_TO_SEND, turn.deadline - turn.received_at));
  const fresh = { ...UNSCHEDULED, state: "owed", attempts: 0, deadline, runner: turn.runner } as const;

  for (const [place, { target, lane, bodies }] of deliveries.entries()) {
    // A reply that was partly sent goes on where it stopped. At a new address it starts afresh.
    const [address, index = place] = [JSON.stringify(target), indexes[place]];
    const done = earlier
      .filter((part) => part.target_index === index && isFor(part, target) && !UNSENT.includes(part.state))
      .map(({ part }) => part);
    const parts = bodies
      .map((body, at) => ({
        ...fresh,
        ...{ turn_id: turn.id, profile: turn.profile, target_index: index, lane, target: address },
        ...{ part: at + 1, part_count: bodies.length, body: JSON.stringify(body) },
      }))
      .filter(({ part }) => !done.includes(part));
    for (const part of parts) await insertPart(tx, part);
    if (parts[0]) await advanceLane(tx, turn.profile, parts[0].lane);
  }
}

function isFor(part: Part, { channel, address }: Target): boolean {
  const stored: Target = JSON.parse(part.target);
  return stored.channel === channel && JSON.stringify(stored.address) === JSON.stringify(address);
}

/** A target keeps its number, and so its parts' ids, when the list around it was edited before a retry. */
function numberTargets(deliveries: readonly Delivery[], earlier: readonly Part[]): number[] {
  const kept = deliveries.map(({ target }) => earlier.find((part) => !target.problem && isFor(part, target)));
  const inUse = earlier.filter((part) => kept.includes(part) || !UNSENT.includes(part.state));
  const taken = new Set(inUse.map((part) => part.target_index));
  return kept.map((part, place) => {
    if (part) return part.target_index;
    const index = taken.has(place) ? Math.max(...taken) + 1 : place;
    taken.add(index);
    return index;
  });
}

/** Drops the turn's parked and cancelled parts. Returns all that it had. */
async function takeBackUnsent(tx: Db, turnId: string): Promise<Part[]> {
  const parts = await readParts(tx, turnId);
  await tx.deleteFrom("outbox").where("turn_id", "=", turnId).where("state", "in", UNSENT).execute();
  return parts;
}

export function readParts(db: Db, turnId: string): Promise<Part[]> {
  return db.selectFrom("outbox").selectAll().where("turn_id", "=", turnId).orderBy("id").execute();
}

/** For each target, the part that tells how it stands: the first that is not sent, else the last. */
export function outcomesOf(parts: readonly Part[]): Part[] {
  const byTarget = new Map<number, Part>();
  for (const part of parts) {
    if ((byTarget.get(part.target_index)?.state ?? "sent") === "sent") byTarget.set(part.target_index, part);
  }
  return [...byTarget.values()].sort((a, b) => a.target_index - b.target_index);
}

/** The head of each lane, soonest first. */
export function nextParts(db: Db, { profile, runner }: Ledger, limit: number): Promise<Part[]> {
  return soonestParts(db, { profile, runner, limit });
}

function sendStep(part: Part): { type: "send"; target: string; part: number; of: number } {
  return { type: "send", target: describeTarget(JSON.parse(part.target)), part: part.part, of: part.part_count };
}

/** Also for a part that was cancelled on its way out: it did arrive. */
export async function confirmPart(tx: Db, part: Part): Promise<void> {
  await markSent(tx, { id: part.id, turn_id: part.turn_id, sent_at: Date.now(), attempts: part.attempts + 1 });
  await appendStep(tx, part.turn_id, sendStep(part));
  await advanceLane(tx, part.profile, part.lane);
}

/** For a part whose sender went away. Returns it, unless its outcome was recorded after all. */
export async function takeOverPart(tx: Db, part: Part): Promise<Part | undefined> {
  const taken = await tx
    .updateTable("outbox")
    .set({ attempts: part.attempts + 1 })
    .where((eb) => eb.and({ id: part.id, attempts: part.attempts, state: "owed" }))
    .returningAll()
    .executeTakeFirst();
  const error = "The node that was sending it went away. It is sent again, and may arrive twice.";
  if (taken) await appendStep(tx, part.turn_id, { ...sendStep(part), error });
  return taken;
}

/** True once another node has taken the part over. Its count of attempts fences a sender, as an epoch does a run. */
export async function isTakenOver(tx: Db, { id, attempts }: Part): Promise<boolean> {
  const stored = await tx.selectFrom("outbox").select("attempts").where("id", "=", id).executeTakeFirst();
  return !!stored && stored.attempts !== attempts;
}

/** Schedules another try, or parks the turn. */
export async function failPart(tx: Db, part: Part, fault: Fault): Promise<Parked | undefined> {
  await appendStep(tx, part.turn_id, { ...sendStep(part), status: fault.status, error: fault.message });
  await tx
    .updateTable("outbox")
    .set({ ...reschedule(part, fault), attempts: part.attempts + 1 })
    .where((eb) => eb.and({ id: part.id, turn_id: part.turn_id, state: "owed" }))
    .execute();
  return fault.kind === "permanent" ? parkPart(tx, part, fault.message) : undefined;
}

/** Parks the rest of the reply too, which would make no sense without the part. Other replies in the lane go ahead. */
export async function parkPart(tx: Db, part: Part, why: string): Promise<Parked | undefined> {
  const held = await tx
    .updateTable("outbox")
    .set({ ...UNSCHEDULED, state: "parked", reason: oneLine(why) })
    .where((eb) => eb.and({ turn_id: part.turn_id, target_index: part.target_index }))
    .where("state", "=", OWED)
    .returning("id")
    .execute();
  // It was cancelled meanwhile.
  if (held.length === 0) return undefined;
  await advanceLane(tx, part.profile, part.lane);
  const turn = await tx.selectFrom("turns").selectAll().where("id", "=", part.turn_id).executeTakeFirstOrThrow();
  const reason = `The reply could not be sent to ${sendStep(part).target}: ${why}`;
  await park(tx, turn, reason);
  return { turn, reason };
}

/** The channels in which some lane's last try failed. */
export async function failingChannels(db: Db, profile: string): Promise<string[]> {
  const heads = sql<{ target: string }>`
    select target from outbox where profile = ${profile} and due_at is not null and failing_since is not null`;
  return [...new Set((await heads.execute(db)).rows.map(({ target }): string => JSON.parse(target).channel))];
}
