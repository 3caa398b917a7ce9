import { UserError } from "../../base/errors.ts";
import { parseJsonObject } from "../../base/json.ts";
import { asMapping, type Mapping } from "../../base/records.ts";
import type { Home } from "../../home/paths.ts";
import { DELETED, readMark } from "../../sessions/marks.ts";
import { currentSession, endSession, readSession, sessionKey, updateSession } from "../../sessions/records.ts";
import { saveCursor } from "../../store/cursors.ts";
import type { Db } from "../../store/store.ts";
import { readRouteIndex } from "../sessions.ts";
import { placeOf } from "./session.ts";
import type { StateFile } from "./state.ts";

const ROUTING_SHAPE = { session_key: "text", entry_json: "text", updated_at: "number" } as const;

export interface Origin {
  platform: string;
  chatType: string;
  chatId: string;
  threadId: string | undefined;
  userId: string | undefined;
}

export interface Route {
  key: string;
  sessionId: string;
  origin: Origin | undefined;
  /** Hermes itself would begin a new session there. */
  isSpent: boolean;
}

/** Later versions keep routes in a table, which wins over its mirror in sessions.json. */
export function readRouting(home: Home, state: StateFile | undefined, problems: string[]): Route[] {
  const entries = new Map(readIndex(home, problems));
  // A home that has been moved has rows for its old place too.
  const rows = [...(state?.all("gateway_routing", ROUTING_SHAPE) ?? [])];
  for (const { session_key, entry_json } of rows.sort((a, b) => Number(a.updated_at) - Number(b.updated_at))) {
    if (session_key) entries.set(session_key, parseJsonObject(entry_json ?? "") ?? entries.get(session_key));
  }
  return [...entries].flatMap(([key, given]) => {
    const entry = asMapping(given);
    const sessionId = word(entry.session_id);
    if (!sessionId) problems.push(`The route ${key} names no session, so its chat begins a new one.`);
    return sessionId ? [{ key, sessionId, origin: originOf(entry), isSpent: entry.suspended === true }] : [];
  });
}

function readIndex(home: Home, problems: string[]): [string, unknown][] {
  try {
    return readRouteIndex(home);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    problems.push(`${error.message}, so its chats begin new sessions. Mend it and import again.`);
    return [];
  }
}

function word(value: unknown): string | undefined {
  return value === null || value === undefined || value === "" ? undefined : String(value);
}

function originOf(entry: Mapping): Origin | undefined {
  const origin = asMapping(entry.origin);
  const [platform, chatId] = [word(origin.platform), word(origin.chat_id)];
  if (!platform || !chatId) return undefined;
  const chatType = word(origin.chat_type) ?? word(entry.chat_type) ?? "dm";
  return { platform, chatId, chatType, threadId: word(origin.thread_id), userId: word(origin.user_id) };
}

/** Lets the conversation go on in the imported session, unless Kerux has moved on there. Returns whether it does. */
export async function keepRoute(tx: Db, profile: string, conversation: string, hermesId: string): Promise<boolean> {
  const { id, mark } = await placeOf(tx, profile, hermesId);
  if (!mark || mark === DELETED || mark.header.ended_at !== null) return false;
  const session = await readSession(tx, sessionKey(profile, id));
  if (!session) return false;

  // Each state of a route is acted on once, so that a second import does not undo a /new.
  const [name, version] = [`import:route:${conversation}`, `${id} ${mark.version}`];
  const isSettled = (await readMark(tx, profile, name)) === version;
  if (!isSettled) await saveCursor(tx, profile, name, version);
  if (isSettled || session.conversation !== null) return session.conversation === conversation;
  const current = await currentSession(tx, profile, conversation);
  if (Math.max(current?.active_at ?? 0, session.ended_at ?? 0) > session.active_at) return false;
  await endSession(tx, profile, conversation, "replaced");
  await updateSession(tx, session.key, { conversation, ended_at: null, end_reason: null });
  return true;
}
