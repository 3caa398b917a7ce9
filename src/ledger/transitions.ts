import { sql } from "kysely";
import { oneLine } from "../base/text.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import { UNSCHEDULED } from "./backoff.ts";
import { raiseIncident, resolveIncident } from "./incidents.ts";
import { advanceConversation, advanceLane, NEXT_POSITION, wakeTurn } from "./order.ts";
import { tellChat } from "./posts.ts";
import { appendEvent, appendStep } from "./steps.ts";
import type { Turn } from "./types.ts";

// Changes of state that the gateway and the operator's commands share. Each runs inside a caller's write.

const STOPPED = "[The user stopped this turn before it ended.]";

const markFinished = prepared(
  ({ id, ...ending }: Pick<Turn, "id" | "state" | "reason" | "finished_at" | "epoch">, tx) =>
    tx
      .updateTable("turns")
      .set({ ...UNSCHEDULED, ...ending })
      .where("id", "=", id),
);

function parkedSubject(turn: Turn): string {
  return `${turn.source}/${turn.route}`;
}

/** Ends the turn and lets its conversation move on. Raising the epoch fences whoever is running it. */
export async function finish(
  tx: Db,
  turn: Turn,
  state: "answered" | "parked" | "failed" | "cancelled",
  reason: string | null,
): Promise<void> {
  await markFinished(tx, { id: turn.id, state, reason, finished_at: Date.now(), epoch: turn.epoch + 1 });
  await advanceConversation(tx, turn.profile, turn.conversation);
  if (turn.parent_id && turn.awaited) await wakeTurn(tx, turn.parent_id);
  if (state !== "answered") await abandonWaits(tx, turn);
}

/** What the turn was waiting for has lost its point. A retry asks its question anew. */
async function abandonWaits(tx: Db, { id, profile }: Turn): Promise<void> {
  await tx
    .deleteFrom("questions")
    .where((eb) => eb.and({ profile, turn_id: id }))
    .where("closed_at", "is", null)
    .execute();
  const children = await tx
    .selectFrom("turns")
    .selectAll()
    .where((eb) => eb.and({ parent_id: id, awaited: 1 }))
    .where("finished_at", "is", null)
    .execute();
  for (const child of children) await cancel(tx, child, `Its parent ${id} has ended.`);
}

/** An awaited turn fails instead, since its caller is told the cause and nothing is left for the operator to do. */
export async function park(tx: Db, turn: Turn, reason: string): Promise<void> {
  const state = turn.awaited ? "failed" : "parked";
  await finish(tx, turn, state, oneLine(reason));
  await appendEvent(tx, turn.id, state, reason);
  if (turn.awaited) return;
  const evidence = `${turn.id}: ${reason}`;
  await raiseIncident(tx, turn.profile, { finding: "turn.parked", subject: parkedSubject(turn), evidence });
  // Where the reply could not be sent, neither could this.
  if (turn.finished_at !== null) return;
  const text = `Your message was not answered: ${reason}\n\nThe operator can run it again: kerux inbox retry ${turn.id}`;
  // In this commit, so that no crash can part the two. The ledger's `parked` signal wakes whoever sends it.
  await tellChat(tx, { profile: turn.profile, runner: turn.runner }, turn, "parked", text);
}

/** Puts a parked, failed or cancelled turn at the end of its conversation, with a new deadline. Its journal stays. */
export async function requeue(tx: Db, turn: Turn, maxAgeMs: number, why: string): Promise<void> {
  const fresh = { crashes: 0, finished_at: null, retries: turn.retries + 1, deadline: Date.now() + maxAgeMs };
  await tx
    .updateTable("turns")
    .set({ ...UNSCHEDULED, ...fresh, state: "queued", position: NEXT_POSITION, runner: "" })
    .where("id", "=", turn.id)
    .execute();
  await appendEvent(tx, turn.id, "retried", why);
  await advanceConversation(tx, turn.profile, turn.conversation);
  await resolveIfNoneParked(tx, turn);
}

export async function cancel(tx: Db, turn: Turn, why: string): Promise<void> {
  await finish(tx, turn, "cancelled", why);
  await appendEvent(tx, turn.id, "cancelled", why);
  if (turn.session && turn.finished_at === null)
    await appendStep(tx, turn.id, { type: "nudge", text: STOPPED, stopped: true }, turn.session);
  const parts = await tx
    .updateTable("outbox")
    .set({ ...UNSCHEDULED, state: "cancelled" })
    .where("turn_id", "=", turn.id)
    .where("state", "!=", "sent")
    .returning("lane")
    .execute();
  for (const lane of new Set(parts.map((part) => part.lane))) await advanceLane(tx, turn.profile, lane);
  await resolveIfNoneParked(tx, turn);
}

async function resolveIfNoneParked(tx: Db, turn: Turn): Promise<void> {
  const { profile, source, route } = turn;
  const another = await tx
    .selectFrom("turns")
    .select("id")
    .where((eb) => eb.and({ profile, source, route }))
    .where("state", "=", sql.lit("parked"))
    .limit(1)
    .executeTakeFirst();
  if (!another) await resolveIncident(tx, profile, "turn.parked", parkedSubject(turn));
}
