import { httpOrigin } from "../../base/network.ts";
import { MASK } from "../../base/secrets.ts";
import { runningGateway } from "../../home/owner.ts";
import type { Settings } from "../../home/settings.ts";
import { DEFAULT_HOST, type Route } from "./routes.ts";

/** A route as the commands and the dashboard show it. */
export interface RouteView {
  name: string;
  origin: string;
  state: string;
  url: string;
  problem: string | undefined;
  description: string | undefined;
  events: string[];
  skills: string[];
  prompt: string | undefined;
  deliver: string | undefined;
  deliver_only: boolean;
  secret: string | undefined;
}

export function routeJson(route: Route, { home, config, mask }: Settings, reveal = false): RouteView {
  const { host = DEFAULT_HOST, port } = config.platforms.webhook.extra;
  const open = route.state === "open" ? route : undefined;
  const prefix = open?.profile ? `/p/${open.profile}` : "";
  return {
    name: route.name,
    origin: route.origin,
    state: route.state,
    url: `${runningGateway(home)?.webhook_url ?? httpOrigin(host, port)}${prefix}/webhooks/${encodeURIComponent(route.name)}`,
    problem: route.state === "open" ? undefined : mask(route.problem),
    description: open?.description,
    events: open?.events ?? [],
    skills: open?.skills ?? [],
    prompt: open && mask(open.prompt),
    deliver: open?.deliver,
    deliver_only: open?.deliver_only ?? false,
    secret: open && (reveal ? open.secret : MASK),
  };
}
