import { isIP } from "node:net";
import { hostname } from "node:os";
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { isLoopback } from "../base/network.ts";
import { masked } from "../base/secrets.ts";
import { formatBytes, oneLine } from "../base/text.ts";
import { hostnameOf } from "../home/dashboard-access.ts";
import { type DashboardEnv, HttpError } from "./context.ts";

type Guard = MiddlewareHandler<DashboardEnv>;

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script-src", "style-src", "font-src", "connect-src", "form-action"].map((kind) => `${kind} 'self'`),
    "img-src 'self' data:",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

export const secureHeaders: Guard = async (c, next) => {
  await next();
  for (const [name, value] of Object.entries(HEADERS)) if (!c.res.headers.has(name)) c.header(name, value);
};

/** Keeps out a web page whose own name was pointed at this machine. No page can do that with an address. */
export function checkHost(bound: string): Guard {
  const own = isLoopback(bound) ? [] : [bound, hostname(), `${hostname()}.local`].map((name) => name.toLowerCase());
  return (c, next) => {
    const host = c.req.header("host") ?? "";
    const name = hostnameOf(host) ?? "";
    const isAddress = isIP(name.replace(/^\[(.*)\]$/, "$1")) !== 0;
    if (isAddress || isLoopback(name) || [...own, ...c.var.site.access().hosts].includes(name)) return next();
    const advice = "If it is your proxy's, set dashboard.public_url or dashboard.allowed_hosts.";
    throw new HttpError(403, `The dashboard does not answer to the name "${oneLine(host, 100)}". ${advice}`);
  };
}

/**
 * Refuses what another site's page asks for, also one on another port of this machine, to which `SameSite` is blind.
 * A browser that sends neither header still cannot send JSON across origins without asking, and is never told yes.
 */
export const checkOrigin: Guard = (c, next) => {
  const { req } = c;
  const [site, origin] = [req.header("sec-fetch-site"), req.header("origin")];
  const isOwn = (url: URL): boolean =>
    url.host === req.header("host")?.toLowerCase() || url.origin === c.var.site.access().publicOrigin;
  const isForeign = site
    ? site !== "same-origin" && site !== "none"
    : !!origin && !(URL.canParse(origin) && isOwn(new URL(origin)));
  if (isForeign)
    throw new HttpError(
      403,
      "The dashboard's API answers only its own pages. Behind a proxy, set dashboard.public_url.",
    );
  if (
    req.method !== "GET" &&
    req.method !== "HEAD" &&
    !/^application\/json\s*(;|$)/i.test(req.header("content-type") ?? "")
  )
    throw new HttpError(415, "Send the header content-type: application/json.");
  return next();
};

export function checkSize(maxSize: number): Guard {
  return bodyLimit({
    maxSize,
    onError() {
      throw new HttpError(413, `The request is larger than the limit of ${formatBytes(maxSize)}.`);
    },
  });
}

/** No route has to remember it, and errors pass through too. */
export const maskJson: Guard = async (c, next) => {
  c.set("mask", c.var.site.mask());
  await next();
  if (c.req.method === "HEAD" || !c.res.headers.get("content-type")?.startsWith("application/json")) return;
  // Asked for again, since the request may have stored a new secret.
  const mask = c.req.method === "GET" ? c.var.mask : c.var.site.mask();
  const { status, headers } = c.res;
  c.res = new Response(JSON.stringify(masked(await c.res.json(), mask)), { status, headers });
};
