import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

/** The path of the Chromium on PATH, if there is one. */
export const CHROMIUM = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => NAMES.map((name) => join(folder, name)))
  .find(existsSync);

/** Keep Chromium from calling home. Its sandbox cannot start as root. */
export const QUIET_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
  // Its autofill service ignores the flags above.
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
];

/** For `describe.skipIf(lacksChromium)`. With KERUX_TEST_ALL=1, as in CI, a missing Chromium fails the file instead. */
export const lacksChromium = CHROMIUM === undefined;

if (lacksChromium) {
  const reason = `No Chromium is on PATH (looked for ${NAMES.join(", ")})`;
  if (process.env.KERUX_TEST_ALL === "1") throw new Error(`${reason}, and KERUX_TEST_ALL=1 allows no skipping.`);
  process.stderr.write(`${reason}, so the tests that need a browser are skipped.\n`);
}

/** A headless Chromium under Playwright. The caller closes it. */
export async function launchChromium(args = []) {
  const { chromium } = await import("playwright-core");
  return chromium.launch({
    executablePath: CHROMIUM,
    chromiumSandbox: !QUIET_FLAGS.includes("--no-sandbox"),
    args: [...QUIET_FLAGS, ...args],
  });
}
