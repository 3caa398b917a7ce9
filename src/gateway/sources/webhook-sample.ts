import { UserError } from "../../base/errors.ts";
import { didYouMean } from "../../base/text.ts";
import { describeShut } from "../../channels/webhook/route-review.ts";
import type { OpenRoute } from "../../channels/webhook/routes.ts";
import type { Setup } from "../setup.ts";

// What a test of a route sends, unless it is told otherwise.

export const SAMPLE = { test: true, event_type: "test", message: "Hello from kerux webhook test." };

export function eventFor({ events }: OpenRoute, chosen: string | undefined): string {
  return chosen ?? (events.includes("test") ? "test" : (events[0] ?? "test"));
}

/** @throws UserError when it is missing or shut. */
export function routeToTest({ routes, settings, brokenFiles }: Setup, name: string): OpenRoute {
  const route = routes.get(name);
  if (!route) {
    const hint =
      brokenFiles[0]?.evidence ??
      `${didYouMean(name, [...routes.keys()])} \`kerux webhook list\` shows the routes.`.trim();
    throw new UserError(`There is no route "${name}". ${hint}`);
  }
  if (route.state !== "open") throw new UserError(describeShut(route, settings));
  return route;
}
