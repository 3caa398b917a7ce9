import { join } from "node:path";
import { readText } from "../base/files.ts";
import { isMapping, valueAt } from "../base/records.ts";
import { names } from "../home/fields.ts";
import { parseJsonText } from "../home/layers.ts";
import type { Home } from "../home/paths.ts";

export interface CronJob {
  name: string;
  enabled: boolean;
  skills: string[];
  /** The profile that runs it, where that is not the one that holds it. */
  profile: string | undefined;
  /** NaN when it has none. */
  nextRunAt: number;
}

export function jobsFile(home: Home): string {
  return join(home.dir, "cron", "jobs.json");
}

/** @throws UserError when the file cannot be read. */
export function readJobs(home: Home): CronJob[] {
  const file = jobsFile(home);
  // Hermes accepts raw control characters inside strings.
  const text = (readText(file) ?? "").replace(/"(?:[^"\\]|\\.)*"/gs, (string) => string.replace(/\p{Cc}/gu, " "));
  const data = text.trim() ? parseJsonText(file, text) : [];
  const jobs = Array.isArray(data) ? data : (valueAt(data, ["jobs"]) ?? []);
  return Object.values(jobs as object)
    .filter(isMapping)
    .map((job) => ({
      name: String(job.name || job.id || "(unnamed)"),
      enabled: job.enabled !== false,
      skills: job.no_agent ? [] : (names.safeParse(job.skills ?? job.skill ?? []).data ?? []),
      profile: typeof job.profile === "string" ? job.profile : undefined,
      nextRunAt: Date.parse(String(job.next_run_at)),
    }));
}
