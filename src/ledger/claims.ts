import { sql } from "kysely";
import { formatLocalTime } from "../base/time.ts";
import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { Ledger } from "./ledger.ts";
import { readRequest } from "./requests.ts";
import { appendEvent } from "./steps.ts";
import { park } from "./transitions.ts";
import type { Claim, Parked, Turn, TurnKind } from "./types.ts";

/** From this many crashes on, turns rerun one at a time, so that the next crash singles one out. */
const SUSPECT_AFTER = 2;

export interface Claimed {
  items: Claim[];
  nextDueAt: number | undefined;
}

const isSuspect = ({ crashes }: Turn): boolean => crashes >= SUSPECT_AFTER;

// Without `+ 0`, SQLite would plan the statement anew for each limit that is bound to it.
const soonestTurns = prepared(
  (of: Pick<Turn, "profile" | "runner" | "kind"> & { crashLimit: number; limit: number }) => sql<Turn>`
    select * from turns
    where profile = ${of.profile} and runner = ${of.runner} and kind = ${of.kind} and due_at is not null
      and crashes < ${of.crashLimit}
    order by due_at, position limit ${of.limit} + 0`,
);
const markRunning = prepared(({ id, ...changes }: Pick<Turn, "id" | "state" | "due_at" | "epoch" | "attempts">, tx) =>
  tx.updateTable("turns").set(changes).where("id", "=", id),
);

/** Claims up to `room` due turns, oldest first. */
export async function claimTurns(
  ledger: Ledger,
  kind: TurnKind,
  room: number,
  active: readonly Claim[],
): Promise<Claimed> {
  const parked: Parked[] = [];
  const claimed = await ledger.store.write(async (tx): Promise<Claimed> => {
    const now = Date.now();
    const crashLimit = active.some(({ turn }) => isSuspect(turn)) ? SUSPECT_AFTER : Number.MAX_SAFE_INTEGER;
    const { profile, runner } = ledger;
    const rows = await soonestTurns(tx, { profile, runner, kind, crashLimit, limit: room + 1 });
    const due = rows.filter(({ due_at }) => (due_at ?? now) <= now).slice(0, room);
    const { items } = await claimAmong(tx, due, active, parked);
    return { items, nextDueAt: items.length < due.length ? now : (rows[due.length]?.due_at ?? undefined) };
  });
  ledger.announceParked(parked);
  return claimed;
}

/** Claims the turns, but parks those past their deadline, and passes over a suspect while another runs. */
export async function claimAmong(
  tx: Db,
  due: readonly Turn[],
  active: readonly Claim[],
  parked: Parked[],
): Promise<{ items: Claim[]; passed: Turn[] }> {
  const items: Claim[] = [];
  const passed: Turn[] = [];
  for (const turn of due) {
    if (isSuspect(turn) && [...active, ...items].some((running) => isSuspect(running.turn))) passed.push(turn);
    else if (turn.deadline > Date.now()) items.push(await claim(tx, turn));
    else {
      parked.push({ turn, reason: tooOld(turn) });
      await park(tx, turn, tooOld(turn));
    }
  }
  return { items, passed };
}

function tooOld(turn: Turn): string {
  const cause = turn.reason ? ` It was waiting because: ${turn.reason}` : "";
  return `Older than max_age (received ${formatLocalTime(turn.received_at)}).${cause}`;
}

async function claim(tx: Db, found: Turn): Promise<Claim> {
  const changes = { state: "running", due_at: null, epoch: found.epoch + 1, attempts: found.attempts + 1 } as const;
  await markRunning(tx, { ...changes, id: found.id });
  return { turn: { ...found, ...changes }, request: await readRequest(tx, found.id) };
}

export function runningTurns(db: Db, { profile, runner }: Ledger): Promise<Turn[]> {
  return db
    .selectFrom("turns")
    .selectAll()
    .where((eb) => eb.and({ profile, runner, state: "running" }))
    .execute();
}

/** For whoever has just taken the profile's lock: every turn marked running belonged to a process that died. */
export async function recoverTurns(ledger: Ledger): Promise<number> {
  const parked: Parked[] = [];
  const found = await ledger.store.write(async (tx) => {
    const running = await runningTurns(tx, ledger);
    for (const turn of running)
      await recoverTurn(tx, turn, "The gateway died. The turn resumes from its journal.", parked);
    return running.length;
  });
  ledger.announceParked(parked);
  return found - parked.length;
}

/** Queues a turn whose process is gone, and returns it. One that may be what kills the process is parked instead. */
export async function recoverTurn(tx: Db, turn: Turn, why: string, parked: Parked[]): Promise<Turn | undefined> {
  if (isSuspect(turn)) {
    const reason = `The gateway died ${SUSPECT_AFTER + 1} times while running this turn, so it may be the cause.`;
    parked.push({ turn, reason });
    await park(tx, turn, reason);
    return undefined;
  }
  const changes = { due_at: turn.received_at, crashes: turn.crashes + 1, epoch: turn.epoch + 1 };
  await tx
    .updateTable("turns")
    .set({ ...changes, state: "queued" })
    .where("id", "=", turn.id)
    .execute();
  await appendEvent(tx, turn.id, "interrupted", why);
  return { ...turn, ...changes, state: "queued" };
}
