import { UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { MINUTE } from "../../base/time.ts";
import { readEntries } from "../../cron/file.ts";
import { cronPath, jobsFile } from "../../cron/paths.ts";
import { mayHaveJobs } from "../../cron/presence.ts";
import { DEFAULT_PROFILE } from "../../home/paths.ts";
import { loadNamed } from "../../skills/bundles.ts";
import { type CronJob, readJobs } from "../evidence/jobs.ts";
import type { ProfileEvidence } from "../evidence/profile.ts";
import { ago } from "../evidence/quote.ts";
import { gatewayCommand } from "../repairs/in-use.ts";
import { type Check, NotChecked, type Observation, type Skip } from "../types.ts";

const OVERDUE_AFTER = 30 * MINUTE;
const HEARTBEAT_LIMIT = 10 * MINUTE;

export const cronJobs: Check = {
  name: "scheduled jobs",
  ids: ["cron.jobs_invalid", "cron.job_invalid", "cron.target_invalid", "cron.skill_missing", "cron.overdue"],
  async run(profile, skip) {
    const file = jobsFile(profile.home);
    let jobs: CronJob[];
    try {
      jobs = readJobs(profile.home).filter(({ enabled }) => enabled);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return [{ id: "cron.jobs_invalid", subject: "jobs.json", evidence: [error.message] }];
    }
    const faults = jobs.length > 0 ? await faultsOfJobs(profile, skip) : [];
    const isBad = (job: CronJob): boolean =>
      faults.some(({ id, subject }) => id === "cron.job_invalid" && subject === job.id);
    const server = await serverOf(profile);
    const overdue = jobs.filter((job) => server && !isBad(job) && Date.now() - job.nextRunAt > OVERDUE_AFTER);
    const evidence = overdue.map(({ name, nextRunAt }) => `${file}: "${name}" was due ${ago(nextRunAt)}`);
    const remedy = `Run \`${await restartOf(profile, server)}\`, then check with \`${server} cron status\`.`;
    return [
      ...faults,
      ...jobs.flatMap((job) => missingSkills(job, profile, skip)),
      ...(overdue.length > 0 ? [{ id: "cron.overdue" as const, subject: "jobs.json", evidence, remedy }] : []),
    ];
  },
};

type Server = "hermes" | "kerux" | undefined;

/** Who should be firing the jobs. Kerux counts after a minute, since it catches up at its start. */
async function serverOf(profile: ProfileEvidence): Promise<Server> {
  if (await profile.isHermesServing()) return "hermes";
  return Date.now() - Date.parse(profile.kerux()?.started_at ?? "") > MINUTE ? "kerux" : undefined;
}

async function restartOf(profile: ProfileEvidence, server: Server): Promise<string> {
  if (server === "hermes") return gatewayCommand(profile, "restart");
  return `kerux ${profile.name === DEFAULT_PROFILE ? "" : `-p ${profile.name} `}gateway restart`;
}

async function faultsOfJobs(profile: ProfileEvidence, skip: Skip): Promise<Observation[]> {
  const reading = profile.reading();
  if ("fault" in reading) {
    skip("the jobs' schedules and targets were not checked, because the settings cannot be read");
    return [];
  }
  const { jobProblems } = await import("../../cron/review.ts");
  return (
    jobProblems(readEntries(profile.home), reading.settings)
      // Hermes sends to platforms that Kerux lacks.
      .filter(({ finding }) => finding !== "cron.target_invalid" || profile.isKeruxHome())
      .map(({ finding: id, subject, evidence }) => ({
        id,
        subject,
        evidence: [`${jobsFile(profile.home)}: ${evidence}`],
      }))
  );
}

function missingSkills(job: CronJob, holder: ProfileEvidence, skip: Skip): Observation[] {
  const profile = (!holder.isKeruxHome() && holder.sibling(job.profile ?? "")) || holder;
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
    const server = await serverOf(profile);
    // Kerux runs no scheduler for a home without jobs.
    if (!server || (server === "kerux" && !mayHaveJobs(profile.home))) return [];
    const file = cronPath(profile.home, "ticker_heartbeat");
    const beat = Number.parseFloat(readText(file) ?? "") * 1000;
    if (Number.isNaN(beat))
      throw new NotChecked(`${file} is missing${server === "hermes" ? "; Hermes writes it from 0.18 on" : ""}`);
    const remedy = `Run \`${await restartOf(profile, server)}\`.`;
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
