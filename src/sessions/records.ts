import { randomUUID } from "node:crypto";
import { type Selectable, sql } from "kysely";
import type { Message, Usage } from "../base/messages.ts";
import type { AgentStep } from "../base/steps.ts";
import { formatLocalTime } from "../base/time.ts";
import { prepared } from "../store/prepared.ts";
import type { SessionsTable } from "../store/schema.ts";
import { appendStep } from "../store/steps.ts";
import type { Db } from "../store/store.ts";

export type { Db };

export type Session = Selectable<SessionsTable>;

export interface Todo {
  id: string;
  content: string;
  status: "pending" | "in_progress" | "completed" | "cancelled";
}

/** What lasts for a session besides its history. */
export interface SessionState {
  todos?: Todo[];
  /** The kinds of action that the user has approved for the session. */
  approved?: string[];
  yolo?: boolean;
  /** Set by `/model`. */
  choice?: { model: string; provider?: string | undefined } | undefined;
  /** Added to the system prompt of each turn. */
  instructions?: string | undefined;
}

export function sessionKey(profile: string, id: string): string {
  return `${profile}/${id}`;
}

/** In Hermes's form: the local time, and eight random digits. */
export function newSessionId(): string {
  const time = formatLocalTime(Date.now()).replace(/[-:]/g, "").replace(" ", "_");
  return `${time}_${randomUUID().slice(0, 8)}`;
}

/** A session that is not stored yet. */
export function blankSession(known: Pick<Session, "profile" | "source"> & Partial<Session>): Session {
  const { id = newSessionId(), profile } = known;
  const now = Date.now();
  return {
    ...{ conversation: null, parent: null, title: null, model: null, ended_at: null, end_reason: null, state: "{}" },
    ...{ started_at: now, active_at: now, messages: 0, tool_calls: 0 },
    ...{ input_tokens: 0, output_tokens: 0, cached_tokens: 0 },
    ...known,
    ...{ id, key: sessionKey(profile, id) },
  };
}

export function readSession(db: Db, key: string): Promise<Session | undefined> {
  return db.selectFrom("sessions").selectAll().where("key", "=", key).executeTakeFirst();
}

export function currentSession(db: Db, profile: string, conversation: string): Promise<Session | undefined> {
  return db
    .selectFrom("sessions")
    .selectAll()
    .where((eb) => eb.and({ profile, conversation }))
    .executeTakeFirst();
}

const insertSession = prepared((session: Session, tx) => tx.insertInto("sessions").values(session));

/** Stores a new session, which takes its conversation from any earlier one. */
export async function beginSession(
  tx: Db,
  session: Session,
  history: readonly Message[] = [],
  why = "replaced",
): Promise<void> {
  if (session.conversation) await endSession(tx, session.profile, session.conversation, why);
  await insertSession(tx, { ...session, messages: history.length });
  for (const message of history) await appendStep(tx, "", { type: "message", message }, session.key);
}

/** The conversation's next message begins a new session. */
export async function endSession(tx: Db, profile: string, conversation: string, why: string): Promise<void> {
  await tx
    .updateTable("sessions")
    .set({ conversation: null, ended_at: Date.now(), end_reason: why })
    .where((eb) => eb.and({ profile, conversation }))
    .execute();
}

/** The conversation in which the session goes on. One that has none, or has ended, is given `fresh`. */
export async function resumeSession(tx: Db, key: string, fresh: string): Promise<string> {
  const session = await readSession(tx, key);
  if (session?.conversation) return session.conversation;
  if (session) await endSession(tx, session.profile, fresh, "replaced");
  await updateSession(tx, key, { conversation: fresh, ended_at: null, end_reason: null });
  return fresh;
}

export async function updateSession(tx: Db, key: string, changes: Partial<Session>): Promise<void> {
  await tx.updateTable("sessions").set(changes).where("key", "=", key).execute();
}

export function stateOf(session: Session | undefined): SessionState {
  return JSON.parse(session?.state ?? "{}");
}

export async function changeState(tx: Db, key: string, change: (state: SessionState) => SessionState): Promise<void> {
  const state = stateOf(await readSession(tx, key));
  await updateSession(tx, key, { state: JSON.stringify({ ...state, ...change(state) }) });
}

/** Keeps the session's figures in step with its history. */
export async function countStep(tx: Db, key: string, step: AgentStep): Promise<void> {
  const isMessage = step.type === "prompt" || step.type === "model_reply" || step.type === "tool_result";
  if (!isMessage && step.type !== "summary") return;
  const usage: Usage | undefined = "usage" in step ? step.usage : undefined;
  const reply = step.type === "model_reply" ? step : undefined;
  await sql`
    update sessions set active_at = ${Date.now()}, model = coalesce(${reply?.model ?? null}, model),
      messages = messages + ${Number(isMessage)}, tool_calls = tool_calls + ${reply?.message.toolCalls.length ?? 0},
      input_tokens = input_tokens + ${usage?.input ?? 0}, output_tokens = output_tokens + ${usage?.output ?? 0},
      cached_tokens = cached_tokens + ${usage?.cached ?? 0}
    where key = ${key}`.execute(tx);
}
