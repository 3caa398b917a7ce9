import * as z from "zod";
import { UserError } from "../../base/errors.ts";
import { isLoopback } from "../../base/network.ts";
import { asMapping, isMapping, type Mapping, valueAt } from "../../base/records.ts";
import {
  age,
  describeIssues,
  duration,
  flag,
  names,
  optional,
  orElse,
  readFlag,
  text,
  unquote,
} from "../../home/fields.ts";
import type { Notice } from "../../home/layers.ts";
import type { Settings } from "../../home/settings.ts";
import { expandVariables, unsetVariableIn } from "../../home/variables.ts";
import { compileFilter, type Filter } from "./filters.ts";
import { checkOptions, coalesceSchema, expectSchema, panelSchema } from "./route-options.ts";
import { type RouteTarget, readTargets, UnsupportedTarget } from "./route-targets.ts";
import { NO_AUTH } from "./signature.ts";

export const DEFAULT_HOST = "127.0.0.1";

export const routeSchema = z.object({
  secret: optional(text),
  enabled: orElse(flag, true),
  description: optional(text),
  created_at: z.unknown().optional(),
  events: orElse(names, []),
  filters: z.unknown().optional(),
  script: optional(text),
  prompt: orElse(text, ""),
  skills: orElse(names, []),
  skills_required: orElse(flag, false),
  toolsets: optional(names),
  profile: optional(text),
  deliver: z.unknown().optional(),
  deliver_extra: z.unknown().optional(),
  deliver_only: orElse(flag, false),
  dedupe_window: orElse(duration, "0"),
  max_age: optional(age),
  cron_job: optional(text),
  conversation: optional(text),
  coalesce: optional(coalesceSchema),
  expect: optional(expectSchema),
  panel: optional(panelSchema),
});

export const ROUTE_KEYS: readonly string[] = Object.keys(routeSchema.shape);

interface RouteName {
  name: string;
  origin: "config" | "subscription";
  /** As it is written, with variables expanded. */
  written: Mapping;
}

export interface OpenRoute
  extends RouteName,
    Omit<z.output<typeof routeSchema>, "secret" | "deliver" | "deliver_extra"> {
  state: "open";
  secret: string;
  filter: Filter;
  targets: RouteTarget[];
  /** The targets' channels, separated by commas. */
  deliver: string;
}

/** `unsupported` is a route that is valid in Hermes and that Kerux cannot serve yet. */
export interface ShutRoute extends RouteName {
  state: "disabled" | "no_secret" | "invalid" | "unsupported";
  problem: string;
}

export type Route = OpenRoute | ShutRoute;

export interface RouteTable {
  routes: ReadonlyMap<string, Route>;
  notices: Notice[];
}

/** Each route is read on its own, so that a bad one shuts only itself. */
export function buildRoutes(settings: Settings, subscriptions: Mapping): RouteTable {
  const routes = new Map<string, Route>();
  const notices: Notice[] = [];
  const sources = [
    ["config", settings.config.platforms.webhook.extra.routes],
    ["subscription", expandVariables(subscriptions, settings.env)],
  ] as const;
  for (const [origin, entries] of sources) {
    for (const [name, written] of Object.entries(entries)) {
      if (!routes.has(name)) routes.set(name, readRoute(name, origin, written, settings));
      else
        notices.push({
          level: "warning",
          message: `The subscription "${name}" is not used, because config.yaml has a route of that name.`,
        });
    }
  }
  return { routes, notices };
}

function readRoute(name: string, origin: Route["origin"], value: unknown, settings: Settings): Route {
  const written = asMapping(value);
  const shut = (state: ShutRoute["state"], problem: string): ShutRoute => ({ name, origin, written, state, problem });
  if (!isMapping(value)) return shut("invalid", "expected a mapping of keys such as secret and prompt");
  if (readFlag(written.enabled) === false) return shut("disabled", "enabled is false");
  const parsed = routeSchema.safeParse(written);
  if (!parsed.success) return shut("invalid", describeIssues(parsed.error));
  const { deliver, deliver_extra, ...fields } = parsed.data;

  const { host = DEFAULT_HOST, secret: shared } = settings.config.platforms.webhook.extra;
  // A secret that is present and empty is a mistake, and must not open the route to the shared secret.
  const secret = valueAt(written, ["secret"]) === undefined ? shared : fields.secret;
  const unset = unsetVariableIn(secret);
  if (unset) return shut("no_secret", `secret: \${${unset}} is not set; add it to .env`);
  if (!secret?.trim())
    return shut("no_secret", "secret: there is none; give the route one, or set platforms.webhook.extra.secret");
  if (secret === NO_AUTH && !isLoopback(host))
    return shut("no_secret", `secret: ${NO_AUTH} is allowed only when host is a loopback address`);

  try {
    const targets = readTargets(deliver, deliver_extra, secret);
    if (fields.deliver_only && targets.every(({ channel }) => channel === "log"))
      return shut("invalid", "deliver_only: it needs a deliver target other than log");
    checkOptions(fields, settings.home);
    const filter = compileFilter(unquote(fields.filters) || [], "filters", settings.home);
    const channels = targets.map(({ channel }) => channel).join(",");
    return { ...fields, name, origin, written, state: "open", secret, filter, targets, deliver: channels };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return shut(error instanceof UnsupportedTarget ? "unsupported" : "invalid", error.message);
  }
}
