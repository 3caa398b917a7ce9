import type { IncomingMessage } from "node:http";
import { messageOf } from "../../base/errors.ts";
import { BadPayload, type Payload, parsePayload } from "./payload.ts";
import type { RateLimiter } from "./rate-limit.ts";
import type { OpenRoute, Route } from "./routes.ts";
import { type HeaderOf, signatureFault } from "./signature.ts";
import { Refusal, refuse, type WebhookProfile } from "./types.ts";

/** An authentic, well-formed request. */
export interface Admitted {
  route: OpenRoute;
  /** The profile whose route it is. */
  owner: string;
  body: Buffer;
  payload: Payload;
  header: HeaderOf;
}

/**
 * The checks that come before anything is started, in Hermes's order.
 * @throws Refusal
 */
export async function admit(
  name: string,
  route: Route | undefined,
  request: IncomingMessage,
  listener: WebhookProfile,
  limiter: RateLimiter,
): Promise<Admitted> {
  const { max_body_bytes, rate_limit } = listener.settings.config.platforms.webhook.extra;
  const signed = await authenticate(name, route, request, max_body_bytes);

  const retryAfterSeconds = await limiter.admit(listener.ledger, name, rate_limit);
  if (retryAfterSeconds > 0) {
    const why = `Rate limit exceeded: more than ${rate_limit} a minute (platforms.webhook.extra.rate_limit)`;
    throw new Refusal({ status: 429, body: { error: "Rate limit exceeded" }, retryAfterSeconds }, why);
  }

  try {
    return { ...signed, owner: listener.name, payload: parsePayload(signed.body) };
  } catch (error) {
    if (!(error instanceof BadPayload)) throw error;
    throw new Refusal(
      { status: 400, body: { error: "Cannot parse body", detail: error.message } },
      `Cannot parse body: ${error.message}`,
    );
  }
}

/** @throws Refusal unless the route is open and the request is signed with its secret. */
export async function authenticate(
  name: string,
  route: Route | undefined,
  request: IncomingMessage,
  maxBytes: number,
): Promise<Pick<Admitted, "route" | "body" | "header">> {
  if (!route) throw refuse(404, `Unknown route: ${name}`);
  if (route.state === "disabled") throw refuse(403, `Route disabled: ${name}`);
  if (route.state === "invalid" || route.state === "unsupported") {
    const detail = "The route's settings cannot be used. `kerux config check` on the gateway says why.";
    throw new Refusal({ status: 403, body: { error: `Route disabled: ${name}`, detail } }, route.problem);
  }
  const body = await readBody(request, maxBytes);
  if (route.state !== "open") throw refuse(403, "Webhook route is missing an HMAC secret", route.problem);

  const header: HeaderOf = (key) => (Object.hasOwn(request.headers, key) ? String(request.headers[key]) : undefined);
  const fault = signatureFault({ header, body, secret: route.secret });
  if (fault) throw refuse(401, "Invalid signature", `Invalid signature: ${fault}`);
  return { route, body, header };
}

/** Counts the bytes as they come, since a chunked body declares no length. */
function readBody(request: IncomingMessage, limit: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const tooLarge = (): void =>
      reject(refuse(413, "Payload too large", `Payload too large: over ${limit} bytes (max_body_bytes)`));
    if (Number(request.headers["content-length"]) > limit) return tooLarge();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= limit) chunks.push(chunk);
      else tooLarge();
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", (error) => reject(refuse(400, "Bad request", `The body did not arrive: ${messageOf(error)}`)));
  });
}
