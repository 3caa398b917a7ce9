import { Hono } from "hono";
import * as z from "zod";
import { parseCommand } from "../../base/commands.ts";
import { memoize } from "../../base/records.ts";
import { SECOND } from "../../base/time.ts";
import { importNotice } from "../../hermes/import/pending.ts";
import { listSessions, totalsBySource } from "../../sessions/list.ts";
import { readSession } from "../../sessions/records.ts";
import { searchIndexOf } from "../../sessions/search/index.ts";
import { readBeside } from "../../sessions/transcript.ts";
import { type DashboardEnv, HttpError, readBody, readQuery, requireStore } from "../context.ts";
import type { Site } from "../site.ts";
import { aimed } from "./aim.ts";
import { guestsOf } from "./chat/guests.ts";
import { PAGE, readPage, requireSession, sessionRow, toSaid } from "./chat/transcript.ts";
import { updatesOf } from "./chat/updates.ts";
import { offset } from "./lists.ts";
import type { SessionHits, SessionList } from "./sessions.types.ts";
import { streamUpdates } from "./stream.ts";

const SEARCH_PATIENCE = 3 * SECOND;
const LONGEST_WHOLE = 2_000_000;

const count = z.coerce.number().int().min(0);
const source = z.string().optional();
const message = z.object({
  session: z.string().optional(),
  text: z.string().regex(/\S/, "The message is empty."),
  pressed: z.object({ questionId: z.string(), choice: z.number().int().min(0) }).optional(),
});

const indexOf = memoize((site: Site) => {
  const index = searchIndexOf(site.home);
  site.onClose(() => index.close());
  return index;
});

export const sessions = new Hono<DashboardEnv>()
  .get("/", async (c) => {
    const { site, home } = c.var;
    const { profile } = home;
    const query = readQuery(c, z.object({ source, offset }));
    const db = (await site.store())?.read;
    const found = db ? await listSessions(db, { ...query, profile, limit: PAGE + 1 }) : [];
    return c.json<SessionList>({
      sessions: found.slice(0, PAGE).map(sessionRow),
      hasMore: found.length > PAGE,
      sources: (db ? await totalsBySource(db, profile) : []).map((totals) => totals.source),
      notice: aimed(site, profile, await importNotice(home, db)),
    });
  })
  .get("/search", async (c) => {
    const { site, home } = c.var;
    const query = readQuery(c, z.object({ text: z.string(), source }));
    const db = (await site.store())?.read;
    if (!db) return c.json<SessionHits>({ hits: [], caveats: [] });
    const found = await indexOf(site).search(
      { ...query, profile: home.profile, order: "relevance", limit: PAGE + 1, secrets: site.secrets() },
      SEARCH_PATIENCE,
    );
    const hits: SessionHits["hits"] = [];
    for (const hit of found.hits.slice(0, PAGE)) {
      const session = await readSession(db, hit.session);
      if (session) hits.push({ ...hit, session: sessionRow(session) });
    }
    const more = found.hits.length > PAGE ? [`These are the best ${PAGE}. Add a word to see others.`] : [];
    return c.json<SessionHits>({ hits, caveats: [...found.caveats, ...more] });
  })
  .get("/:id/events", (c) => streamUpdates(c, updatesOf(c, c.req.param("id"))))
  .get("/:id/messages", async (c) => {
    const { before, from } = readQuery(c, z.object({ before: count.optional(), from: count.optional() }));
    const db = (await requireStore(c)).read;
    const { key } = await requireSession(db, c.var.home.profile, c.req.param("id"));
    const side = from === undefined ? "before" : "from";
    return c.json(await readPage(db, key, side, from ?? before ?? Number.MAX_SAFE_INTEGER, c.var.mask));
  })
  .get("/:id/messages/:step{\\d{1,15}}", async (c) => {
    const db = (await requireStore(c)).read;
    const { key } = await requireSession(db, c.var.home.profile, c.req.param("id"));
    const step = Number(c.req.param("step"));
    const [entry] = await readBeside(db, key, "from", step, 1);
    if (entry?.id !== step) throw new HttpError(404, `The session has no message ${step}.`);
    return c.json(toSaid(entry, c.var.mask, LONGEST_WHOLE));
  })
  .post("/:id/stop", async (c) => {
    const { site, home } = c.var;
    const { conversation } = await requireSession((await requireStore(c)).read, home.profile, c.req.param("id"));
    const guests = guestsOf(site);
    const [desk, live] = [guests.peek(home.profile), guests.livesOf(home.profile).get(conversation)];
    return c.json({ stopped: desk && live ? await desk.stop(live, "Stopped in the dashboard.") : 0 });
  });

export const chat = new Hono<DashboardEnv>().post("/", async (c) => {
  const { site, home } = c.var;
  const said = await readBody(c, message);
  // The session may also be another chat's, which must not lose it. The page begins a new one by naming none.
  if (!said.pressed && parseCommand(said.text)?.name === "new") return c.json({ session: null });
  return c.json(await (await guestsOf(site).open(home.profile)).say(said), 202);
});
