import { setImmediate } from "node:timers/promises";
import { type RawBuilder, type SelectQueryBuilder, sql } from "kysely";
import type { Tables } from "../store/schema.ts";
import type { Db } from "../store/store.ts";
import { type Entry, STATUS, STATUSES, type Status, selectEntries } from "./inbox.ts";
import { OWED } from "./order.ts";
import type { TurnRequest } from "./types.ts";

// Reading a large ledger a page at a time. No index is kept for it, since each would cost every turn a write.

/** A search walks back in steps of about this many milliseconds, and lets other work run between them. */
const STEP_TIME = 10;
const STEP_TURNS = { least: 256, most: 16_384 };
const RECENT_TURNS = 5000;
const OPENING = 8000;

export interface PageFilter {
  profiles: string[];
  statuses?: readonly Status[] | undefined;
  source?: string | undefined;
  route?: string | undefined;
  /** The start of the turn's id or delivery id, or any part of its text. */
  sought?: string | undefined;
  /** A position. */
  before?: number | undefined;
  limit: number;
}

type Positions = SelectQueryBuilder<Tables, "turns", { position: number }>;

/** Newest first. `next` is the `before` of the page that follows, which new turns do not shift. */
export async function pageTurns(
  db: Db,
  filter: PageFilter,
  signal: AbortSignal,
): Promise<{ turns: Entry[]; next: number | null }> {
  const { profiles, statuses = STATUSES, sought, limit } = filter;
  // An index leads to the other states, whose turns are few among many.
  const isWalked = (status: Status): boolean =>
    !filter.statuses || !!sought || status === "delivered" || status === "silent";
  const walked = statuses.filter(isWalked);
  const found = walked.length > 0 ? await walkBack(db, { ...filter, statuses: filter.statuses && walked }, signal) : [];
  for (const status of new Set(statuses.filter((status) => !isWalked(status))))
    for (const profile of profiles) found.push(...(await lookUp(db, filter, profile, status)));
  const page = [...new Set(found)].sort((a, b) => b - a);
  const shown = page.slice(0, limit);
  const entries = selectEntries(db).where("position", "in", shown).orderBy("position", "desc");
  return {
    turns: shown.length > 0 ? await entries.execute() : [],
    next: page.length > limit ? (shown.at(-1) ?? null) : null,
  };
}

function newestFirst(db: Db, { source, route, limit }: PageFilter, before: number): Positions {
  let query = db.selectFrom("turns").select("position").where("position", "<", before);
  if (source) query = query.where("source", "=", source);
  if (route) query = query.where("route", "=", route);
  return query.orderBy("position", "desc").limit(limit + 1);
}

async function positionsOf(query: Positions): Promise<number[]> {
  return (await query.execute()).map(({ position }) => position);
}

// Here and below, `|| ''` keeps SQLite from an index that would lead it through most of the ledger.
function lookUp(db: Db, filter: PageFilter, profile: string, status: Status): Promise<number[]> {
  const query = newestFirst(db, filter, filter.before ?? Number.MAX_SAFE_INTEGER);
  if (status !== "owed") return positionsOf(query.where("profile", "=", profile).where(sql`state`, "=", status));
  const owing = db.selectFrom("outbox").select("turn_id").where("profile", "=", profile).where("state", "=", OWED);
  return positionsOf(query.where("id", "in", owing).where(sql`state || ''`, "=", "answered"));
}

async function walkBack(db: Db, filter: PageFilter, signal: AbortSignal): Promise<number[]> {
  const { profiles, statuses, sought, limit } = filter;
  const found: number[] = [];
  let before = Math.min((await lastPosition(db)) + 1, filter.before ?? Number.POSITIVE_INFINITY);
  for (let step = STEP_TURNS.least; before > 1 && found.length <= limit; await setImmediate()) {
    signal.throwIfAborted();
    const began = performance.now();
    let query = newestFirst(db, filter, before)
      .where("position", ">=", before - step)
      .where(sql`profile || ''`, "in", profiles);
    if (statuses) query = query.where(STATUS, "in", statuses);
    const some = await positionsOf(sought ? query.where(mayHold(sought)) : query);
    found.push(...(sought && some.length > 0 ? await holders(db, some, sought) : some));
    before = some[limit] ?? before - step;
    step =
      performance.now() - began < STEP_TIME
        ? Math.min(2 * step, STEP_TURNS.most)
        : Math.max(step / 2, STEP_TURNS.least);
  }
  return found;
}

/** True of too many turns: a request is JSON with more in it than the text, and databases differ on the case of "Ü". */
function mayHold(sought: string): RawBuilder<boolean> {
  const literal = (text: string): string =>
    text
      .replace(/[%_!]/g, "!$&")
      .replace(/(?![a-zA-Z])\p{Cased}/gu, "_")
      .toLowerCase();
  const like = (column: string, pattern: string): unknown => sql`lower(${sql.ref(column)}) like ${pattern} escape '!'`;
  const [start, part] = [`${literal(sought)}%`, `%${literal(JSON.stringify(sought).slice(1, -1))}%`];
  return sql`(${like("id", start)} or ${like("delivery_id", start)}
    or exists (select 1 from contents where turn_id = turns.id and ${like("request", part)}))`;
}

async function holders(db: Db, positions: number[], sought: string): Promise<number[]> {
  const turns = await db
    .selectFrom("turns")
    .leftJoin("contents", "turn_id", "id")
    .select(["position", "id", "delivery_id", "request"])
    .where("position", "in", positions)
    .execute();
  const lower = sought.toLowerCase();
  const holds = ({ id, delivery_id, request }: (typeof turns)[number]): boolean =>
    [id, delivery_id].some((name) => name.toLowerCase().startsWith(lower)) ||
    (!!request && (JSON.parse(request) as TurnRequest).text.toLowerCase().includes(lower));
  return turns.filter(holds).map(({ position }) => position);
}

async function lastPosition(db: Db): Promise<number> {
  const [last = 0] = await positionsOf(db.selectFrom("turns").select("position").orderBy("position", "desc").limit(1));
  return last;
}

export function readEntries(db: Db, ids: readonly string[]): Promise<Entry[]> {
  return selectEntries(db).where("id", "in", ids).execute();
}

export function childrenOf(db: Db, id: string, limit: number): Promise<Entry[]> {
  return selectEntries(db).where("parent_id", "=", id).orderBy("position").limit(limit).execute();
}

/** The start of each turn's text, without reading the whole of a request that may hold megabytes. */
export async function readOpenings(
  db: Db,
  turns: readonly Entry[],
): Promise<Map<string, { text: string; isGone: boolean }>> {
  if (turns.length === 0) return new Map();
  const rows = await db
    .selectFrom("contents")
    .select(["turn_id", sql<string>`substr(request, 1, ${sql.lit(OPENING)})`.as("start")])
    .where(
      "turn_id",
      "in",
      turns.map(({ id }) => id),
    )
    .execute();
  return new Map(
    rows.map(({ turn_id, start }) => {
      const [, spelt = ""] = /"text":"((?:[^"\\]|\\u[\da-f]{4}|\\[^u])*)/.exec(start) ?? [];
      return [turn_id, { text: JSON.parse(`"${spelt}"`), isGone: start.startsWith('{"gone":') }];
    }),
  );
}

export async function recentRoutes(db: Db, profiles: string[]): Promise<Pick<Entry, "profile" | "source" | "route">[]> {
  const recent = db.selectFrom("turns").where("position", ">", (await lastPosition(db)) - RECENT_TURNS);
  return recent.select(["profile", "source", "route"]).distinct().where(sql`profile || ''`, "in", profiles).execute();
}

/** When the newest of the profile's answered turns ended. */
export async function lastAnswered(db: Db, profile: string): Promise<number | null> {
  const answered = db.selectFrom("turns").where((eb) => eb.and({ profile, state: "answered" }));
  const last = await answered.select("finished_at").orderBy("position", "desc").limit(1).executeTakeFirst();
  return last?.finished_at ?? null;
}
