import { Hono } from "hono";
import { stringify } from "yaml";
import * as z from "zod";
import { maskLinks } from "../../base/links.ts";
import { masked } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { reviewRoute } from "../../channels/webhook/route-review.ts";
import { routeJson } from "../../channels/webhook/route-view.ts";
import type { Route } from "../../channels/webhook/routes.ts";
import { missingJobs } from "../../cron/route-jobs.ts";
import type { Setup } from "../../gateway/setup.ts";
import { eventFor, routeToTest, SAMPLE } from "../../gateway/sources/webhook-sample.ts";
import { runningGateway } from "../../home/owner.ts";
import { maskSetting } from "../../home/shown-settings.ts";
import { countRoute } from "../../ledger/inbox.ts";
import { type DashboardEnv, HttpError, readBody, readQuery } from "../context.ts";
import type { Site } from "../site.ts";
import { aimed } from "./aim.ts";
import { hasWords, listQuery, pageOf } from "./lists.ts";
import type { Remark } from "./lists.types.ts";
import type { DryRunView, RouteDetail, RouteList, RouteRow } from "./routes.types.ts";

function describer(site: Site, setup: Setup): (route: Route) => RouteRow {
  const { settings, home } = setup;
  const skillProblems = setup.skillProblems();
  return (route) => {
    const { name, state, origin, url, description, events, skills, deliver, prompt = "" } = routeJson(route, settings);
    const problems = [
      ...missingJobs([route], home),
      ...skillProblems.filter(({ subject }) => subject.startsWith(`${name}/`)),
    ];
    const notices = [
      ...reviewRoute(route, settings),
      ...problems.map(({ evidence }): Remark => ({ level: "warning", message: evidence })),
    ];
    return {
      name,
      state,
      origin,
      url,
      events,
      skills,
      deliver,
      ...masked({ description, notices: aimed(site, home.profile, notices), prompt: oneLine(prompt, 200) }, maskLinks),
    };
  };
}

function sharedNotices({ settings, home, brokenFiles, routes }: Setup): Remark[] {
  const deaf = !settings.config.platforms.webhook.enabled
    ? "Webhooks are off. Turn them on: `kerux config set platforms.webhook.enabled true`"
    : !runningGateway(home) && "No gateway is running, so no event is taken. Start one with `kerux gateway run`.";
  return [
    ...brokenFiles.map(({ evidence }): Remark => ({ level: "error", message: evidence })),
    ...(deaf && routes.size > 0 ? [{ level: "warning", message: deaf } as const] : []),
  ];
}

export const routes = new Hono<DashboardEnv>()
  .get("/", (c) => {
    const { site, home } = c.var;
    const { text, offset } = readQuery(c, listQuery);
    const setup = site.setup(home.profile);
    const page = pageOf(
      [...setup.routes.values()].filter(({ name, state }) => hasWords(text, name, state)),
      offset,
    );
    return c.json<RouteList>({
      routes: { ...page, items: page.items.map(describer(site, setup)) },
      notices: aimed(site, home.profile, sharedNotices(setup)),
    });
  })
  .get("/:name", async (c) => {
    const { site, home } = c.var;
    const name = c.req.param("name");
    const setup = site.setup(home.profile);
    const route = setup.routes.get(name);
    if (!route) throw new HttpError(404, `Profile ${home.profile} has no route "${name}".`);
    const open = route.state === "open" ? route : undefined;
    const db = (await site.store())?.read;
    const { pending = 0, parked = 0 } = db ? await countRoute(db, open?.profile ?? home.profile, "webhook", name) : {};
    return c.json<RouteDetail>({
      ...{ ...describer(site, setup)(route), pending, parked, hasScript: !!open?.script },
      written: stringify(masked(maskSetting(route.written, [], setup.settings), maskLinks)),
      sample: open && { event: eventFor(open, undefined), payload: JSON.stringify(SAMPLE, null, 2) },
    });
  })
  .post("/:name/dry-run", async (c) => {
    const { payload, event } = await readBody(c, z.object({ payload: z.string(), event: z.string().default("") }));
    const setup = c.var.site.setup(c.var.home.profile);
    const route = routeToTest(setup, c.req.param("name"));
    const { dryRun } = await import("../../gateway/sources/webhook-dry-run.ts");
    const sample = { body: payload, event: eventFor(route, event.trim() || undefined), label: "The payload" };
    const result = await dryRun(setup, route, sample);
    if (result.kind === "ignored") return c.json<DryRunView>(result);
    const { targets, problems } = result;
    return c.json<DryRunView>({ ...result, ...masked({ targets, problems }, maskLinks) });
  });
