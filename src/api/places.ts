import { randomBytes } from "node:crypto";
import { toMessages } from "../agent/history.ts";
import type { Message } from "../base/messages.ts";
import { oneLine } from "../base/text.ts";
import { headOf } from "../ledger/order.ts";
import { readRequest } from "../ledger/requests.ts";
import type { Db } from "../ledger/types.ts";
import { lastTurnIn, readHistoryThrough } from "../sessions/branch.ts";
import { readHistory } from "../sessions/history.ts";
import {
  beginSession,
  blankSession,
  currentSession,
  readSession,
  resumeSession,
  type Session,
  sessionKey,
  stateOf,
} from "../sessions/records.ts";
import { ApiError, invalid } from "./errors.ts";
import { findRun } from "./run.ts";
import { PLATFORM } from "./settings.ts";

/** Where a request goes on. */
export type Place =
  /** With no id it is a new one, whatever it opens with: two conversations may well begin alike. */
  | { kind: "session"; id: string | undefined; mustExist?: true }
  | { kind: "after"; response: string }
  /** `aside` leaves the conversation as it was. */
  | { kind: "conversation"; name: string; aside: boolean };

interface Entered {
  id: string;
  conversation: string;
  /** Those of the response that it follows. */
  instructions?: string | undefined;
}

const ownConversation = (id: string): string => `${PLATFORM}:session:${id}`;

/**
 * Finds or begins the session, in the commit that accepts the turn.
 * @param history what the caller sent before its message. A session named by id that exists keeps its own.
 */
export async function enter(tx: Db, profile: string, place: Place, history: Message[]): Promise<Entered> {
  if (place.kind === "after") return followResponse(tx, profile, place.response, history);
  if (place.kind === "conversation") return followConversation(tx, profile, place.name, place.aside, history);
  const { id, mustExist } = place;
  const found = id && (await (mustExist ? findSession(tx, profile, id) : readSession(tx, sessionKey(profile, id))));
  if (!found) return begin(tx, { profile, ...(id && { id }) }, history);
  return { id: found.id, conversation: await resumeSession(tx, found.key, ownConversation(found.id)) };
}

/** The session's latest response is continued in place. Any other gets a branch, which sees nothing that came later. */
async function followResponse(tx: Db, profile: string, id: string, added: Message[]): Promise<Entered> {
  const { turn, notes, instructions } = await findRun(tx, profile, id, "responses");
  if (turn.state !== "answered") {
    const message = `${id} has no answer to go on from: it is ${turn.state}.`;
    throw invalid("previous_response_id", message, "previous_response_incomplete");
  }
  const session = await findSession(tx, profile, notes.session);
  const conversation = ownConversation(session.id);
  const isLatest = (await lastTurnIn(tx, session.key)) === turn.id && !(await isBusy(tx, session));
  if (isLatest && added.length === 0 && session.conversation === conversation)
    return { id: session.id, conversation, instructions };
  const history = toMessages(await readHistoryThrough(tx, session.key, turn.id));
  return { ...(await begin(tx, branchOf(session), [...history, ...added])), instructions };
}

async function followConversation(
  tx: Db,
  profile: string,
  name: string,
  aside: boolean,
  added: Message[],
): Promise<Entered> {
  const conversation = `${PLATFORM}:conversation:${name}`;
  const named = aside ? {} : { conversation };
  const session = await currentSession(tx, profile, conversation);
  if (!session) return begin(tx, { profile, ...named }, added);
  const last = await lastTurnIn(tx, session.key);
  const instructions = last && (await readRequest(tx, last)).overrides?.instructions;
  if (!aside && added.length === 0) return { id: session.id, conversation, instructions };
  await checkIdle(tx, session);
  const history = toMessages(await readHistory(tx, session.key));
  return { ...(await begin(tx, { ...branchOf(session), ...named }, [...history, ...added])), instructions };
}

type Known = Pick<Session, "profile"> & Partial<Session>;

export async function begin(tx: Db, known: Known, history: Message[]): Promise<Entered> {
  const id = known.id ?? `api-${randomBytes(8).toString("hex")}`;
  const conversation = known.conversation ?? ownConversation(id);
  await beginSession(tx, blankSession({ ...known, id, conversation, source: PLATFORM }), history, "branched");
  return { id, conversation };
}

/** Approvals are left behind: they were given for one session. */
export function branchOf(session: Session): Known {
  const { instructions, choice, todos } = stateOf(session);
  const { profile, key, title, model } = session;
  return { profile, parent: key, title, model, state: JSON.stringify({ instructions, choice, todos }) };
}

export async function findSession(db: Db, profile: string, id: string): Promise<Session> {
  const session = await readSession(db, sessionKey(profile, id));
  if (session?.id === id) return session;
  throw new ApiError(404, "session_not_found", `Session not found: ${oneLine(id, 256)}`);
}

async function isBusy(db: Db, { profile, conversation }: Session): Promise<boolean> {
  return conversation !== null && !!(await headOf(db, profile, conversation));
}

export async function checkIdle(db: Db, session: Session): Promise<void> {
  if (await isBusy(db, session))
    throw new ApiError(409, "session_busy", `Session ${session.id} has a turn under way. Wait for it, or stop it.`);
}
