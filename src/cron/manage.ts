import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { UserError } from "../base/errors.ts";
import { asMapping, type Mapping } from "../base/records.ts";
import { didYouMean, oneLine } from "../base/text.ts";
import { MINUTE } from "../base/time.ts";
import { findScript } from "../channels/scripts.ts";
import { HERMES_PLATFORMS } from "../home/hermes-keys.ts";
import { expandTilde } from "../home/paths.ts";
import type { Settings } from "../home/settings.ts";
import { changeJobs, type Entry, type JobList, readEntries } from "./file.ts";
import { findEntry, type Job, readJob, requireJob } from "./job.ts";
import { nextTime, parseSchedule, readSchedule, type Schedule } from "./schedule.ts";
import { formatTime, type Zone } from "./zone.ts";

// What the commands, the tool and the API do to jobs. Each throws UserError and changes nothing for bad input.

/** How far in the past a one-shot's time may be, for whoever is slow to type. */
const LEEWAY = 2 * MINUTE;
const LONGEST = { name: 200, prompt: 100_000 };

/** Undefined leaves a field as it is, and an empty text or list clears it. */
export type Changes = {
  [Field in keyof Changeable]?: Changeable[Field] | undefined;
};

interface Changeable {
  name: string;
  prompt: string;
  schedule: string;
  deliver: string[];
  /** 0 is for ever. */
  repeat: number;
  skills: string[];
  script: string;
  no_agent: boolean;
  model: string;
  provider: string;
  context_from: string[];
  enabled_toolsets: string[];
  workdir: string;
  enabled: boolean;
}

export function lookUp({ home }: Settings, reference: string): Entry {
  return findEntry(readEntries(home), reference);
}

export function createJob(settings: Settings, changes: Changes, origin?: Job["origin"]): Promise<Entry> {
  const zone = settings.config.timezone;
  const label = [changes.name, changes.prompt?.trim().slice(0, 50), changes.skills?.[0], changes.script];
  return changeJobs(settings.home, zone, (list) => {
    const entry = list.add({
      ...{ id: randomBytes(6).toString("hex"), name: "", prompt: "", skills: [], skill: null },
      ...{ model: null, provider: null, base_url: null, script: null, no_agent: false, context_from: null },
      ...{ schedule: null, schedule_display: null, repeat: { times: null, completed: 0 } },
      ...{ enabled: true, state: "scheduled", paused_at: null, paused_reason: null },
      ...{ created_at: formatTime(Date.now(), zone), next_run_at: null, last_run_at: null },
      ...{ last_status: null, last_error: null, last_delivery_error: null },
      ...{ deliver: origin ? "origin" : "local", origin: origin ? { thread_id: null, ...origin } : null },
      ...{ enabled_toolsets: null, workdir: null },
    });
    const name = label.find((text) => text?.trim()) ?? "job";
    return apply(list, entry, { ...changes, name, schedule: changes.schedule ?? "" }, settings);
  });
}

export function updateJob(settings: Settings, reference: string, changes: Changes): Promise<Entry> {
  return changeJobs(settings.home, settings.config.timezone, (list) =>
    apply(list, findEntry(list.entries, reference), changes, settings),
  );
}

/** Its runs and output files stay. */
export function removeJob({ home, config }: Settings, reference: string): Promise<Entry> {
  return changeJobs(home, config.timezone, (list) => {
    const entry = findEntry(list.entries, reference);
    list.remove(entry);
    return entry;
  });
}

function apply(list: JobList, entry: Entry, changes: Changes, settings: Settings): Entry {
  const zone = settings.config.timezone;
  const { enabled, ...others } = changes;
  const before = readJob(entry, zone);
  const wasSpent = typeof before === "object" && before.isSpent;
  const wasOn = typeof before === "object" && before.enabled && !wasSpent;
  list.update(entry, { ...checkedFields(changes, list.entries, settings), ...timing(entry, changes, wasSpent, zone) });

  // A job that has finished begins again when it is given more to do.
  const isRenewed = wasSpent && (changes.schedule !== undefined || changes.repeat !== undefined);
  if (enabled === false) {
    list.update(entry, { enabled, state: "paused", paused_at: formatTime(Date.now(), zone) });
    // Even a bad job can be paused.
    if (Object.values(others).every((value) => value === undefined)) return entry;
  } else if ((enabled && !wasOn) || isRenewed) {
    list.update(entry, { enabled: true, state: "scheduled", paused_at: null, paused_reason: null, next_run_at: null });
    if (requireJob(entry, zone).isSpent)
      throw new UserError(`The job "${entry.name}" has finished. Give it a new schedule, or run it once more.`);
  }
  const job = requireJob(entry, zone);
  if (job.next_run_at === undefined && !job.isSpent) {
    const next = nextTime(job.schedule, Date.now(), zone);
    if (next < Date.now() - LEEWAY)
      throw new UserError(`${formatTime(next, zone)} has passed. Give the job a later time, or run it now.`);
    list.update(entry, { next_run_at: formatTime(next, zone) });
  }
  return entry;
}

function timing({ record }: Entry, changes: Changes, wasSpent: boolean, zone: Zone): Mapping {
  if (changes.schedule === undefined && changes.repeat === undefined) return {};
  // A hand-written job may give a bare number.
  const written = typeof record.repeat === "number" ? { times: record.repeat } : asMapping(record.repeat);
  const repeat: Mapping = { times: null, completed: 0, ...written };
  const schedule: Schedule =
    changes.schedule === undefined
      ? readSchedule(record.schedule, zone)
      : parseSchedule(changes.schedule, zone, Date.now());
  const isOnce = schedule.kind === "once";
  if (isOnce && (changes.repeat ?? 1) > 1)
    throw new UserError(`"${schedule.display}" runs once, so it cannot repeat. Use a schedule such as "every 30m".`);
  const wasOnce = asMapping(record.schedule).kind === "once";
  const times = isOnce ? 1 : (changes.repeat ?? (wasOnce ? null : repeat.times)) || null;
  if (changes.schedule === undefined) return { repeat: { ...repeat, times } };
  return {
    ...{ schedule, schedule_display: schedule.display, next_run_at: null },
    repeat: { ...repeat, times, ...((isOnce || wasSpent) && { completed: 0 }) },
  };
}

function checkedFields(changes: Changes, entries: readonly Entry[], { home, config }: Settings): Mapping {
  const { name, prompt, skills, no_agent } = changes;
  for (const field of ["name", "prompt"] as const) {
    if ((changes[field]?.length ?? 0) > LONGEST[field])
      throw new UserError(`A job's ${field} may have at most ${LONGEST[field]} characters.`);
  }
  const orNull = (text: string | undefined): string | null | undefined =>
    text === undefined ? text : text.trim() || null;
  const listed = (list: string[] | undefined): string[] | null | undefined => (list?.length === 0 ? null : list);
  const [script, workdir] = [orNull(changes.script), orNull(changes.workdir && expandTilde(changes.workdir))];
  if (script) findScript(home, script);
  const isFolder = (path: string): boolean => !!statSync(path, { throwIfNoEntry: false })?.isDirectory();
  if (workdir && !(isAbsolute(workdir) && (config.terminal.backend !== "local" || isFolder(workdir))))
    throw new UserError(`The workdir ${workdir} must be the absolute path of a folder that exists.`);
  return {
    ...{ name: (name && oneLine(name)) || undefined, prompt, script, workdir, no_agent },
    ...(skills && { skills: [...new Set(skills)], skill: skills[0] ?? null }),
    ...{ model: orNull(changes.model), provider: orNull(changes.provider) },
    deliver: changes.deliver && (changes.deliver.map(checkedTarget).join(",") || "local"),
    context_from: listed(changes.context_from?.map((each) => (each === "self" ? each : findEntry(entries, each).id))),
    enabled_toolsets: listed(changes.enabled_toolsets),
  };
}

/** A slip of the hand is refused. A target that only lacks setup is saved, with a warning. */
function checkedTarget(target: string): string {
  const known = ["local", "origin", "all", ...HERMES_PLATFORMS];
  const word = target.split(":")[0]?.trim().toLowerCase() ?? "";
  if (known.includes(word)) return target.trim();
  const hint = didYouMean(word, known) || " Use local, origin, all, telegram, telegram:CHAT or photon:NUMBER.";
  throw new UserError(`"${oneLine(target, 80)}" is no delivery target.${hint}`);
}
