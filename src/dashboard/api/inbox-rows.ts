import { UserError } from "../../base/errors.ts";
import type { Mask } from "../../base/secrets.ts";
import { countCharacters, oneLine } from "../../base/text.ts";
import { type Entry as JobEntry, readEntries } from "../../cron/file.ts";
import { type Home, homeOf } from "../../home/paths.ts";
import { readOpenings } from "../../ledger/browse.ts";
import type { Entry } from "../../ledger/inbox.ts";
import { openQuestions, type Question } from "../../ledger/questions.ts";
import type { Db } from "../../store/store.ts";
import type { Call } from "../context.ts";
import type { Action, Status, Text, TurnRow } from "./inbox.types.ts";

const PREVIEW = 160;
/** Whoever approves must be able to read all of what will run. */
const LONGEST_ACTION = 100_000;

const RETRIABLE: Status[] = ["parked", "failed", "cancelled", "waiting", "owed"];
const CANCELLABLE: Status[] = ["queued", "running", "waiting", "owed", "parked"];

/** Masks before it cuts, since half a secret would not be recognised. */
export function excerpt(whole: string, mask: Mask, limit: number): Text {
  const masked = mask(whole);
  const text = masked.length > limit ? masked.slice(0, limit).replace(/[\uD800-\uDBFF]$/, "") : masked;
  return { text, cut: countCharacters(masked.slice(text.length)) };
}

/** By the id of the turn that waits for each. */
export async function approvalsOf(db: Db, turns: readonly Entry[]): Promise<Map<string, Question>> {
  const profiles = new Set(turns.filter(({ state }) => state === "waiting").map(({ profile }) => profile));
  const open = (await Promise.all(Array.from(profiles, (profile) => openQuestions(db, profile)))).flat();
  // The oldest wins, as it does when an answer is given.
  return new Map(
    open.flatMap((question) => (question.kind === "approval" ? [[question.turn_id, question] as const] : [])).reverse(),
  );
}

/** Gives a scheduled job's name for its id. */
export function routeNamer(root: string): (turn: Pick<Entry, "profile" | "source" | "route">) => string {
  const jobs = new Map<string, JobEntry[]>();
  return ({ profile, source, route }) => {
    if (source !== "cron") return route;
    if (!jobs.has(profile)) jobs.set(profile, jobsOf(homeOf(root, profile)));
    return jobs.get(profile)?.find(({ id }) => id === route)?.name || route;
  };
}

function jobsOf(home: Home): JobEntry[] {
  try {
    return readEntries(home);
  } catch (error) {
    // The schedules' page and the doctor report a broken file, and an id will do here.
    if (error instanceof UserError) return [];
    throw error;
  }
}

export async function rowsOf({ var: { home, mask } }: Call, db: Db, turns: readonly Entry[]): Promise<TurnRow[]> {
  const nameOf = routeNamer(home.root);
  const [openings, approvals] = [await readOpenings(db, turns), await approvalsOf(db, turns)];
  return turns.map((turn) => {
    const { id, profile, source, route, kind, status, cause, attempts } = turn;
    const { text = "", isGone = true } = openings.get(id) ?? {};
    const asked = approvals.get(id);
    const actions: Record<Action, boolean> = {
      approve: !!asked,
      deny: !!asked,
      retry: RETRIABLE.includes(status) && !asked && (!isGone || status === "owed"),
      rerun: source === "webhook" && !turn.parent_id && !isGone,
      cancel: CANCELLABLE.includes(status),
    };
    return {
      ...{ id, profile, source, route, kind, status, cause, attempts, routeName: nameOf(turn) },
      // A board's briefing begins with a heading that says it all.
      preview: oneLine(mask(source === "kanban" ? text.replace(/^# (.*)[\s\S]*/, "$1") : text), PREVIEW),
      ...{ deliveryId: turn.delivery_id, parentId: turn.parent_id },
      sessionId: turn.session?.slice(profile.length + 1) ?? null,
      ...{ receivedAt: turn.received_at, finishedAt: turn.finished_at, nextAttemptAt: turn.due_at },
      actions: (Object.keys(actions) as Action[]).filter((action) => actions[action]),
      approval: asked
        ? {
            id: asked.id,
            action: excerpt(asked.action ?? "", mask, LONGEST_ACTION),
            reason: asked.text,
            expiresAt: asked.expires_at,
          }
        : null,
    };
  });
}
