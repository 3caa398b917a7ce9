import { randomBytes } from "node:crypto";
import { hasCode, Stopping } from "../../base/errors.ts";
import { startTimeOf } from "../../base/processes.ts";
import { oneLine } from "../../base/text.ts";
import { HOUR, MINUTE } from "../../base/time.ts";
import { whenStopping } from "../stopping.ts";
import type { ToolContext } from "../types.ts";
import type { Job } from "./job.ts";
import { readNote, writeNote } from "./notes.ts";
import { lastUseOf, ownerOf } from "./session.ts";

const RUNNING = { perSession: 16, perProfile: 64 };
const FINISHED = { count: 64, ms: 30 * MINUTE };

export interface BackgroundProcess {
  readonly id: string;
  readonly job: Job;
  readonly command: string;
  readonly homeDir: string;
  readonly owner: string;
  takesInput: boolean;
  /** What was written to it since the last whole line. */
  typed: string;
  /** Calls that are waiting for its end, and so will tell the agent of it. */
  waiters: number;
  /** Why Kerux ended it, as the end of a sentence. */
  endedBecause?: string;
  /** Tells the conversation how it ended, where that was promised. */
  announceEnd?: (() => Promise<void>) | undefined;
  /** Writes down how it stands, for a later Kerux. */
  save(): Promise<void>;
}

/** The oldest first. */
const processes = new Map<string, BackgroundProcess>();

export function processesOf(context: ToolContext): BackgroundProcess[] {
  return [...processes.values()].filter(({ owner }) => owner === ownerOf(context));
}

export function runningIn(homeDir: string): BackgroundProcess[] {
  return [...processes.values()].filter((each) => each.homeDir === homeDir && !each.job.ended);
}

/** Why the session cannot have another process, if it cannot. Sessions that were left make way for one in use. */
export async function makeRoom(context: ToolContext): Promise<string | undefined> {
  const running = runningIn(context.settings.home.dir);
  if (running.filter(({ owner }) => owner === ownerOf(context)).length >= RUNNING.perSession)
    return `A session may run ${RUNNING.perSession} background processes. End one with the process tool.`;
  if (running.length < RUNNING.perProfile) return undefined;
  const left = running.find(({ owner, job }) => Date.now() - Math.max(job.began, lastUseOf(owner)) > HOUR);
  if (!left) return `This profile already runs ${RUNNING.perProfile} background processes, which is the limit.`;
  context.log.warn(`Ended ${left.id}, of an idle session, to make room: ${oneLine(left.command, 200)}`);
  await endProcess(left, "its session was idle and the profile had reached its limit of processes");
  return undefined;
}

export async function adopt(
  job: Job,
  { command, takesInput }: Pick<BackgroundProcess, "command" | "takesInput">,
  context: ToolContext,
): Promise<BackgroundProcess> {
  const { settings, sessionId, signal, log } = context;
  const id = `proc_${randomBytes(6).toString("hex")}`;
  let saving = Promise.resolve();
  const adopted: BackgroundProcess = {
    ...{ id, job, command, takesInput, homeDir: settings.home.dir, owner: ownerOf(context), typed: "", waiters: 0 },
    save() {
      const fate = job.ended || adopted.endedBecause ? fateOf(adopted) : undefined;
      const note = { sessionId, fate, output: job.output.path, pid: process.pid, since: startTimeOf(process.pid) };
      saving = saving
        .then(() => writeNote(settings, id, note, !fate))
        .catch((error) => log.error(`Could not write down the state of ${id}`, error));
      return saving;
    },
  };
  processes.set(id, adopted);
  job.shell.unref();
  await job.output.keepInFile();
  await adopted.save();

  const stop = (): void => {
    // That turn will resume, and may count on a notice.
    if (signal.reason instanceof Stopping) return;
    log.inBackground(`end ${id}`, endQuietly(adopted, "the turn that started it was stopped"));
  };
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  const onChange = (): void => {
    if (!job.ended) return;
    job.off("change", onChange);
    signal.removeEventListener("abort", stop);
    void adopted.save();
    forgetLater(id);
  };
  job.on("change", onChange);
  onChange();
  return adopted;
}

function forgetLater(id: string): void {
  setTimeout(() => processes.delete(id), FINISHED.ms).unref();
  const finished = [...processes.values()].filter(({ job }) => job.ended);
  for (const old of finished.slice(0, -FINISHED.count)) processes.delete(old.id);
}

/** False when the back end did not confirm it. */
function endProcess(target: BackgroundProcess, because: string): Promise<boolean> {
  target.endedBecause ??= because;
  return target.job.end();
}

/** Whoever asked for the end needs no notice of it. */
export function endQuietly(target: BackgroundProcess, because: string): Promise<boolean> {
  target.announceEnd = undefined;
  return endProcess(target, because);
}

/** How it ended, as the end of a sentence. */
export function fateOf({ job: { ended }, endedBecause }: BackgroundProcess): string {
  if (endedBecause) return `was ended because ${endedBecause}`;
  return ended?.problem ? `was lost (${ended.problem})` : `exited with code ${ended?.code}`;
}

/** What became of a process that this Kerux does not hold. */
export function explainMissing(id: string, { settings, sessionId }: ToolContext): string {
  const note = /^proc_\w{12}$/.test(id) ? readNote(settings, id) : {};
  if (note.sessionId !== sessionId) return `This session has no process ${id}. The action list shows its processes.`;
  const output = note.output ? ` Its output is in ${note.output}` : "";
  if (note.fate) return `${id} is no longer tracked. It ${note.fate}.${output}`;
  const pid = Number(note.pid);
  if (pid !== process.pid && isAlive(pid) && startTimeOf(pid) === note.since)
    return `${id} is run by another Kerux (pid ${pid}), and only that one can reach it.${output}`;
  return `${id} was ended because Kerux stopped. Start it again if it is still needed.${output}`;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    if (hasCode(error, "ESRCH", "EPERM")) return false;
    throw error;
  }
}

// The watchdogs would end them anyway. This keeps the promise of a notice, which waits in the ledger for the next start.
whenStopping(async (homeDir) => {
  for (const running of runningIn(homeDir)) {
    running.endedBecause ??= "Kerux stopped";
    void running.job.shell.end();
    await Promise.all([running.save(), running.announceEnd?.()]);
  }
});
