import { join } from "node:path";
import { UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { MINUTE } from "../../base/time.ts";
import { type CronJob, jobsFile, readJobs } from "../../hermes/cron.ts";
import { loadNamed } from "../../skills/bundles.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { ago } from "../evidence/quote.ts";
import { gatewayCommand } from "../repairs/in-use.ts";
import { type Check, NotChecked, type Observation } from "../types.ts";

const OVERDUE_AFTER = 30 * MINUTE;
const HEARTBEAT_LIMIT = 10 * MINUTE;

export const cronJobs: Check = {
  name: "scheduled jobs",
  ids: ["cron.jobs_invalid", "cron.skill_missing", "cron.overdue"],
  async run(profile, skip) {
    const file = jobsFile(profile.home);
    let jobs: CronJob[];
    try {
      jobs = readJobs(profile.home).filter(({ enabled }) => enabled);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return [{ id: "cron.jobs_invalid", subject: "jobs.json", evidence: [error.message] }];
    }
    const overdue = (await profile.isHermesServing())
      ? jobs.filter(({ nextRunAt }) => Date.now() - nextRunAt > OVERDUE_AFTER)
      : [];
    const evidence = overdue.map(({ name, nextRunAt }) => `${file}: "${name}" was due ${ago(nextRunAt)}`);
    const remedy = `Run \`${await gatewayCommand(profile, "restart")}\`, then check with \`hermes cron status\`.`;
    return [
      ...jobs.flatMap((job) => missingSkills(job, profile, skip)),
      ...(overdue.length > 0 ? [{ id: "cron.overdue" as const, subject: "jobs.json", evidence, remedy }] : []),
    ];
  },
};

function missingSkills(job: CronJob, holder: ProfileEvidence, skip: (why: string) => void): Observation[] {
  const profile = holder.sibling(job.profile ?? "") ?? holder;
  if (job.skills.length > 0 && "fault" in profile.reading()) {
    skip(`the skills of "${job.name}" were not looked for, because the settings cannot be read`);
    return [];
  }
  // A skill that is there and broken is reported once, by the check of the skills.
  return loadNamed(profile.skills, profile.home, job.skills).loads.flatMap((load): Observation[] => {
    if (load.kind === "loaded" || load.kind === "invalid") return [];
    const evidence = [
      `${jobsFile(holder.home)}: the job "${job.name}" names the skill ${load.name}, and ${load.cause}`,
    ];
    const isString = load.kind === "disabled" && typeof profile.setting("skills.disabled") === "string";
    return [
      {
        id: "cron.skill_missing",
        subject: `${job.name}/${load.name}`,
        evidence,
        severity: isString ? "info" : undefined,
      },
    ];
  });
}

export const heartbeat: Check = {
  name: "scheduler heartbeat",
  ids: ["cron.ticker_stalled"],
  async run(profile) {
    if (!(await profile.isHermesServing())) return [];
    const file = join(profile.home.dir, "cron", "ticker_heartbeat");
    const beat = Number.parseFloat(readText(file) ?? "") * 1000;
    if (Number.isNaN(beat)) throw new NotChecked(`${file} is missing; Hermes writes it from 0.18 on`);
    const remedy = `Run \`${await gatewayCommand(profile, "restart")}\`.`;
    return Date.now() - beat > HEARTBEAT_LIMIT
      ? [
          {
            id: "cron.ticker_stalled",
            subject: "ticker",
            evidence: [`${file}: the last tick was ${ago(beat)}`],
            remedy,
          },
        ]
      : [];
  },
};
