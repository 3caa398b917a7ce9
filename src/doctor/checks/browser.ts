import { once } from "node:events";
import { connect } from "node:net";
import { messageOf } from "../../base/errors.ts";
import { proxiesFor } from "../../base/fetch.ts";
import { SECOND } from "../../base/time.ts";
import { chooseMode, describeObstacles, isAskedFor } from "../../tools/browser/mode.ts";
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
async function knock({ hostname, port, protocol }: URL): Promise<string | undefined> {
  const socket = connect(Number(port) || (protocol === "https:" ? 443 : 80), hostname.replace(/^\[|\]$/g, ""));
  socket.setTimeout(5 * SECOND, () => socket.destroy(new Error("no answer came within 5s")));
  try {
    await once(socket, "connect");
    return undefined;
  } catch (error) {
    return messageOf(error);
  } finally {
    socket.destroy();
  }
}
