import type { Handler } from "hono";
import { SECOND } from "../base/time.ts";
import { VERSION } from "../base/version.ts";
import { runningGateway } from "../home/owner.ts";
import { homeOf, listProfiles } from "../home/paths.ts";
import type { DashboardEnv } from "./context.ts";
import type { Site } from "./site.ts";

/** `GET /api/status`, in Hermes's words. Anyone may ask, so it names nothing and never reads the ledger. */
export function publicStatus(site: Site): Handler<DashboardEnv> {
  const { root } = site.home;
  let last = { at: Number.NEGATIVE_INFINITY, served: [] as string[] };
  return (c) => {
    // Looking takes a profile's lock for a moment, and a flood of requests must not keep a gateway from it.
    if (performance.now() - last.at > SECOND)
      last = { at: performance.now(), served: listProfiles(root).filter((name) => runningGateway(homeOf(root, name))) };
    const isRunning = last.served.includes(c.req.query("profile") || site.home.profile);
    return c.json({
      ...{ product: "kerux", version: VERSION },
      ...{ gateway_running: isRunning, gateway_state: isRunning ? "running" : "stopped" },
      ...{ auth_required: true, auth_providers: site.access().login ? ["basic"] : [] },
    });
  };
}
