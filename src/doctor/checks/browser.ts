import { proxiesFor } from "../../base/fetch.ts";
import { chooseMode, describeObstacles, isAskedFor } from "../../tools/browser/mode.ts";
import { connectionFault } from "../evidence/probe.ts";
import type { Check } from "../types.ts";

export const browser: Check = {
  name: "browser",
  ids: ["browser.unavailable", "browser.unreachable"],
  async run(profile, skip) {
    const settings = profile.settings();
    if (settings.config.agent.disabled_toolsets.includes("browser")) return [];
    const mode = chooseMode(settings);
    if (Array.isArray(mode)) {
      const evidence = mode.map(({ problem }) => problem);
      const severity = isAskedFor(settings) ? undefined : "info";
      return [{ id: "browser.unavailable", subject: "browser", evidence, severity, remedy: describeObstacles(mode) }];
    }
    if (!("url" in mode)) return [];
    const url = new URL(mode.url.replace(/^ws/i, "http"));
    if (profile.scope.offline || proxiesFor(settings.env, url)) {
      skip(`${url.host} was not tried, because ${profile.scope.offline ? "of --offline" : "a proxy is in between"}`);
      return [];
    }
    const problem = await knock(url);
    return problem ? [{ id: "browser.unreachable", subject: url.host, evidence: [`${url.host}: ${problem}`] }] : [];
  },
};

/** Only a connection, since a request to a hosted browser's address may start a paid session. */
function knock({ hostname, port, protocol }: URL): Promise<string | undefined> {
  return connectionFault(hostname.replace(/^\[|\]$/g, ""), Number(port) || (protocol === "https:" ? 443 : 80));
}
