import { UserError } from "../../base/errors.ts";
import { asMapping } from "../../base/records.ts";
import { oneLine, plural } from "../../base/text.ts";
import { formatDuration } from "../../base/time.ts";
import type { Entry } from "../../cron/file.ts";
import { type Changes, createJob, lookUp, removeJob, updateJob } from "../../cron/manage.ts";
import { type JobView, listJobs, viewJob } from "../../cron/view.ts";
import { formatClock, parseTime } from "../../cron/zone.ts";
import { isServed, NO_GATEWAY, schedulerStatus } from "../../gateway/sources/cron-status.ts";
import { names } from "../../home/fields.ts";
import { selectHome } from "../../home/paths.ts";
import { loadSettings, type Settings } from "../../home/settings.ts";
import { loadNamed } from "../../skills/bundles.ts";
import { SkillLibrary } from "../../skills/library.ts";
import { knownNames } from "../../tools/choose.ts";
import { requireHome } from "../context.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";

interface JobOptions extends Options, Pick<Changes, "name" | "prompt" | "schedule" | "repeat" | "script"> {
  deliver?: string;
  workdir?: string;
  model?: string;
  provider?: string;
  toolsets?: string;
  contextFrom?: string;
  agent?: boolean;
  skill?: string[];
  addSkill?: string[];
  removeSkill?: string[];
  clearSkills?: boolean;
}

const settingsOf = (options: Options): Settings => loadSettings(requireHome(options));
const split = (text: string | undefined): string[] | undefined => text?.split(",").flatMap((word) => word.trim() || []);

export function list(options: Options & { all?: boolean }): void {
  const settings = settingsOf(options);
  const jobs = listJobs(settings, !!options.all);
  if (options.json) return printJson(jobs);
  if (jobs.length === 0) return print(`No jobs${options.all ? "" : " are on"}. \`kerux cron create\` adds one.`);
  print(jobs.map((job) => describe(job, settings)).join("\n\n"));
  if (!isServed(settings)) remark(NO_GATEWAY);
}

function describe(job: JobView, { config }: Settings): string {
  const clock = (written: unknown): string | undefined => {
    const time = parseTime(String(written), undefined);
    return time ? `${formatClock(time, config.timezone)} ${config.timezone ?? ""}`.trim() : undefined;
  };
  const { times, completed = 0 } = asMapping(job.repeat);
  const outcome = job.last_status === "delivery_failed" ? "ran, but was not delivered" : job.last_status;
  const rows: [string, unknown][] = [
    ["Schedule", job.schedule_display],
    ["Runs", times && `${completed} of ${times}`],
    ["Next run", job.state === "scheduled" && (clock(job.next_run_at) ?? "set when the gateway sees it")],
    ["Deliver", job.deliver ?? "local"],
    ["Skills", Array.isArray(job.skills) && job.skills.join(", ")],
    ["Script", job.script && `${job.script}${job.no_agent ? " (no model)" : ""}`],
    ["Last run", clock(job.last_run_at) && `${clock(job.last_run_at)}, ${outcome}`],
    ["Error", job.last_error],
    ["Not delivered", job.last_delivery_error],
    ["Problem", job.problem],
    ...job.warnings.map((warning): [string, string] => ["Warning", warning]),
  ];
  const shown = rows.filter(([, value]) => value).map(([label, value]) => [label, oneLine(String(value), 400)]);
  return `${job.id}  ${job.name}  [${job.state}]\n${table(shown, "  ")}`;
}

function changesOf(options: JobOptions, skills: string[] | undefined): Changes {
  const { name, prompt, schedule, repeat, script, workdir, model, provider, agent } = options;
  return {
    ...{ name, prompt, schedule, repeat, script, workdir, model, provider, skills },
    no_agent: agent === undefined ? undefined : !agent,
    deliver: split(options.deliver),
    enabled_toolsets: split(options.toolsets),
    context_from: split(options.contextFrom),
  };
}

function report(options: Options, settings: Settings, done: string, entry: Entry): void {
  const job = viewJob(entry, settings);
  if (options.json) printJson(job);
  else print(`${done} ${describe(job, settings)}`);
  if (!job.enabled) return;
  const library = new SkillLibrary(() => settings, "cron");
  for (const load of loadNamed(library, settings.home, names.safeParse(job.skills).data ?? []).loads)
    if (load.kind !== "loaded") remark(`It will run without the skill "${load.name}": ${load.cause}.`);
  for (const name of names.safeParse(job.enabled_toolsets ?? []).data ?? [])
    if (!knownNames(settings).includes(name)) remark(`"${name}" is no toolset or tool. \`kerux tools list\` has them.`);
  if (!isServed(settings)) remark(NO_GATEWAY);
}

export async function create(options: JobOptions, schedule: string, prompt: string | undefined): Promise<void> {
  const settings = loadSettings(selectHome(options));
  const changes = changesOf({ ...options, schedule, prompt }, split(options.skill?.join()));
  report(options, settings, "Created", await createJob(settings, changes));
}

export async function edit(options: JobOptions, reference: string): Promise<void> {
  const settings = settingsOf(options);
  const { skill, addSkill = [], removeSkill = [], clearSkills } = options;
  const { id, record } = lookUp(settings, reference);
  const had = names.safeParse(record.skills ?? record.skill ?? []).data ?? [];
  const stranger = removeSkill.find((name) => !had.includes(name));
  if (stranger) throw new UserError(`The job has no skill "${stranger}". It has: ${had.join(", ") || "none"}.`);
  const kept = split(skill?.join()) ?? (clearSkills ? [] : had);
  const touchesSkills = skill || clearSkills || addSkill.length + removeSkill.length > 0;
  const skills = [...kept, ...addSkill].filter((name) => !removeSkill.includes(name));
  const changes = changesOf(options, touchesSkills ? skills : undefined);
  if (Object.values(changes).every((value) => value === undefined))
    throw new UserError("Nothing to change. `kerux cron edit --help` lists the options.");
  report(options, settings, "Changed", await updateJob(settings, id, changes));
}

export async function pause(options: Options, reference: string): Promise<void> {
  const settings = settingsOf(options);
  report(options, settings, "Paused", await updateJob(settings, reference, { enabled: false }));
}

export async function resume(options: Options, reference: string): Promise<void> {
  const settings = settingsOf(options);
  report(options, settings, "Resumed", await updateJob(settings, reference, { enabled: true }));
}

export async function remove(options: Options, reference: string): Promise<void> {
  const { id, name } = await removeJob(settingsOf(options), reference);
  if (options.json) printJson({ id, name, removed: true });
  else print(`Removed ${id}  ${name}`);
}

export function status(options: Options): void {
  const { ok, gateway, tick, jobs, invalid, faults } = schedulerStatus(settingsOf(options));
  if (!ok) process.exitCode = 1;
  if (options.json) {
    const last_tick_at = tick && new Date(tick).toISOString();
    return printJson({ ok, gateway, last_tick_at, jobs, invalid: invalid.map(({ name }) => name) });
  }
  print(
    `${plural(jobs, "job")} on. The last good tick was ${tick ? `${formatDuration(Date.now() - tick)} ago` : "never"}.`,
    ...faults,
    ...invalid.map(({ name, problem }) => `"${name}" cannot run. ${problem}`),
  );
}
