import { Hono } from "hono";
import * as z from "zod";
import { names, whole } from "../../home/fields.ts";
import { pageTurns, recentRoutes } from "../../ledger/browse.ts";
import { countBacklog, findTurns, STATUSES } from "../../ledger/inbox.ts";
import { type DashboardEnv, HttpError, profilesOf, readQuery, requireStore } from "../context.ts";
import type { InboxFacets, InboxPage, TurnDetail } from "./inbox.types.ts";
import { act } from "./inbox-actions.ts";
import { describeTurn } from "./inbox-detail.ts";
import { routeNamer, rowsOf } from "./inbox-rows.ts";

/** PostgreSQL refuses a NUL, and SQLite would compare only what stands before it. */
const word = z
  .string()
  .trim()
  .max(300)
  .regex(/^\P{Cc}*$/u, "expected no control character");

const filter = z.object({
  status: names.pipe(z.array(z.enum(STATUSES))).optional(),
  source: word.optional(),
  route: word.optional(),
  q: word.optional(),
  before: whole(1).optional(),
  limit: whole(1, 200).default(50),
});

export const inbox = new Hono<DashboardEnv>()
  .get("/inbox", async (c) => {
    const { status, q, ...rest } = readQuery(c, filter);
    const db = (await c.var.site.store())?.read;
    if (!db) return c.json<InboxPage>({ turns: [], next: null });
    const wanted = { ...rest, profiles: profilesOf(c), statuses: status, sought: q };
    const { turns, next } = await pageTurns(db, wanted, c.var.signal);
    return c.json<InboxPage>({ turns: await rowsOf(c, db, turns), next });
  })
  .get("/inbox/facets", async (c) => {
    const { site } = c.var;
    const db = (await site.store())?.read;
    const profiles = profilesOf(c);
    const counts = { queued: 0, running: 0, waiting: 0, owed: 0, parked: 0 };
    for (const backlog of db ? await Promise.all(profiles.map((profile) => countBacklog(db, profile))) : [])
      for (const state of Object.keys(counts) as (keyof typeof counts)[]) counts[state] += backlog[state];
    const configured = profiles.flatMap((profile) =>
      (site.trySetup(profile)?.openRoutes ?? []).map(({ name }) => ({ profile, source: "webhook", route: name })),
    );
    const all = [...configured, ...(db ? await recentRoutes(db, profiles) : [])];
    const nameOf = routeNamer(site.home.root);
    const routes = [...new Map(all.map((each) => [`${each.source} ${each.route}`, each])).values()]
      .map((each) => ({ source: each.source, route: each.route, routeName: nameOf(each) }))
      .sort((a, b) => a.source.localeCompare(b.source) || a.routeName.localeCompare(b.routeName));
    return c.json<InboxFacets>({ counts, routes });
  })
  .get("/inbox/:id", async (c) => {
    const id = c.req.param("id");
    const { read } = await requireStore(c);
    const [turn, ...others] = word.safeParse(id).success ? await findTurns(read, c.var.home.profile, id) : [];
    if (!turn) throw new HttpError(404, `There is no message with the id "${id}".`);
    if (others.length > 0) throw new HttpError(409, `Several messages have the delivery id "${id}". Search for it.`);
    return c.json<TurnDetail>(await describeTurn(c, read, turn));
  })
  .post("/inbox/:action{(?:retry|rerun|cancel|approve|deny)}", act);
