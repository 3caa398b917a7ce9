import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { isSameSecret } from "../base/same-secret.ts";
import { oneLine } from "../base/text.ts";
import { ApiError } from "./errors.ts";
import { apiSettings } from "./settings.ts";
import type { ApiEnv } from "./types.ts";

const MAX_BODY_BYTES = 10_000_000;

const EXPOSED = [
  ...["X-Hermes-Session-Id", "X-Hermes-Session-Key", "X-Hermes-Completed", "X-Hermes-Partial", "X-Hermes-Error"],
  ...["X-Request-Id", "X-Should-Retry", "Retry-After"],
].join(", ");

/** A page from an origin that is not listed is refused outright, and not merely kept from reading the answer. */
export const checkOrigin: MiddlewareHandler<ApiEnv> = async (c, next) => {
  const origin = c.req.header("origin");
  c.header("vary", "Origin");
  if (!origin) return next();
  const { origins } = apiSettings(c.var.profile.settings);
  if (!origins.includes("*") && !origins.includes(origin.toLowerCase())) {
    const message = `Origin not allowed: ${oneLine(origin, 200)} is not in API_SERVER_CORS_ORIGINS.`;
    throw new ApiError(403, "origin_not_allowed", message);
  }
  c.header("access-control-allow-origin", origins.includes("*") ? "*" : origin);
  c.header("access-control-expose-headers", EXPOSED);
  if (c.req.method !== "OPTIONS") return next();
  return c.body(null, 200, {
    "access-control-allow-methods": "GET, POST, PATCH, DELETE, OPTIONS",
    // The official client adds headers of its own, which change with its version.
    "access-control-allow-headers":
      c.req.header("access-control-request-headers") ?? "Authorization, Content-Type, Idempotency-Key",
    "access-control-max-age": "600",
  });
};

export const checkKey: MiddlewareHandler<ApiEnv> = (c, next) => {
  const { key } = apiSettings(c.var.profile.settings);
  const given = /^Bearer +(.*)$/i.exec(c.req.header("authorization") ?? "")?.[1] ?? "";
  if (key && isSameSecret(given, key)) return next();
  c.header("www-authenticate", "Bearer");
  throw new ApiError(401, "invalid_api_key", "Invalid API key");
};

export const checkSize: MiddlewareHandler<ApiEnv> = bodyLimit({
  maxSize: MAX_BODY_BYTES,
  onError() {
    throw new ApiError(413, "body_too_large", "Request body too large: the limit is 10 MB.");
  },
});
