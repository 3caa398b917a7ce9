import type { IncomingMessage } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { StorageError, UserError } from "../../base/errors.ts";
import type { Problem } from "../../base/findings.ts";
import { isLoopback } from "../../base/network.ts";
import { isSameSecret } from "../../base/same-secret.ts";
import { oneLine } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import { countRoute, readEntry } from "../../ledger/inbox.ts";
import { HttpListener, whyNotListening } from "../http-listener.ts";
import { readiness } from "../readiness.ts";
import { admit, authenticate } from "./admit.ts";
import { Caller } from "./caller.ts";
import { RateLimiter } from "./rate-limit.ts";
import { Receipt } from "./receive.ts";
import { withResult } from "./result.ts";
import type { Route } from "./routes.ts";
import { NO_AUTH } from "./signature.ts";
import { readReceipt } from "./turn-view.ts";
import { Refusal, type Reply, refuse, type WebhookProfile } from "./types.ts";

export interface ServerContext {
  profile: WebhookProfile;
  /** Another profile of this process. */
  findProfile(name: string): WebhookProfile | undefined;
  problems(): Promise<Problem[]>;
  metrics?(request: IncomingMessage): Promise<Response>;
}

/** A request under a route's path. */
interface Call {
  name: string;
  prefix: string | undefined;
  request: IncomingMessage;
}

/** One profile's HTTP listener. */
export class WebhookServer {
  readonly #listener: HttpListener;
  readonly #limiter = new RateLimiter();
  readonly #inFlight = new Set<Promise<unknown>>();

  constructor(
    private readonly context: ServerContext,
    readonly host: string,
    readonly port: number,
  ) {
    const app = new Hono<{ Bindings: HttpBindings }>({ strict: false });
    app.get("/health", (c) => c.json({ status: "ok", platform: "webhook" }));
    app.get("/health/ready", async () => this.#respond(readiness(await context.problems())));
    app.get("/metrics", (c) => context.metrics?.(c.env.incoming) ?? c.notFound());
    for (const base of ["/webhooks/:route", "/p/:profile/webhooks/:route"]) {
      app.post(base, (c) => this.#serve(c, (call) => this.#post(call)));
      app.get(`${base}/status`, (c) => this.#serve(c, (call) => this.#routeStatus(call)));
    }
    app.get("/webhooks/:route/turns/:turn/:receipt", (c) =>
      this.#serve(c, (call) => this.#turnStatus(call, c.req.param("turn"), c.req.param("receipt"))),
    );
    app.all("/webhooks/:route", (c) => c.json({ error: "Method not allowed: send a POST" }, 405, { allow: "POST" }));
    app.notFound((c) => c.json({ error: "Not found: events go to POST /webhooks/<route>" }, 404));
    app.onError((error, c) => {
      context.profile.log.error("A request failed unexpectedly", error);
      return c.json({ error: "Internal error" }, 500);
    });
    this.#listener = new HttpListener(host, port, getRequestListener(app.fetch));
  }

  /** Where this machine reaches it. */
  get url(): string {
    return this.#listener.url;
  }

  async listen(): Promise<void> {
    try {
      await this.#listener.listen(this.context.profile.log);
    } catch (cause) {
      const why = whyNotListening(cause);
      const source = this.context.profile.settings.sourceOf(["platforms", "webhook", "extra", "port"]);
      const setting = source.includes("WEBHOOK_PORT") ? "WEBHOOK_PORT" : "platforms.webhook.extra.port or .host";
      const advice = `Stop whatever holds it, or change ${setting}.`;
      throw new UserError(`The webhook server cannot listen on ${this.host}:${this.port}: ${why}. ${advice}`, {
        cause,
      });
    }
  }

  /** Frees the port at once, and gives requests that are under way `graceMs` to be answered. */
  async close(graceMs: number): Promise<void> {
    await this.#listener.close(graceMs);
    await Promise.allSettled(this.#inFlight);
  }

  #respond({ status, body, retryAfterSeconds, headers: own }: Reply): Response {
    const headers: Record<string, string> = { "content-type": "application/json", ...own };
    if (retryAfterSeconds) headers["retry-after"] = String(retryAfterSeconds);
    if (this.#listener.closing) headers.connection = "close";
    return new Response(withResult(body), { status, headers });
  }

  async #serve(c: Context<{ Bindings: HttpBindings }>, handle: (call: Call) => Promise<Reply>): Promise<Response> {
    const call = { name: c.req.param("route") ?? "", prefix: c.req.param("profile"), request: c.env.incoming };
    const handling = this.#answer(call, handle);
    this.#inFlight.add(handling);
    return this.#respond(await handling.finally(() => this.#inFlight.delete(handling)));
  }

  async #post({ name, prefix, request }: Call): Promise<Reply> {
    const { profile, route } = this.#select(name, prefix);
    const admitted = await admit(name, route, request, this.context.profile, this.#limiter);
    return new Receipt(
      admitted,
      profile,
      new Caller(request, name, profile.settings, this.#listener.stopping),
    ).handle();
  }

  async #routeStatus({ name, prefix, request }: Call): Promise<Reply> {
    const { profile, route } = this.#select(name, prefix);
    await authenticate(
      name,
      route,
      request,
      this.context.profile.settings.config.platforms.webhook.extra.max_body_bytes,
    );
    const { pending, oldestAt, parked } = await countRoute(profile.ledger.store.read, profile.name, "webhook", name);
    const oldest_age_seconds = oldestAt === undefined ? 0 : Math.floor((Date.now() - oldestAt) / SECOND);
    return {
      status: 200,
      body: { route: name, pending, oldest_age_seconds, parked },
      headers: { "cache-control": "no-store" },
    };
  }

  /** It asks nothing of the route, so that a receipt outlives it. */
  async #turnStatus({ name, request }: Call, id: string, receipt: string): Promise<Reply> {
    const db = this.context.profile.ledger.store.read;
    const expected = await readReceipt(db, id);
    const turn = isSameSecret(receipt, expected ?? "") && expected && (await readEntry(db, id));
    const { ledger, settings } = (turn && this.context.findProfile(turn.profile)) || this.context.profile;
    const caller = new Caller(request, name, settings, this.#listener.stopping);
    const view = turn && turn.route === name && (await caller.awaitEnd(ledger, id));
    if (!view) throw refuse(404, "Unknown status URL");
    return { status: 200, body: view, headers: caller.headers };
  }

  async #answer(call: Call, handle: (call: Call) => Promise<Reply>): Promise<Reply> {
    const { name, request } = call;
    const listener = this.context.profile;
    try {
      listener.refresh();
      return await handle(call);
    } catch (error) {
      const refusal = error instanceof StorageError ? storageRefusal(error) : error;
      if (!(refusal instanceof Refusal)) throw refusal;
      const fields = { route: oneLine(name, 100), status: refusal.reply.status, from: request.socket.remoteAddress };
      listener.log.warn(`Webhook refused. ${oneLine(refusal.message)}`, fields);
      return refusal.reply;
    }
  }

  /** With `multiplex_profiles`, the prefix chooses who runs the turn. A route's `profile` ties it to that prefix. */
  #select(name: string, prefix: string | undefined): { profile: WebhookProfile; route: Route | undefined } {
    const listener = this.context.profile;
    const profile = prefix && listener.settings.config.multiplex_profiles ? this.context.findProfile(prefix) : listener;
    if (!profile) throw refuse(404, "Unknown or unconfigured profile");
    if (profile !== listener) profile.refresh();
    const route = listener.routes.get(name);
    // The settings may say loopback while this server, whose successor cannot bind, does not.
    if (route?.state === "open" && route.secret === NO_AUTH && !isLoopback(this.host))
      throw refuse(403, "Webhook route is missing an HMAC secret");
    const isForAnother = route?.state === "open" && (route.profile ?? profile.name) !== profile.name;
    return { profile, route: isForAnother ? undefined : route };
  }
}

function storageRefusal(error: StorageError): Refusal {
  return new Refusal(
    { status: 503, body: { error: "Storage unavailable: the event was not stored" }, retryAfterSeconds: 30 },
    error.message,
  );
}
