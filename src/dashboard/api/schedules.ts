import { Hono } from "hono";
import * as z from "zod";
import { asMapping } from "../../base/records.ts";
import { startRun } from "../../cron/by-hand.ts";
import { NoSuchJob } from "../../cron/job.ts";
import { lookUp, updateJob } from "../../cron/manage.ts";
import { listRuns } from "../../cron/runs.ts";
import { type JobView, listJobs, viewJob, viewRun } from "../../cron/view.ts";
import { parseTime } from "../../cron/zone.ts";
import { schedulerStatus } from "../../gateway/sources/cron-status.ts";
import { runningGateway } from "../../home/owner.ts";
import type { Settings } from "../../home/settings.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { type Call, type DashboardEnv, HttpError, readQuery, requireStore } from "../context.ts";
import { aimed } from "./aim.ts";
import { guestsOf } from "./chat/guests.ts";
import { hasWords, listQuery, offset, pageOf } from "./lists.ts";
import type { JobDetail, JobList, JobRow, RunList } from "./schedules.types.ts";

const RUNS_PAGE = 20;

const settingsOf = ({ var: { site, home } }: Call): Settings => site.setup(home.profile).settings;

/** A hand-written job may hold anything in any field. */
const textOf = (value: unknown): string | undefined => (value ? [value].flat().join(", ") || undefined : undefined);

/** Hermes spells every interval in minutes. */
function inLargerUnits(schedule: string): string {
  const minutes = Number(/^every (\d+)m$/.exec(schedule)?.[1]);
  if (minutes % 1440 === 0) return `every ${minutes / 1440}d`;
  return minutes % 60 === 0 ? `every ${minutes / 60}h` : schedule;
}

function jobRow(job: JobView, { config }: Settings): JobRow {
  const { id, name, state, enabled, problem, warnings } = job;
  const timeOf = (written: unknown): number | undefined => parseTime(String(written), config.timezone) || undefined;
  return {
    ...{ id, name, state, enabled, problem, warnings, schedule: inLargerUnits(job.schedule_display) },
    ...{ nextAt: state === "scheduled" ? timeOf(job.next_run_at) : undefined, lastAt: timeOf(job.last_run_at) },
    ...{ lastStatus: job.last_status, lastError: textOf(job.last_error) },
    lastDeliveryError: textOf(job.last_delivery_error),
  };
}

function findJob(settings: Settings, id: string): JobView {
  try {
    return viewJob(lookUp(settings, id), settings);
  } catch (error) {
    throw error instanceof NoSuchJob ? new HttpError(404, error.message) : error;
  }
}

/** Why no job fires, where there is one. */
function faultsOf({ var: { site, home } }: Call, settings: Settings): string[] {
  const { jobs, faults } = schedulerStatus(settings);
  return jobs > 0 ? aimed(site, home.profile, faults) : [];
}

export const schedules = new Hono<DashboardEnv>()
  .get("/", (c) => {
    const query = readQuery(c, listQuery);
    const settings = settingsOf(c);
    const found = listJobs(settings, true).filter(({ id, name }) => hasWords(query.text, id, name));
    const page = pageOf(found, query.offset);

    return c.json<JobList>({
      jobs: { ...page, items: page.items.map((job) => jobRow(job, settings)) },
      faults: faultsOf(c, settings),
    });
  })
  .get("/runs", async (c) => {
    const query = readQuery(c, z.object({ job: z.string().optional(), offset }));
    const settings = settingsOf(c);
    const db = (await c.var.site.store())?.read;
    const found = db ? await listRuns(db, c.var.home.profile, query.job, RUNS_PAGE + 1, query.offset) : [];
    const runs = found.slice(0, RUNS_PAGE).map((run) => {
      const at = run.turn.received_at;
      return { ...viewRun(run, settings), at, ms: run.endedAt && run.endedAt - at };
    });
    return c.json<RunList>({ runs, offset: query.offset, size: RUNS_PAGE, hasMore: found.length > RUNS_PAGE });
  })
  .get("/jobs/:id", (c) => {
    const settings = settingsOf(c);
    const job = findJob(settings, c.req.param("id"));
    const { times, completed = 0 } = asMapping(job.repeat);
    return c.json<JobDetail>({
      ...jobRow(job, settings),
      ...{ prompt: textOf(job.prompt), script: textOf(job.script), skills: textOf(job.skills) },
      ...{ deliver: textOf(job.deliver) ?? "local", model: textOf(job.model) },
      repeats: times ? `${completed} of ${times}` : undefined,
      faults: job.enabled ? faultsOf(c, settings) : [],
    });
  })
  .post("/jobs/:id/:change{pause|resume}", async (c) => {
    const settings = settingsOf(c);
    const { id } = findJob(settings, c.req.param("id"));
    const entry = await updateJob(settings, id, { enabled: c.req.param("change") === "resume" });
    return c.json(jobRow(viewJob(entry, settings), settings));
  })
  .post("/jobs/:id/run", async (c) => {
    const { site, home } = c.var;
    const settings = settingsOf(c);
    const { id } = findJob(settings, c.req.param("id"));
    const byGateway = !!runningGateway(home);
    const turnId = byGateway
      ? (await startRun(new Ledger(await requireStore(c), home.profile), settings, id)).id
      : await (await guestsOf(site).open(home.profile)).runJob(id);
    return c.json({ turnId, byGateway }, 202);
  });
