import { posix } from "node:path";
import { UserError } from "../../base/errors.ts";
import type { Mapping } from "../../base/records.ts";
import type { ToolContext } from "../types.ts";
import { Job, UNCONFIRMED } from "./job.ts";
import { promiseNotices, type Wishes } from "./notices.ts";
import { adopt, makeRoom } from "./processes.ts";
import { carryOver, type ShellSession, setupFor, shellSession } from "./session.ts";

const START_SECONDS = 60;
const TIMED_OUT = 124;

export interface Command {
  command: string;
  workdir?: string | undefined;
  pty: boolean;
}

/** `workdir` holds for one command, and may be relative to the session's folder. */
export function folderFor(current: string, workdir: string | undefined): string {
  if (!workdir) return current;
  return /^(\/|~(\/|$))/.test(workdir) ? workdir : `${current.replace(/\/$/, "")}/${posix.normalize(workdir)}`;
}

/** Why a job that has returned never began its command. A session whose folder is gone goes back to its start. */
export function notStarted(job: Job, session: ShellSession, workdir?: string): UserError {
  const { folder, start } = session;
  const refusal = (why: string): UserError => new UserError(`The command was not run. ${why}`);
  if (!job.isNowhere) {
    return refusal(job.ended?.problem ?? "The shell's start-up files ended it. Look for exit or exec in them.");
  }
  if (workdir) return refusal(`The workdir ${folderFor(folder, workdir)} is not a folder that can be entered.`);
  if (folder === start) return refusal(`The folder ${start} cannot be entered. Make it, or change terminal.cwd.`);
  session.folder = start;
  return refusal(`The working folder ${folder} is gone, so the session is back in ${start}.`);
}

export async function runInForeground(call: Command, seconds: number, context: ToolContext): Promise<Mapping> {
  const { command, workdir, pty } = call;
  const session = shellSession(context);
  const { setup, given } = setupFor(session, context);
  const script = {
    setup,
    command,
    pty,
    folder: folderFor(session.folder, workdir),
    keepsState: true,
    graceSeconds: seconds,
  };
  const job = new Job(context.settings, "terminal", script);
  job.shell.closeInput();
  const outcome = await job.untilOrEnd(() => job.returned, seconds, context.signal);
  job.shell.endGrace();
  if (outcome !== "done") {
    const fate = outcome === "ended" ? "It was ended, with all that it started." : UNCONFIRMED;
    const error = `The command timed out after ${seconds} s. ${fate} Give a longer timeout, or use background=true.`;
    return { output: job.output.summary(), exit_code: TIMED_OUT, error };
  }
  if (!job.started) throw notStarted(job, session, workdir);

  const result = { output: job.output.summary(), exit_code: job.returned?.code, error: job.returned?.problem ?? null };
  const notes = await carryOver(session, { ...job.left, ...(workdir ? { folder: undefined } : {}), given }, context);
  const leftover = await keepLeftovers(job, command, context);
  const note = [...notes, leftover.note].filter(Boolean).join(" ");
  return { ...result, ...leftover, ...(note ? { note } : {}) };
}

/** What a command left running becomes a background process, so that it is neither lost from sight nor orphaned. */
export async function keepLeftovers(
  job: Job,
  command: string,
  context: ToolContext,
): Promise<{ session_id?: string; note?: string }> {
  if (job.ended) return {};
  const full = await makeRoom(context);
  if (full) {
    await job.end();
    return { note: `What it left running was ended. ${full}` };
  }
  const { id } = await adopt(job, { command, takesInput: false }, context);
  return { session_id: id, note: `What it left running goes on as ${id}, until it ends or Kerux stops.` };
}

export async function runInBackground(call: Command, wishes: Wishes, context: ToolContext): Promise<Mapping> {
  const { command, workdir, pty } = call;
  const full = await makeRoom(context);
  if (full) throw new UserError(`The command was not run. ${full}`);
  const session = shellSession(context);
  // Python would hold its output back until it exits.
  const setup = `${setupFor(session, context).setup}\nexport PYTHONUNBUFFERED=1`;
  const script = { setup, command, pty, folder: folderFor(session.folder, workdir), keepsState: false };
  const job = new Job(context.settings, "process", script);
  if ((await job.untilOrEnd(() => job.started || job.ended, START_SECONDS, context.signal)) !== "done")
    throw new UserError(`The shell did not start within ${START_SECONDS} s, and was ended.`);
  if (!job.started) throw notStarted(job, session, workdir);

  const process = await adopt(job, { command, takesInput: true }, context);
  return {
    ...{ output: "Background process started", session_id: process.id, pid: job.started.pid },
    ...{ exit_code: 0, error: null },
    ...(await promiseNotices(process, wishes, context)),
  };
}
