import type { Mapping } from "../base/records.ts";
import { masked } from "../base/secrets.ts";
import { readFlag } from "../home/fields.ts";
import type { Settings } from "../home/settings.ts";
import { describeTarget } from "../ledger/outbox.ts";
import { type Entry, readEntries } from "./file.ts";
import { readJob } from "./job.ts";
import { warningsOf } from "./review.ts";
import type { Run } from "./runs.ts";
import { formatTime } from "./zone.ts";

/** A job as commands, the tool and the API show it: Hermes's record, and what Kerux finds wrong with it. */
export interface JobView extends Mapping {
  id: string;
  name: string;
  enabled: boolean;
  state: string;
  schedule_display: string;
  last_status: string | null;
  /** Why it cannot run. */
  problem: string | null;
  warnings: string[];
}

export function viewJob(entry: Entry, settings: Settings): JobView {
  const { id, name } = entry;
  const record = masked(entry.record, settings.mask);
  const job = readJob(entry, settings.config.timezone);
  const enabled = readFlag(record.enabled) ?? true;
  const status = typeof record.last_status === "string" ? record.last_status : null;
  const last_status = status === "ok" && record.last_delivery_error ? "delivery_failed" : status;
  const common = { ...record, id, name: settings.mask(name), enabled, last_status };
  if (typeof job === "string")
    return { ...common, state: "invalid", schedule_display: "?", problem: job, warnings: [] };
  const isOver = job.state === "completed" || job.state === "error";
  return {
    ...{ ...common, schedule: job.schedule, schedule_display: job.schedule.display, skills: job.skills },
    state: enabled ? (job.isSpent ? "completed" : "scheduled") : isOver ? String(job.state) : "paused",
    ...{ problem: null, warnings: warningsOf(job, settings) },
  };
}

/** Jobs that are off are left out unless `all` is set, or unless their last run needs a look. */
export function listJobs(settings: Settings, all: boolean): JobView[] {
  const jobs = readEntries(settings.home).map((entry) => viewJob(entry, settings));
  const endedBadly = ({ state, last_status }: JobView): boolean =>
    state === "error" || (state === "completed" && last_status === "delivery_failed");
  return jobs.filter((job) => all || job.enabled || endedBadly(job));
}

export function viewRun(run: Run, { config }: Settings) {
  const { turn, plan, status, reason, delivery, deliveryError } = run;
  const time = (at: number | undefined): string | null => (at === undefined ? null : formatTime(at, config.timezone));
  return {
    ...{ turn_id: turn.id, job_id: turn.route, name: plan.name },
    trigger: plan.scheduledAt !== undefined ? "schedule" : plan.extra !== undefined ? "webhook" : "manual",
    ...{ scheduled_at: time(plan.scheduledAt), started_at: time(turn.received_at), ended_at: time(run.endedAt) },
    ...{ status, reason, missed: plan.missed ?? null },
    ...{ delivery: delivery ?? null, delivery_error: deliveryError, targets: run.targets.map(describeTarget) },
  };
}
