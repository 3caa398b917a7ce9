import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { expandTilde } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import { quote } from "../terminal/scripts.ts";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];
const MAC_APPS = ["Google Chrome", "Chromium"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);
const PLAYWRIGHT = "playwright-core";

/** The bundle's files are all in dist/. */
const PACKAGE = dirname(import.meta.dirname);

/** The one that the settings name, else one on PATH, else one that Playwright downloaded, as it does for Hermes. */
export function findChromium({ config, env, home }: Settings): string | undefined {
  const onPath = (name: string): string[] =>
    (env.PATH ?? "/usr/bin:/bin").split(delimiter).flatMap((folder) => (folder ? resolve(folder, name) : []));
  const named = config.browser.executable_path;
  if (named) return (named.includes("/") ? [resolve(home.dir, expandTilde(named))] : onPath(named)).find(existsSync);
  const cache = env.PLAYWRIGHT_BROWSERS_PATH || join(homedir(), ".cache", "ms-playwright");
  return [...NAMES.flatMap(onPath), ...MAC_APPS].find(existsSync) ?? downloadsIn(cache).find(existsSync);
}

function downloadsIn(cache: string): string[] {
  return (existsSync(cache) ? readdirSync(cache) : [])
    .filter((name) => /^chromium-\d+$/.test(name))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    .flatMap((name) => ["chrome-linux64", "chrome-linux"].map((folder) => join(cache, name, folder, "chrome")));
}

/** Looks where `import` would. Node's own resolver remembers a miss, and so would not see a later install. */
export function hasPlaywright(folder = PACKAGE): boolean {
  if (existsSync(join(folder, "node_modules", PLAYWRIGHT, "package.json"))) return true;
  return dirname(folder) !== folder && hasPlaywright(dirname(folder));
}

/** The command that puts playwright-core where this copy of Kerux finds it. */
export function playwrightCommand(): string {
  const modules = dirname(PACKAGE);
  if (basename(modules) !== "node_modules")
    return `npm install --prefix ${quote(PACKAGE)} --include=dev --ignore-scripts`;
  const owner = dirname(modules);
  const isGlobal = basename(owner) === "lib" && !existsSync(join(owner, "package.json"));
  return `npm install ${isGlobal ? "--global " : ""}--prefix ${quote(isGlobal ? dirname(owner) : owner)} ${PLAYWRIGHT}@1`;
}

export function chromiumCommand(): string {
  if (process.platform === "darwin") return "brew install --cask google-chrome";
  if (existsSync("/usr/bin/apt-get") && !existsSync("/usr/bin/snap")) return "sudo apt-get install chromium";
  return `npx ${PLAYWRIGHT}@1 install chromium`;
}
