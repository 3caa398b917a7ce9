import { Hono } from "hono";
import * as z from "zod";
import { toMessages } from "../../agent/history.ts";
import type { Message } from "../../base/messages.ts";
import type { Mapping } from "../../base/records.ts";
import { masked } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { orElse, whole } from "../../home/fields.ts";
import type { Db } from "../../ledger/types.ts";
import { deleteSession, SessionBusy } from "../../sessions/delete.ts";
import { readHistory } from "../../sessions/history.ts";
import { listSessions, openingOf } from "../../sessions/list.ts";
import { readSession, type Session, sessionKey, stateOf, updateSession } from "../../sessions/records.ts";
import { purgeSearch } from "../../sessions/search/index.ts";
import { type Entry, readTranscript } from "../../sessions/transcript.ts";
import { anyFlag, anyText, check, readBody, sessionId, shortText } from "../body.ts";
import { ApiError, invalid } from "../errors.ts";
import { begin, branchOf, checkIdle, findSession } from "../places.ts";
import { seconds } from "../run.ts";
import type { ApiEnv, Call } from "../types.ts";

const LONGEST_PAGE = 200;

const listing = z.object({
  limit: orElse(whole(0), 50).transform((limit) => Math.min(limit, LONGEST_PAGE)),
  offset: orElse(whole(0), 0),
  source: shortText,
  include_children: anyFlag,
});
const naming = z.object({ id: sessionId, session_id: sessionId, title: shortText });
const creation = naming.extend({ model: shortText, system_prompt: anyText });
const change = z.looseObject({ title: shortText, end_reason: shortText });

export const sessions = new Hono<ApiEnv>()
  .basePath("/api/sessions")
  .get("/", async (c) => {
    const { limit, offset, source, include_children } = check(listing, c.req.query());
    const { name: profile, ledger, settings } = c.var.profile;
    const db = ledger.store.read;
    const exceptSources = source || include_children ? [] : ["subagent"];
    const found = await listSessions(db, { profile, source, exceptSources, limit: limit + 1, offset });
    const data: Mapping[] = [];
    for (const session of found.slice(0, limit)) {
      const preview = oneLine(settings.mask((await openingOf(db, session.key)).slice(0, 1000)), 60);
      data.push({ ...describe(session), preview });
    }
    return c.json({ object: "list", data, limit, offset, has_more: found.length > limit });
  })
  .post("/", async (c) => {
    const { id, session_id, title = null, model = null, system_prompt } = await readBody(c, creation);
    const known = { title, model, state: JSON.stringify({ instructions: system_prompt }) };
    return c.json(await write(c, (tx) => create(tx, c.var.profile.name, id ?? session_id, known, [])), 201);
  })
  .get("/:id", async (c) => c.json(wrap(await sessionAt(c))))
  .patch("/:id", async (c) => {
    const body = await readBody(c, change);
    const { title = null, end_reason, ...others } = body;
    const [other] = Object.keys(others);
    if (other !== undefined) {
      const message = `Unsupported session field: ${oneLine(other, 100)}. Only title and end_reason can be changed.`;
      throw invalid(null, message, "unsupported_session_field");
    }
    const changed = await write(c, async (tx) => {
      const session = await sessionAt(c, tx);
      if ("title" in body) await updateSession(tx, session.key, { title });
      if (end_reason) {
        await checkIdle(tx, session);
        await updateSession(tx, session.key, { conversation: null, ended_at: Date.now(), end_reason });
      }
      return sessionAt(c, tx);
    });
    return c.json(wrap(changed));
  })
  .delete("/:id", async (c) => {
    try {
      const deleted = await write(c, async (tx) => deleteSession(tx, (await sessionAt(c, tx)).key));
      const { log, settings } = c.var.profile;
      log.inBackground("take a deleted session out of the search index", purgeSearch(settings.home));
      return c.json({ object: "hermes.session.deleted", id: c.req.param("id"), deleted });
    } catch (error) {
      throw error instanceof SessionBusy ? new ApiError(409, "session_busy", error.message) : error;
    }
  })
  .get("/:id/messages", async (c) => {
    const { ledger, settings } = c.var.profile;
    const { id, key } = await sessionAt(c);
    const entries = (await readTranscript(ledger.store.read, key)).filter(({ rewound }) => !rewound);
    const data = entries.map((entry) => ({ session_id: id, ...describeEntry(masked(entry, settings.mask)) }));
    return c.json({ object: "list", session_id: id, data });
  })
  .post("/:id/fork", async (c) => {
    const { id, session_id, title } = await readBody(c, naming);
    const fork = await write(c, async (tx) => {
      const source = await sessionAt(c, tx);
      const known = { ...branchOf(source), title: title ?? `${source.title ?? source.id} (fork)` };
      return create(tx, source.profile, id ?? session_id, known, toMessages(await readHistory(tx, source.key)));
    });
    return c.json(fork, 201);
  });

function write<T>(c: Call, work: (tx: Db) => Promise<T>): Promise<T> {
  return c.var.profile.ledger.store.write(work);
}

function sessionAt(c: Call, db = c.var.profile.ledger.store.read): Promise<Session> {
  return findSession(db, c.var.profile.name, c.req.param("id") ?? "");
}

async function create(
  tx: Db,
  profile: string,
  id: string | undefined,
  known: Partial<Session>,
  history: Message[],
): Promise<Mapping> {
  if (id && (await readSession(tx, sessionKey(profile, id))))
    throw new ApiError(409, "session_exists", `Session already exists: ${id}`, "id");
  const begun = await begin(tx, { ...known, profile, ...(id && { id }) }, history);
  return wrap(await findSession(tx, profile, begun.id));
}

function wrap(session: Session): Mapping {
  return { object: "hermes.session", session: describe(session) };
}

function describe(session: Session): Mapping {
  const { id, source, model, title, end_reason, input_tokens, output_tokens, parent, profile } = session;
  return {
    ...{ id, source, model, title, end_reason, input_tokens, output_tokens, cache_read_tokens: session.cached_tokens },
    ...{ started_at: seconds(session.started_at), last_active: seconds(session.active_at) },
    ended_at: session.ended_at && seconds(session.ended_at),
    ...{ message_count: session.messages, tool_call_count: session.tool_calls },
    parent_session_id: parent?.slice(sessionKey(profile, "").length) ?? null,
    has_system_prompt: !!stateOf(session).instructions,
  };
}

function describeEntry({ id, at, role, text, toolCalls, callId, toolName, reasoning }: Entry): Mapping {
  return {
    ...{ id, role, content: text, timestamp: seconds(at), reasoning: reasoning ?? null },
    tool_calls: toolCalls?.map(({ id, ...call }) => ({ id, type: "function", function: call })) ?? null,
    ...{ tool_call_id: callId ?? null, tool_name: toolName ?? null },
  };
}
