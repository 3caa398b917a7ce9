import { isHttpUrl } from "../../base/network.ts";
import { memoize } from "../../base/records.ts";
import { didYouMean } from "../../base/text.ts";
import type { Settings } from "../../home/settings.ts";
import { chromiumCommand, findChromium, hasPlaywright, playwrightCommand } from "./install.ts";

/** Each cloud's variable for its key. */
export const CLOUD_KEYS = {
  "browser-use": "BROWSER_USE_API_KEY",
  browserbase: "BROWSERBASE_API_KEY",
  firecrawl: "FIRECRAWL_API_KEY",
};

export type CloudName = keyof typeof CLOUD_KEYS;

export type Mode =
  { kind: "local"; program: string } | { kind: "cdp" | "camofox"; url: string } | { kind: "cloud"; name: CloudName };

export interface Obstacle {
  problem: string;
  remedy: string;
}

/** A Firecrawl key is usually there for search, so it alone does not choose a browser that is paid by the minute. */
const CHOSEN_BY_KEY: readonly CloudName[] = ["browser-use", "browserbase"];
const PROVIDERS = ["local", "camofox", ...Object.keys(CLOUD_KEYS)];

/** Which browser these settings choose, or all that is in its way. */
export function chooseMode(settings: Settings): Mode | Obstacle[] {
  const chosen = choose(settings);
  const obstacles = "problem" in chosen ? [chosen] : [];
  if (!wantsCamofox(settings) && !hasPlaywright())
    obstacles.push({ problem: "playwright-core is not installed.", remedy: `Run: ${playwrightCommand()}` });
  return "problem" in chosen || obstacles.length > 0 ? obstacles : chosen;
}

/** Whether a browser was set up on purpose, and is not merely on by default. */
export function isAskedFor(settings: Settings): boolean {
  const { cdp_url, cloud_provider = "local", executable_path } = settings.config.browser;
  const hasKey = CHOSEN_BY_KEY.some((name) => settings.env[CLOUD_KEYS[name]]);
  return !!cdp_url || !!executable_path || cloud_provider !== "local" || hasKey || wantsCamofox(settings);
}

function wantsCamofox({ config: { browser }, env }: Settings): boolean {
  return !browser.cdp_url && (!!env.CAMOFOX_URL?.trim() || browser.cloud_provider === "camofox");
}

function choose(settings: Settings): Mode | Obstacle {
  const { env } = settings;
  const { cdp_url, cloud_provider, executable_path } = settings.config.browser;
  if (cdp_url) {
    const url = /^[\w.-]+:\d+\/?$/.test(cdp_url) ? `http://${cdp_url}` : cdp_url;
    if (isHttpUrl(url.replace(/^ws/i, "http"))) return { kind: "cdp", url };
    return { problem: "browser.cdp_url is no http or ws address.", remedy: "Write it like http://127.0.0.1:9222." };
  }
  if (wantsCamofox(settings)) {
    const url = env.CAMOFOX_URL?.trim() ?? "";
    if (isHttpUrl(url)) return { kind: "camofox", url: url.replace(/\/+$/, "") };
    return { problem: "CAMOFOX_URL holds no http address.", remedy: "Set it in .env, like http://localhost:9377." };
  }
  const name = cloud_provider?.replace("_", "-") || CHOSEN_BY_KEY.find((each) => env[CLOUD_KEYS[each]]) || "local";
  if (isCloud(name)) {
    if (env[CLOUD_KEYS[name]]) return { kind: "cloud", name };
    return { problem: `The browser of ${name} needs ${CLOUD_KEYS[name]}.`, remedy: "Add it to .env." };
  }
  if (name !== "local") {
    const problem = `browser.cloud_provider is "${name}", which Kerux does not know.${didYouMean(name, PROVIDERS)}`;
    return { problem, remedy: `Use one of ${PROVIDERS.join(", ")}.` };
  }
  const program = findChromium(settings);
  if (program) return { kind: "local", program };
  return executable_path
    ? { problem: `browser.executable_path names ${executable_path}, which is not there.`, remedy: "Correct it." }
    : { problem: "No Chromium or Chrome is on PATH.", remedy: `Run: ${chromiumCommand()}` };
}

function isCloud(name: string): name is CloudName {
  return Object.hasOwn(CLOUD_KEYS, name);
}

export function describeObstacles(obstacles: Obstacle[]): string {
  return obstacles.map(({ problem, remedy }) => `${problem} ${remedy}`).join(" Also: ");
}

const FRESH_MS = 2000;
const latest = memoize((_: Settings): { until: number; mode: Mode | Obstacle[] } => ({ until: 0, mode: [] }));

/** Every turn asks for each of twelve tools, and an install must still be noticed without a restart. */
export function recentMode(settings: Settings): Mode | Obstacle[] {
  const kept = latest(settings);
  if (kept.until <= performance.now()) {
    kept.mode = chooseMode(settings);
    kept.until = performance.now() + FRESH_MS;
  }
  return kept.mode;
}
