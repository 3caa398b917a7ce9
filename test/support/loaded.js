import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { REPO } from "./program.js";

/** Whether a file of the bundle that matches `pattern` is run by the processes of `work`, which must have ended. */
export async function loads(home, pattern, work) {
  const folder = join(home.base, `coverage-${crypto.randomUUID()}`);
  // V8 writes one entry for each script that it has run.
  home.env.NODE_V8_COVERAGE = folder;
  await work();
  const scripts = readdirSync(folder).flatMap((file) => JSON.parse(readFileSync(join(folder, file), "utf8")).result);
  return scripts
    .flatMap(({ url }) => (url.startsWith("file:") ? fileURLToPath(url) : []))
    .some((path) => path.startsWith(join(REPO, "dist")) && pattern.test(readFileSync(path, "utf8")));
}
