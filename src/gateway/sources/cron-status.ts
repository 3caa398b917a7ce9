import { readText } from "../../base/files.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import { cronPath } from "../../cron/paths.ts";
import { type JobView, listJobs } from "../../cron/view.ts";
import { liveHermesGateway } from "../../hermes/process.ts";
import { runningGateway } from "../../home/owner.ts";
import type { Settings } from "../../home/settings.ts";

export const NO_GATEWAY = "No gateway is running, so no job fires. Start one with `kerux gateway run`.";
const NOT_TICKING = "The scheduler is not doing its work. `kerux status` says why.";
const HEARTBEAT_LIMIT = 3 * MINUTE;

export interface SchedulerStatus {
  ok: boolean;
  gateway: boolean;
  /** The last one that worked. */
  tick: number | undefined;
  /** How many are on. */
  jobs: number;
  invalid: JobView[];
  /** Why no job fires. */
  faults: string[];
}

export function isServed({ home }: Settings): boolean {
  return !!(runningGateway(home) || liveHermesGateway(home));
}

export function schedulerStatus(settings: Settings): SchedulerStatus {
  const jobs = listJobs(settings, false).filter(({ enabled }) => enabled);
  const invalid = jobs.filter(({ problem }) => problem);
  const tick = Number.parseFloat(readText(cronPath(settings.home, "ticker_last_success")) ?? "") * SECOND || undefined;
  const gateway = isServed(settings);
  const isTicking = gateway && !!tick && Date.now() - tick < HEARTBEAT_LIMIT;
  const ok = jobs.length === 0 || (isTicking && invalid.length === 0);
  const faults = !gateway ? [NO_GATEWAY] : !isTicking && jobs.length > 0 ? [NOT_TICKING] : [];
  return { ok, gateway, tick, jobs: jobs.length, invalid, faults };
}
