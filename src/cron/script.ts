import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Stopping, UserError } from "../base/errors.ts";
import type { Env } from "../base/fetch.ts";
import { readText } from "../base/files.ts";
import { commandOf } from "../base/processes.ts";
import { formatBytes, printable } from "../base/text.ts";
import { SECOND, sleep, within } from "../base/time.ts";
import { findScript, interpreterOf, killGroup } from "../channels/scripts.ts";
import type { Home } from "../home/paths.ts";
import type { Settings } from "../home/settings.ts";
import { cronPath } from "./paths.ts";
import type { ScriptResult } from "./plan.ts";

const LIMITS = { stdout: 1_000_000, stderr: 50_000_000 };
const ERROR_TAIL = 2000;
const LOOK_EVERY = 250;

/**
 * The script's own shell claims the run, by making a file that must not exist, and leaves its results in files.
 * So it starts once wherever the gateway dies, and the next gateway collects what it printed.
 */
const WRAPPER = `set -C; d=$1; echo "$$ $2" > "$d/started" || exit; sync "$d/started"; shift 2
"$@" > "$d/stdout" 2> "$d/stderr"; echo $? > "$d/status"`;

export interface ScriptRun {
  name: string;
  turnId: string;
  /** The script runs once for each value. */
  attempt: number;
  env: Env;
  settings: Settings;
  signal: AbortSignal;
}

/** Runs the script, or joins the run that an earlier process began. A stopping gateway leaves it running. */
export async function runScript(run: ScriptRun): Promise<ScriptResult> {
  const { settings, signal } = run;
  const folder = cronPath(settings.home, "running", run.turnId, String(run.attempt));
  const seconds = settings.config.cron.script_timeout_seconds;
  const sizeOf = (name: string): number => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0;
  let exited: Promise<string> | undefined;
  try {
    if (!existsSync(join(folder, "started"))) exited = launch(run, folder);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { output: "", error: error.message };
  }

  let ownEnd: string | undefined;
  for (;;) {
    // Asked first, since the status is written before the shell ends.
    const { pid, startedAt, isAlive } = shellOf(folder);
    const status = readText(join(folder, "status"))?.trim();
    const flooded = Object.entries(LIMITS).find(([name, limit]) => sizeOf(name) > limit);
    let why: string | undefined;
    if (flooded) why = `printed more than the limit of ${formatBytes(flooded[1])} on ${flooded[0]}`;
    else if (status) return collect(run, folder, status === "0" ? undefined : `exited with ${status}`);
    else if (!isAlive && !exited)
      why =
        ownEnd ?? "was cut off while the gateway was down. It was not run again, and may have done part of its work";
    else if (Date.now() - startedAt > seconds * SECOND)
      why = `took longer than ${seconds} s (cron.script_timeout_seconds)`;

    if (isAlive && (why || (signal.aborted && !(signal.reason instanceof Stopping)))) killGroup(pid);
    if (why) return collect(run, folder, why);
    if (pid > 0 || !exited) signal.throwIfAborted();
    ownEnd = (await (exited ? within(LOOK_EVERY, exited) : sleep(LOOK_EVERY))) ?? ownEnd;
    if (ownEnd) exited = undefined;
  }
}

/** Resolves when the shell has gone, with what that means if it has left no status. */
function launch({ name, settings, env }: ScriptRun, folder: string): Promise<string> {
  const path = findScript(settings.home, name);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const command = [interpreterOf(path), path];
  const child = spawn("/bin/sh", ["-c", WRAPPER, "kerux-job", folder, String(Date.now()), ...command], {
    ...{ cwd: dirname(path), env, stdio: "ignore" },
    // A group of its own, so that whatever it started can be ended with it.
    detached: true,
  });
  child.unref();
  return new Promise((resolve) => {
    child.once("error", (error) => resolve(`could not be started (${error.message})`));
    child.once("exit", (_, signal) => resolve(signal ? `was ended by ${signal}` : `could not write in ${folder}`));
  });
}

function shellOf(folder: string): { pid: number; startedAt: number; isAlive: boolean } {
  const [pid = 0, startedAt = Date.now()] = (readText(join(folder, "started"))?.match(/\d+/g) ?? []).map(Number);
  // The number alone may have passed to another process.
  return { pid, startedAt, isAlive: pid > 0 && !!commandOf(pid)?.includes(folder) };
}

async function collect({ name, settings }: ScriptRun, folder: string, why: string | undefined): Promise<ScriptResult> {
  const output = settings.mask(await tailOf(join(folder, "stdout"), LIMITS.stdout));
  if (!why) return { output };
  // Masked before it is cut, or half of a secret could remain.
  const errors = settings.mask(await tailOf(join(folder, "stderr"), LIMITS.stdout)).slice(-ERROR_TAIL);
  const details = [errors && `stderr:\n${errors}`, output && `stdout:\n${output.slice(-ERROR_TAIL)}`];
  return { output: "", error: printable([`The script ${name} ${why}.`, ...details].filter(Boolean).join("\n")) };
}

async function tailOf(path: string, bytes: number): Promise<string> {
  if (!existsSync(path)) return "";
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(size, bytes)), {
      position: Math.max(0, size - bytes),
    });
    return buffer.toString("utf8", 0, bytesRead).trim();
  } finally {
    await file.close();
  }
}

/** Once the run has ended. One that was cancelled may have left its script running. */
export function clearScript(home: Home, turnId: string): void {
  const folder = cronPath(home, "running", turnId);
  for (const attempt of existsSync(folder) ? readdirSync(folder) : []) {
    const { pid, isAlive } = shellOf(join(folder, attempt));
    if (isAlive) killGroup(pid);
  }
  rmSync(folder, { recursive: true, force: true });
}

/** Its text, for whoever must approve it. @throws UserError */
export function showScript(home: Home, name: string): string {
  return readText(findScript(home, name), { lenient: true }) ?? "";
}
