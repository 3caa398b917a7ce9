import { UserError } from "../../base/errors.ts";
import type { Problem } from "../../base/findings.ts";
import { asMapping } from "../../base/records.ts";
import { didYouMean } from "../../base/text.ts";
import { unquote } from "../../home/fields.ts";
import type { Notice } from "../../home/layers.ts";
import type { Settings } from "../../home/settings.ts";
import { OUTLETS } from "../outlets.ts";
import { findScript } from "../scripts.ts";
import { extraKeys } from "./route-targets.ts";
import { type OpenRoute, ROUTE_KEYS, type Route, type ShutRoute } from "./routes.ts";
import { hasPlaceholder } from "./template.ts";

const THE_JOBS_OWN = ["skills", "toolsets", "deliver"];

export function describeShut({ name, origin, problem }: ShutRoute, settings: Settings): string {
  const where =
    origin === "config"
      ? settings.sourceOf(["platforms", "webhook", "extra", "routes", name])
      : settings.home.subscriptions;
  return `Route "${name}" is shut. ${problem} (${where})`;
}

/** A route's problem that is in one member of its panel. */
export function ofMember({ finding, subject, evidence }: Problem, profile: string): Problem {
  return { finding, subject: `${subject}@${profile}`, evidence: `Profile ${profile}: ${evidence}` };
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

function strangers(keys: string[], known: readonly string[], prefix = ""): string[] {
  return keys
    .filter((key) => !known.includes(key))
    .map((key) => `${prefix}${key} is not supported, and has no effect.${didYouMean(key, known)}`);
}

function warningsFor(route: OpenRoute, settings: Settings): string[] {
  const { written, targets } = route;
  const keysOf = (value: unknown): string[] => Object.keys(asMapping(unquote(value)));
  const sharing = targets.filter(({ ownKeys }) => !ownKeys).flatMap(({ channel }) => extraKeys(channel));
  return [
    ...strangers(Object.keys(written), ROUTE_KEYS),
    ...strangers(keysOf(written.deliver_extra), sharing, "deliver_extra."),
    ...targets.flatMap(({ ownKeys = [], channel }, at) =>
      strangers(ownKeys, extraKeys(channel), `deliver.${at}.deliver_extra.`),
    ),
    route.deliver_only && route.skills.length > 0 && "skills has no effect, because deliver_only calls no model.",
    ...(route.cron_job ? THE_JOBS_OWN : [])
      .filter((key) => ![undefined, null, "", "log"].includes(written[key]?.toString()))
      .map((key) => `${key} has no effect, because cron_job runs the job with its own settings.`),
    ...targets.flatMap(({ channel, address }) => {
      const outlet = OUTLETS.get(channel);
      const fixed = Object.values(address).some(hasPlaceholder) ? undefined : outlet?.address(address, settings);
      return [typeof fixed === "string" && `${fixed} Its turns will be parked.`, outlet?.missingSetup?.(settings)];
    }),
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
