import type { Mask } from "../../../base/secrets.ts";
import { gistOf } from "../../../base/tool-gist.ts";
import { type Db, readSession, type Session, sessionKey } from "../../../sessions/records.ts";
import { type Entry, readBeside, readTranscript } from "../../../sessions/transcript.ts";
import { HttpError } from "../../context.ts";
import type { Messages, Said, SessionRow } from "../sessions.types.ts";

export const PAGE = 50;
const LONGEST_SHOWN = 20_000;

export async function requireSession(db: Db, profile: string, id: string): Promise<Session> {
  const session = await readSession(db, sessionKey(profile, id));
  if (!session) throw new HttpError(404, `Profile ${profile} has no session "${id}". It may have been deleted.`);
  return session;
}

export function sessionRow(session: Session): SessionRow {
  const { id, title, source, model, messages } = session;
  const tokens = session.input_tokens + session.output_tokens;
  return { id, title, source, model, messages, tokens, startedAt: session.started_at, activeAt: session.active_at };
}

export function toSaid(entry: Entry, mask: Mask, limit = LONGEST_SHOWN): Said {
  const { id, at, role, toolName, reasoning, toolCalls = [] } = entry;
  let isCut = false;
  const shown = (text: string): string => {
    const masked = mask(text);
    isCut ||= masked.length > limit;
    return masked.slice(0, limit);
  };
  const calls = toolCalls.map((call) => ({
    name: call.name,
    gist: gistOf(mask(call.arguments)),
    arguments: shown(call.arguments),
  }));
  const texts = { text: shown(entry.text), reasoning: reasoning && shown(reasoning) };
  return { id, at, role, toolName, calls, ...texts, isCut };
}

/** One page of messages from the step `id` on, or before it. */
export async function readPage(
  db: Db,
  key: string,
  side: "before" | "from",
  id: number,
  mask: Mask,
): Promise<Messages> {
  const found = await readBeside(db, key, side, id, PAGE + 1);
  const page = side === "before" ? found.slice(-PAGE) : found.slice(0, PAGE);
  return { messages: page.map((entry) => toSaid(entry, mask)), hasMore: found.length > PAGE };
}

/** Only the whole transcript tells, so it is read only for a session in which something was taken back. */
export async function readRewound(db: Db, key: string): Promise<number[]> {
  const mark = await db
    .selectFrom("steps")
    .select("id")
    .where("session", "=", key)
    .where((eb) =>
      eb.or([
        eb("type", "=", "rewind"),
        eb.and([eb("type", "=", "prompt"), eb("data", "like", '%"replaces":true%')]),
        eb.and([eb("type", "not in", ["tool_result", "model_reply"]), eb("data", "like", '%"rewound":true%')]),
      ]),
    )
    .limit(1)
    .executeTakeFirst();
  return mark ? (await readTranscript(db, key)).flatMap(({ id, rewound }) => (rewound ? [id] : [])) : [];
}
