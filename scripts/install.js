// Installs the locked dependencies when they are missing or older than the lock file.
import { spawnSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";

const marker = "node_modules/.package-lock.json";
const isCurrent =
  existsSync("node_modules/esbuild") &&
  existsSync(marker) &&
  statSync(marker).mtimeMs >= statSync("package-lock.json").mtimeMs - 5000;

if (!isCurrent) {
  console.error("Installing dependencies…");
  // The npm that runs this script hands its flags down, as `npm install --global GIT_URL` and `npm pack --dry-run` do.
  const here = "--prefix . --global=false --location=project --dry-run=false";
  // Both native packages ship their binaries, so no install script has to run.
  const command = `npm ci ${here} --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error`;
  if (spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] }).status !== 0) {
    console.error("The dependencies could not be installed. Mend what npm names above, and run this again.");
    process.exit(1);
  }
}
