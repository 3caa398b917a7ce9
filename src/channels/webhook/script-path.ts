import { existsSync, realpathSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { UserError } from "../../base/errors.ts";
import { expandTilde, type Home } from "../../home/paths.ts";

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
