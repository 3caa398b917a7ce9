import { existsSync, realpathSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { hasCode, UserError } from "../base/errors.ts";
import { expandTilde, type Home } from "../home/paths.ts";

// What a route's script and a job's have in common.

/** @throws UserError unless the script is a file inside the home's `scripts/`. */
export function findScript(home: Home, name: string): string {
  const folder = join(home.dir, "scripts");
  const path = resolve(folder, expandTilde(name));
  if (!existsSync(path)) throw new UserError(`The script ${path} does not exist.`);
  if (!existsSync(folder) || !realpathSync(path).startsWith(realpathSync(folder) + sep)) {
    throw new UserError(`The script ${name} is outside ${folder}. Move it there.`);
  }
  return path;
}

export function interpreterOf(path: string): string {
  return /\.(sh|bash)$/i.test(path) ? "bash" : "python3";
}

/** Ends a script that leads a process group, with all that it started. */
export function killGroup(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch (error) {
    if (!hasCode(error, "ESRCH")) throw error;
  }
}
