import { questionsFor } from "../../../channels/chat/answers.ts";
import { openTurns } from "../../../ledger/order.ts";
import type { Db, Session } from "../../../sessions/records.ts";
import type { ChatState, Note, OpenTurn } from "../sessions.types.ts";
import type { Desk } from "./desk.ts";
import type { Live } from "./live.ts";
import { readRewound, sessionRow } from "./transcript.ts";

const MOST_TURNS = 50;

export async function readState(
  db: Db,
  session: Session,
  desk: Desk | undefined,
  live: Live | undefined,
): Promise<ChatState> {
  const { key, conversation } = session;
  const turns = await readOpen(db, session, desk, live);
  const questions = conversation && desk ? await questionsFor(db, desk.guest.ledger, conversation) : [];
  const own = live?.notes ?? [];
  const stored = (await readFailures(db, key)).filter(({ turnId }) => !own.some((note) => note.turnId === turnId));
  return {
    session: sessionRow(session),
    rewound: await readRewound(db, key),
    notes: [...stored, ...own],
    turns,
    questions: questions.map(({ id, kind, text, action, choices, expires_at }) => ({
      ...{ id, kind, text, action, choices },
      expiresAt: expires_at,
    })),
    activity: live?.activity ?? [],
    warnings: live?.warnings ?? [],
  };
}

async function readOpen(
  db: Db,
  { profile, conversation }: Session,
  desk: Desk | undefined,
  live: Live | undefined,
): Promise<OpenTurn[]> {
  if (!conversation) return [];
  const turns = await openTurns(db, profile, conversation).limit(MOST_TURNS).execute();
  return turns.map(({ id, state, reason, runner, session }) => ({
    ...{ id, state, reason, isOwn: runner === desk?.guest.ledger.runner },
    asked: session ? undefined : live?.open.get(id),
  }));
}

/** The session's turns that ended with no answer, whoever ran them. */
async function readFailures(db: Db, key: string): Promise<Note[]> {
  const turns = await db
    .selectFrom("turns")
    .select(["id", "state", "reason", "finished_at"])
    .where("id", "in", db.selectFrom("steps").select("turn_id").where("session", "=", key).where("type", "=", "prompt"))
    .where("state", "in", ["failed", "parked", "cancelled"])
    .orderBy("position", "desc")
    .limit(MOST_TURNS)
    .execute();
  return turns.map(({ id, state, reason, finished_at }) => ({
    ...{ turnId: id, at: finished_at ?? Date.now(), asked: undefined, text: reason ?? "" },
    kind: state === "cancelled" ? state : "failed",
  }));
}
