import type { Step } from "../base/steps.ts";
import { saveCursor } from "../ledger/cursors.ts";
import { describeTarget, readParts } from "../ledger/outbox.ts";
import { readRequest } from "../ledger/requests.ts";
import { readSteps } from "../ledger/steps.ts";
import type { Db, Part, Target, Turn } from "../ledger/types.ts";
import { type Plan, planOf, SOURCE } from "./plan.ts";

// A run is a turn, and all that is said of it here is read from the ledger.

const TRACKED = "cron.run.";
export const SKIPPED = "Skipped: ";

/** Kept beside a run until its end and its delivery have reached the job's files. */
export interface Tracking {
  /** The claim that has one of `cron.max_parallel_jobs`'s places. */
  epoch?: number;
  /** The reply without its wrapping, also when it was not sent. */
  response?: string;
  /** Set once the end is in the files, with what they say of the delivery. */
  recorded?: { deliveryError: string | null };
}

export function trackRun(tx: Db, profile: string, turnId: string, tracking: Tracking = {}): Promise<void> {
  return saveCursor(tx, profile, TRACKED + turnId, tracking);
}

export async function untrackRun(tx: Db, profile: string, turnId: string): Promise<void> {
  await tx
    .deleteFrom("cursors")
    .where((eb) => eb.and({ profile, name: TRACKED + turnId }))
    .execute();
}

export interface Tracked {
  id: string;
  /** Undefined once it has been deleted. */
  turn: Turn | undefined;
  tracking: Tracking;
}

/** Oldest first. */
export async function trackedRuns(db: Db, profile: string): Promise<Tracked[]> {
  const own = db.selectFrom("cursors").select(["name", "value"]).where("profile", "=", profile);
  const runs: Tracked[] = [];
  for (const { name, value } of await own.where("name", "like", `${TRACKED}%`).execute()) {
    const id = name.slice(TRACKED.length);
    runs.push({ id, turn: await readTurn(db, id), tracking: JSON.parse(value) });
  }
  return runs.sort((a, b) => (a.turn?.position ?? 0) - (b.turn?.position ?? 0));
}

export function readTurn(db: Db, id: string): Promise<Turn | undefined> {
  return db.selectFrom("turns").selectAll().where("id", "=", id).executeTakeFirst();
}

export interface Run {
  turn: Turn;
  plan: Plan;
  targets: Target[];
  status: "queued" | "running" | "waiting" | "ok" | "error" | "cancelled" | "skipped";
  /** Why it waits, failed or was skipped. */
  reason: string | null;
  endedAt: number | undefined;
  /** It ended with a reply or in silence, and so has told its targets all that they need. */
  isAnswered: boolean;
  /** Undefined while there is nothing to deliver yet. */
  delivery: "delivered" | "owed" | "failed" | "silent" | "local" | undefined;
  deliveryError: string | null;
  /** Something is still on its way. */
  isSending: boolean;
}

/** Names the message that tells the targets of a run which ended with no reply. */
export function noticeName({ retries }: Turn): string {
  return `ended-${retries}`;
}

/** Undefined once its session has been deleted, which leaves a turn with no plan and no steps. */
export async function readRun(db: Db, turn: Turn): Promise<Run | undefined> {
  const request = await readRequest(db, turn.id);
  if (!request.origin.plan) return undefined;
  const [plan, { targets }] = [planOf(request), request];
  const steps = await readSteps(db, turn.id);
  const is = (name: string) => (step: Step) => step.type === "event" && step.event === name;
  const latest = steps.slice(steps.findLastIndex(is("retried")) + 1);
  const [answer, failure] = [latest.find(is("answered")), latest.find(is("failed"))];
  // A reply that cannot be sent parks the turn, which says nothing of the run.
  const reason = answer ? (failure?.type === "event" ? failure.detail : null) : turn.reason;
  const status = answer ? (failure ? "error" : "ok") : statusOf(turn);
  const run = { turn, plan, targets, status, reason, isAnswered: !!answer } as const;
  if (turn.finished_at === null || status === "skipped")
    return { ...run, endedAt: undefined, delivery: undefined, deliveryError: null, isSending: false };

  const carrier = answer ? turn : await readTurn(db, `${turn.id}-${noticeName(turn)}`);
  const parts = carrier ? await readParts(db, carrier.id) : [];
  const isSilent = answer?.type === "event" && answer.detail === "[SILENT]";
  const isSending = carrier ? carrier.finished_at === null || parts.some(({ state }) => state === "owed") : false;
  const unresolved = isSilent ? [] : plan.unresolved;
  const isLost = unresolved.length > 0 || parts.some(({ state }) => state === "parked" || state === "cancelled");
  const isOwed = isSending || (!carrier && targets.length > 0);
  return {
    ...{ ...run, endedAt: answer?.at ?? turn.finished_at, isSending },
    delivery: isLost ? "failed" : isOwed ? "owed" : isSilent ? "silent" : parts.length > 0 ? "delivered" : "local",
    deliveryError: [...new Set([...unresolved, ...parts.flatMap(faultOf)])].join(" | ") || null,
  };
}

function statusOf({ state, reason }: Turn): Run["status"] {
  if (state === "cancelled") return reason?.startsWith(SKIPPED) ? "skipped" : state;
  return state === "queued" || state === "running" || state === "waiting" ? state : "error";
}

function faultOf({ state, reason, target }: Part): string[] {
  const why = state === "cancelled" ? "It was cancelled." : reason;
  return why ? [`${describeTarget(JSON.parse(target))}: ${why}`] : [];
}

/** Newest first. */
export async function listRuns(
  db: Db,
  profile: string,
  job: string | undefined,
  limit: number,
  offset = 0,
): Promise<Run[]> {
  const turns = await db
    .selectFrom("turns")
    .selectAll()
    .where((eb) => eb.and({ profile, source: SOURCE, ...(job && { route: job }) }))
    .where("parent_id", "is", null)
    // Left out here, so that deleted runs do not shorten a page.
    .where((eb) =>
      eb.exists(
        eb
          .selectFrom("contents")
          .select("turn_id")
          .whereRef("turn_id", "=", "turns.id")
          .where("request", "like", '%"plan":%'),
      ),
    )
    .orderBy("position", "desc")
    .limit(limit)
    .offset(offset)
    .execute();
  const runs: Run[] = [];
  for (const turn of turns) {
    const run = await readRun(db, turn);
    if (run) runs.push(run);
  }
  return runs;
}
