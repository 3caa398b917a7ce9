import { Hono } from "hono";
import { UserError } from "../../base/errors.ts";
import { type ProfileStatus, readStatus } from "../../health/status.ts";
import { webhookUrlOf } from "../../home/node-files.ts";
import { homeOf } from "../../home/paths.ts";
import { lastAnswered } from "../../ledger/browse.ts";
import type { Db } from "../../store/store.ts";
import { type DashboardEnv, profilesOf } from "../context.ts";
import type { Site } from "../site.ts";
import { aimed } from "./aim.ts";
import type { Overview, ProfileOverview } from "./overview.types.ts";
import { verdictOn } from "./overview-verdict.ts";

export const overview = new Hono<DashboardEnv>().get("/overview", async (c) => {
  const { site } = c.var;
  const readAll = (ledger: Db | Error | undefined): Promise<ProfileOverview[]> =>
    Promise.all(profilesOf(c).map((profile) => readProfile(site, profile, ledger)));
  const profiles = await site.ledger
    .soundStore()
    .then((store) => readAll(store?.read))
    .catch((error: unknown) => {
      if (error instanceof UserError) return readAll(error);
      throw error;
    });
  const verdict = verdictOn(profiles);
  const detail = aimed(site, c.req.query("profile"), verdict.detail);
  return c.json<Overview>({ now: Date.now(), verdict: { ...verdict, detail }, profiles });
});

async function readProfile(site: Site, profile: string, ledger: Db | Error | undefined): Promise<ProfileOverview> {
  const status = await readStatus(homeOf(site.home.root, profile), ledger);
  const lastSuccess = ledger && !(ledger instanceof Error) ? await lastAnswered(ledger, profile) : null;
  const incidents = status.incidents.map((incident) => ({
    ...incident,
    remedy: aimed(site, profile, incident.remedy),
  }));
  return { ...describe({ ...status, incidents }), lastSuccess, settingsFault: site.faultOf(profile) ?? null };
}

function describe(status: ProfileStatus): Omit<ProfileOverview, "lastSuccess" | "settingsFault"> {
  const { name, ok, running, frozen, stranded, backlog, oldest, vitals } = status;
  return {
    ...{ name, ok, running, frozen, stranded, backlog, pid: status.pid ?? null },
    ...{ startedAt: vitals?.startedAt ?? null, memory: vitals?.memory.rss ?? null },
    webhookUrl: status.webhook_url ?? null,
    oldest: oldest ? { id: oldest.id, since: oldest.since } : null,
    alertTargets: vitals?.alertTargets ?? [],
    channels: (vitals?.channels ?? []).map(({ name, receiving, fault, workedAt, receivedAt, sentAt }) => ({
      ...{ name, receiving: receiving ?? null, fault: fault ?? null },
      ...{ lastReceived: receivedAt ?? null, lastSent: sentAt ?? null },
      lastSuccess: Math.max(workedAt ?? 0, receivedAt ?? 0, sentAt ?? 0) || null,
    })),
    providers: (vitals?.providers ?? []).map(({ name, role, fault, workedAt }) => ({
      ...{ name, role, fault: fault ?? null, lastSuccess: workedAt ?? null },
    })),
    nodes: status.nodes.map((node) => ({
      ...{ name: node.name, host: node.host, pid: node.pid, version: node.version },
      ...{ state: node.state, leads: node.leads, startedAt: node.startedAt, heardAt: Date.now() - node.silentMs },
      ...{ memory: node.vitals.memory.rss, webhookUrl: webhookUrlOf(node) ?? null },
    })),
    incidents: status.incidents.map(({ finding, subject, title, evidence, remedy, count, first_seen, last_seen }) => ({
      ...{ id: finding, subject, title, evidence, remedy, count, firstSeen: first_seen, lastSeen: last_seen },
    })),
  };
}
