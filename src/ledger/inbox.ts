import { type SelectQueryBuilder, sql } from "kysely";
import type { Tables } from "../store/schema.ts";
import type { Db, Store } from "../store/store.ts";
import { OWED, STILL_OPEN } from "./order.ts";
import { readParts } from "./outbox.ts";
import { requirePayload } from "./prune.ts";
import { readRequest } from "./requests.ts";
import { readSteps, replyIn, type StoredStep } from "./steps.ts";
import { cancel, requeue } from "./transitions.ts";
import type { Part, Turn, TurnRequest, TurnState } from "./types.ts";

// The operator's view of the ledger, and the two things an operator does to a turn.

/** A turn's state, with `answered` told apart by what became of the reply. */
export type Status = Exclude<TurnState, "answered"> | "owed" | "delivered" | "silent";
export const STATUSES: readonly Status[] = [
  ...(["queued", "running", "waiting", "owed"] as const),
  ...(["delivered", "silent", "parked", "failed", "cancelled"] as const),
];

export const STATUS = sql<Status>`case
  when turns.state != 'answered' then turns.state
  when exists (select 1 from outbox where turn_id = turns.id and state = 'owed') then 'owed'
  when turns.awaited = 1 or exists (select 1 from outbox where turn_id = turns.id) then 'delivered'
  else 'silent' end`;

const CAUSE = sql<string | null>`coalesce(turns.reason,
  (select max(reason) from outbox where turn_id = turns.id and state = 'owed'))`;

export interface Entry extends Turn {
  status: Status;
  /** Why it waits, is owed or is parked. */
  cause: string | null;
}

export interface Filter {
  profiles: string[];
  statuses?: readonly Status[] | undefined;
  route?: string | undefined;
  receivedBefore?: number | undefined;
  limit?: number | undefined;
}

export function selectEntries(db: Db): SelectQueryBuilder<Tables, "turns", Entry> {
  return db
    .selectFrom("turns")
    .selectAll()
    .select([STATUS.as("status"), CAUSE.as("cause")]);
}

/** Newest first. */
export function listTurns(db: Db, { profiles, statuses, route, receivedBefore, limit }: Filter): Promise<Entry[]> {
  let query = selectEntries(db).orderBy("position", "desc");
  // Written so that SQLite walks the newest rows and stops at the limit, instead of sorting the whole profile.
  query = query.where(sql`profile || ''`, "in", profiles);
  if (statuses) query = query.where(STATUS, "in", statuses);
  if (route !== undefined) query = query.where("route", "=", route);
  if (receivedBefore !== undefined) query = query.where("received_at", "<=", receivedBefore);
  return (limit === undefined ? query : query.limit(limit)).execute();
}

export function readEntry(db: Db, id: string): Promise<Entry | undefined> {
  return selectEntries(db).where("id", "=", id).executeTakeFirst();
}

/** Looks for a turn id in any profile, then for a sender's delivery id, preferring `profile`. */
export async function findTurns(db: Db, profile: string, id: string): Promise<Entry[]> {
  const exact = await readEntry(db, id);
  if (exact) return [exact];
  const found = await selectEntries(db).where("delivery_id", "=", id).execute();
  const own = found.filter((turn) => turn.profile === profile);
  return own.length > 0 ? own : found;
}

export interface Story {
  turn: Entry;
  payload: Uint8Array;
  request: TurnRequest;
  steps: StoredStep[];
  parts: Part[];
  reply: string | undefined;
  /** A panel's child turns. */
  members: Entry[];
}

export async function readStory(db: Db, turn: Entry): Promise<Story> {
  const contents = await db.selectFrom("contents").selectAll().where("turn_id", "=", turn.id).executeTakeFirstOrThrow();
  const steps = await readSteps(db, turn.id);
  const reply = replyIn(steps);
  const parts = await readParts(db, turn.id);
  const request: TurnRequest = JSON.parse(contents.request);
  const members = await readMembers(db, turn.id, request);
  return { turn, payload: contents.payload, request, steps, parts, reply, members };
}

/** What stays the same when a failure repeats. Providers put request ids and countdowns into their messages. */
export function kindOfFailure(message: string): string {
  return message.replace(/(?<!HTTP \d*)\b\w*\d[\w-]*/g, "#");
}

export function memberId(panelId: string, profile: string): string {
  return `${panelId}-${profile}`;
}

/** Those of a panel's child turns that exist, in the panel's order. */
export async function readMembers(db: Db, id: string, { panel }: TurnRequest): Promise<Entry[]> {
  const found = await Promise.all((panel?.profiles ?? []).map((profile) => readEntry(db, memberId(id, profile))));
  return found.filter((member) => member !== undefined);
}

export interface RouteBacklog {
  pending: number;
  /** When the oldest of those pending arrived. */
  oldestAt: number | undefined;
  parked: number;
}

/** Counts deliveries, and so no child turns. One whose reply is owed is still pending. */
export async function countRoute(db: Db, profile: string, source: string, route: string): Promise<RouteBacklog> {
  const { rows } = await sql<{ parked: number | boolean; count: number; oldest: number }>`
    select state = 'parked' as parked, count(*) as count, min(received_at) as oldest from (
      select state, source, route, parent_id, received_at from turns
      where profile = ${profile} and state in ('queued', 'running', 'waiting', 'parked')
      union all
      select state, source, route, parent_id, received_at from turns
      where id in (select turn_id from outbox where profile = ${profile} and state = ${OWED}) and state = 'answered'
    ) as unfinished
    where source = ${source} and route = ${route} and parent_id is null group by 1`.execute(db);
  const [pending, parked] = [rows.find((row) => !row.parked), rows.find((row) => row.parked)];
  return { pending: Number(pending?.count ?? 0), oldestAt: pending?.oldest, parked: Number(parked?.count ?? 0) };
}

export interface Backlog {
  queued: number;
  running: number;
  waiting: number;
  owed: number;
  parked: number;
}

/** The gateway's. A terminal chat sees to its own turns. */
export async function countBacklog(db: Db, profile: string): Promise<Backlog> {
  const count = async (state: TurnState): Promise<number> => {
    const turns = db
      .selectFrom("turns")
      .where((eb) => eb.and({ profile, state, ...(state !== "parked" && { runner: "" }) }));
    return Number((await turns.select((eb) => eb.fn.countAll().as("n")).executeTakeFirst())?.n);
  };
  const owed = await db
    .selectFrom("outbox")
    .select((eb) => eb.fn.count("turn_id").distinct().as("n"))
    .where("profile", "=", profile)
    .where("state", "=", OWED)
    .executeTakeFirst();
  return {
    queued: await count("queued"),
    running: await count("running"),
    waiting: await count("waiting"),
    owed: Number(owed?.n),
    parked: await count("parked"),
  };
}

/** Requeues a parked, failed or cancelled turn, and ends the wait of a waiting or owed one. False for any other. */
export function retryTurn(store: Store, id: string, maxAgeMs: number): Promise<boolean> {
  return store.write(async (tx) => {
    const turn = await readEntry(tx, id);
    if (turn?.status === "parked" || turn?.status === "failed" || turn?.status === "cancelled") {
      requirePayload(id, await readRequest(tx, id));
      await requeue(tx, turn, maxAgeMs, "By the operator.");
    } else if (turn?.status === "waiting" || turn?.status === "owed") {
      await endWait(tx, id);
      const members = turn.status === "waiting" ? await readMembers(tx, id, await readRequest(tx, id)) : [];
      for (const member of members) {
        if (member.state === "failed" || member.state === "cancelled")
          await requeue(tx, member, maxAgeMs, "By the operator.");
        else await endWait(tx, member.id);
      }
    } else return false;
    return true;
  });
}

async function endWait(tx: Db, id: string): Promise<void> {
  const now = { due_at: Date.now() };
  await tx.updateTable("turns").set(now).where("id", "=", id).where("due_at", "is not", null).execute();
  await tx.updateTable("outbox").set(now).where("turn_id", "=", id).where("due_at", "is not", null).execute();
}

/** False when the turn had already reached its end. */
export function cancelTurn(store: Store, id: string, why = "By the operator."): Promise<boolean> {
  return store.write(async (tx) => {
    const turn = await tx.selectFrom("turns").selectAll().where("id", "=", id).where(STILL_OPEN).executeTakeFirst();
    if (turn) await cancel(tx, turn, why);
    return turn !== undefined;
  });
}
