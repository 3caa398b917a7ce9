import { UserError } from "../../base/errors.ts";
import type { Mapping } from "../../base/records.ts";
import { masked } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { formatLocalTime, SECOND } from "../../base/time.ts";
import { existingHome } from "../../home/paths.ts";
import { loadSettings, type Settings } from "../../home/settings.ts";
import { findSession, listSessions, openingOf } from "../../sessions/list.ts";
import { type Db, readSession, type Session, sessionKey } from "../../sessions/records.ts";
import { type Entry, fullText, parseRoles } from "../../sessions/rows.ts";
import { searchIndexOf } from "../../sessions/search/index.ts";
import type { Hit, Query } from "../../sessions/search/types.ts";
import { readBeside } from "../../sessions/transcript.ts";
import type { ToolContext } from "../types.ts";

const INDEX_PATIENCE = 10 * SECOND;
/** Their sessions are parts of other work, and would crowd out the user's own. */
const HIDDEN_SOURCES = ["subagent", "tool"];
const SPEAKERS = ["user", "assistant", "summary"];
const END = Number.MAX_SAFE_INTEGER;
const READ = { head: 20, tail: 10 };
const BOOKEND = 2;
/** In characters: of a message that was asked for, of one in a session being read, and of one beside a match. */
const LONGEST = { anchor: 20_000, read: 1500, beside: 400 };

interface Discovery {
  query: string;
  limit: number;
  window: number;
  sort: Query["order"];
  role_filter?: string | undefined;
}

export function recallFrom({ db, settings, sessionId }: ToolContext, profile = settings.home.profile): Recall {
  const { home } = settings;
  // Another profile has secrets of its own.
  const theirs = profile === home.profile ? settings : loadSettings(existingHome(home.root, profile));
  return new Recall(db, theirs, sessionKey(home.profile, sessionId));
}

/** The four things that session_search does, in Hermes's shapes. */
class Recall {
  constructor(
    private readonly db: Db,
    private readonly settings: Settings,
    /** The key of the session that asks. */
    private readonly asker: string,
  ) {}

  async browse(limit: number): Promise<Mapping> {
    const { profile } = this.settings.home;
    const recent = await listSessions(this.db, { profile, exceptSources: HIDDEN_SOURCES, limit: limit + 1 });
    const results: Mapping[] = [];
    for (const session of recent.filter(({ key }) => key !== this.asker).slice(0, limit)) {
      results.push({
        ...{ session_id: session.id, title: this.#meta(session).title, source: session.source },
        ...{ started_at: formatLocalTime(session.started_at), last_active: formatLocalTime(session.active_at) },
        message_count: session.messages,
        preview: oneLine(this.settings.mask(await openingOf(this.db, session.key)), 120),
      });
    }
    return { success: true, mode: "browse", results, count: results.length };
  }

  async discover({ query, limit, window, sort, role_filter }: Discovery): Promise<Mapping> {
    const { home, secrets } = this.settings;
    const { hits, caveats } = await searchIndexOf(home).search(
      {
        ...{ profile: home.profile, text: query, limit, order: sort, secrets, oncePerSession: true },
        ...{ roles: role_filter ? parseRoles(role_filter) : SPEAKERS, exceptSources: HIDDEN_SOURCES },
        exceptSessions: [this.asker],
      },
      INDEX_PATIENCE,
    );
    const results: Mapping[] = [];
    for (const hit of hits) {
      const session = await readSession(this.db, hit.session);
      if (session) results.push(await this.#describeHit(session, hit, window));
    }
    const none = `No other session matches${role_filter ? "" : ", leaving aside the output of tools (see role_filter)"}.`;
    const message = [...(results.length > 0 ? [] : [none]), ...caveats].join(" ");
    return { success: true, mode: "discover", query, results, count: results.length, ...(message && { message }) };
  }

  async read(id: string): Promise<Mapping> {
    const session = await findSession(this.db, this.settings.home.profile, id);
    const head = await readBeside(this.db, session.key, "from", 0, READ.head);
    const last = await readBeside(this.db, session.key, "before", END, READ.tail + 1);
    const rest = last.filter((entry) => entry.id > (head.at(-1)?.id ?? 0));
    const truncated = rest.length > READ.tail;
    return {
      ...{ success: true, mode: "read", session_id: session.id, session_meta: this.#meta(session) },
      ...{ message_count: session.messages, truncated },
      messages: this.#shape([...head, ...rest.slice(-READ.tail)], LONGEST.read),
      ...(truncated && { message: "These are its start and its end. around_message_id reads what lies between." }),
    };
  }

  async scroll(id: string, anchor: number, window: number): Promise<Mapping> {
    const session = await findSession(this.db, this.settings.home.profile, id);
    const { entries, beyond } = await this.#around(session, anchor, window);
    if (!entries.some((entry) => entry.id === anchor))
      throw new UserError(`Session ${session.id} has no message ${anchor}. Use an id that a search or a read gave.`);
    return {
      ...{ success: true, mode: "scroll", session_id: session.id, session_meta: this.#meta(session) },
      ...{ around_message_id: anchor, window, ...beyond },
      messages: this.#shape(entries, LONGEST.read, { id: anchor, longest: LONGEST.anchor }),
    };
  }

  async #describeHit(session: Session, hit: Hit, window: number): Promise<Mapping> {
    const { entries, beyond } = await this.#around(session, hit.id, window);
    const outside = (some: Entry[]): Mapping[] =>
      this.#shape(
        some.filter(({ id }) => !entries.some((entry) => entry.id === id)),
        LONGEST.beside,
      );
    return {
      ...{ session_id: session.id, ...this.#meta(session) },
      ...{ matched_role: hit.role, match_message_id: hit.id, snippet: hit.snippet },
      bookend_start: outside(await readBeside(this.db, session.key, "from", 0, BOOKEND)),
      messages: this.#shape(entries, LONGEST.beside, { id: hit.id, longest: LONGEST.read }),
      bookend_end: outside(await readBeside(this.db, session.key, "before", END, BOOKEND)),
      ...beyond,
    };
  }

  async #around({ key }: Session, id: number, window: number): Promise<{ entries: Entry[]; beyond: Mapping }> {
    const before = await readBeside(this.db, key, "before", id, window);
    const rest = await readBeside(this.db, key, "from", id, window + 1);
    // Fewer than `window` on a side shows that the session ends there.
    return {
      entries: [...before, ...rest],
      beyond: { messages_before: before.length, messages_after: rest.length - 1 },
    };
  }

  #meta({ started_at, source, model, title }: Session): Mapping {
    return masked({ when: formatLocalTime(started_at), source, model, title }, this.settings.mask);
  }

  #shape(entries: Entry[], longest: number, anchor?: { id: number; longest: number }): Mapping[] {
    return entries.flatMap((entry) => {
      const { id, role, at, toolName } = entry;
      // Masked before it is cut, or a cut secret would show its start.
      const text = this.settings.mask(fullText(entry));
      const limit = id === anchor?.id ? anchor.longest : longest;
      const content = text.length > limit ? `${text.slice(0, limit)}… [${text.length - limit} more characters]` : text;
      const extras = { ...(toolName && { tool_name: toolName }), ...(id === anchor?.id && { anchor: true }) };
      return text || id === anchor?.id ? [{ id, role, content, timestamp: formatLocalTime(at), ...extras }] : [];
    });
  }
}
