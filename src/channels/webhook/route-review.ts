import { UserError } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import type { Notice } from "../../home/layers.ts";
import type { Settings } from "../../home/settings.ts";
import { OUTLETS } from "../outlets.ts";
import { type OpenRoute, ROUTE_KEYS, type Route, type ShutRoute } from "./routes.ts";
import { findScript } from "./script-path.ts";
import { hasPlaceholder } from "./template.ts";

export function describeShut({ name, origin, problem }: ShutRoute, settings: Settings): string {
  const where =
    origin === "config"
      ? settings.sourceOf(["platforms", "webhook", "extra", "routes", name])
      : settings.home.subscriptions;
  return `Route "${name}" is shut. ${problem} (${where})`;
}

/** What the operator should know about a route before an event finds it out. */
export function reviewRoute(route: Route, settings: Settings): Notice[] {
  if (route.state === "disabled") return [];
  if (route.state !== "open")
    return [{ level: route.state === "unsupported" ? "warning" : "error", message: describeShut(route, settings) }];
  return warningsFor(route, settings).map((warning) => ({
    level: "warning",
    message: `Route "${route.name}": ${warning}`,
  }));
}

function warningsFor(route: OpenRoute, settings: Settings): string[] {
  const outlet = OUTLETS.get(route.deliver);
  const strangers = (keys: string[], known: readonly string[], prefix = ""): string[] =>
    keys
      .filter((key) => !known.includes(key))
      .map((key) => `${prefix}${key} is not supported, and has no effect.${didYouMean(key, known)}`);
  const fixedAddress = Object.values(route.address).some(hasPlaceholder)
    ? undefined
    : outlet?.address(route.address, settings);
  return [
    ...strangers(Object.keys(route.written), ROUTE_KEYS),
    ...strangers(Object.keys(route.address), outlet?.addressKeys ?? [], "deliver_extra."),
    route.deliver_only && route.skills.length > 0 && "skills has no effect, because deliver_only calls no model.",
    typeof fixedAddress === "string" && `${fixedAddress} Its turns will be parked.`,
    outlet?.missingSetup?.(settings),
    route.script && scriptFault(route.script, settings),
  ].filter((warning) => typeof warning === "string");
}

function scriptFault(script: string, { home }: Settings): string | undefined {
  try {
    findScript(home, script);
    return undefined;
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
}
