import { UserError } from "../base/errors.ts";
import type { Problem } from "../base/findings.ts";
import { findScript } from "../channels/scripts.ts";
import { readFlag } from "../home/fields.ts";
import type { Settings } from "../home/settings.ts";
import type { Entry } from "./file.ts";
import { type Job, readJob } from "./job.ts";
import { destinationsOf } from "./targets.ts";

/** What is wrong with the jobs that are switched on. The gateway and the doctor say the same. */
export function jobProblems(entries: readonly Entry[], settings: Settings): Problem[] {
  return entries.flatMap((entry): Problem[] => {
    if (readFlag(entry.record.enabled) === false) return [];
    const job = readJob(entry, settings.config.timezone);
    const about = (why: string) => ({ subject: entry.id, evidence: `"${entry.name}": ${why}` });
    if (typeof job === "string") return [{ finding: "cron.job_invalid", ...about(job) }];
    const { unresolved } = destinationsOf(job, settings);
    return unresolved.length > 0 ? [{ finding: "cron.target_invalid", ...about(unresolved.join(" ")) }] : [];
  });
}

/** All that a valid job asks for and would not get. */
export function warningsOf(job: Job, settings: Settings): string[] {
  const warnings = [...job.warnings, ...destinationsOf(job, settings).unresolved.map((why) => `deliver ${why}`)];
  try {
    if (job.script) findScript(settings.home, job.script);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    warnings.push(error.message);
  }
  return warnings;
}
