import { getRequestListener } from "@hono/node-server";
import type { Update } from "grammy/types";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { Fault, StorageError } from "../../base/errors.ts";
import { parseJsonObject } from "../../base/json.ts";
import { isSameSecret } from "../../base/same-secret.ts";
import { plural } from "../../base/text.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import { HttpListener, whyNotListening } from "../http-listener.ts";
import { type Link, WANTED_UPDATES } from "./link.ts";
import { optionsOf } from "./settings.ts";
import { BacklogFull } from "./updates.ts";

const MAX_UPDATE_BYTES = 1024 * 1024;
const CHECK_INTERVAL = MINUTE;

/** Takes the updates that Telegram posts. It stays registered after a stop, so that Telegram keeps them meanwhile. */
export class Webhook {
  readonly #listener: HttpListener;
  readonly #secret: string;
  #isRegistered = false;
  #lastArrival = 0;

  constructor(
    private readonly link: Link,
    private readonly publicUrl: string,
  ) {
    const { webhook_secret = "", webhook_host = "127.0.0.1", webhook_port } = optionsOf(link.profile.settings);
    this.#secret = webhook_secret;
    const { pathname } = new URL(publicUrl);
    // Hermes serves an address without a path at /telegram, and a proxy may be set up for that.
    const paths = pathname === "/" ? ["/", "/telegram"] : [pathname];
    const app = new Hono();
    app.use(async (c, next) => (paths.includes(new URL(c.req.url).pathname) ? next() : c.notFound()));
    app.post("*", async (c, next) => this.#refusal(c) ?? next());
    app.post("*", bodyLimit({ maxSize: MAX_UPDATE_BYTES, onError: (c) => c.text("Too large", 413) }), (c) =>
      this.#receive(c),
    );
    app.onError((error, c) => {
      link.profile.log.error("A Telegram update failed unexpectedly", error);
      return c.text("Internal error", 500);
    });
    this.#listener = new HttpListener(webhook_host, webhook_port, getRequestListener(app.fetch));
  }

  /** Without the path, which is often a secret. */
  get url(): string {
    return this.#listener.url;
  }

  /** @throws Fault when the port cannot be had. */
  async listen(): Promise<void> {
    const { host, port } = this.#listener;
    try {
      await this.#listener.listen(this.link.profile.log);
    } catch (cause) {
      const advice = "Stop whatever holds it, or change TELEGRAM_WEBHOOK_PORT or TELEGRAM_WEBHOOK_HOST.";
      const message = `Telegram's webhook cannot listen on ${host}:${port}: ${whyNotListening(cause)}. ${advice}`;
      throw new Fault("operator", message, { cause });
    }
  }

  close(graceMs: number): Promise<void> {
    return this.#listener.close(graceMs);
  }

  /** An open port proves nothing, so Telegram is asked how its deliveries fare. */
  tend(): Promise<void> {
    const { link } = this;
    return link.keep(async () => {
      const fault = await this.#check();
      if (fault) link.reception.failed(fault);
      else link.reception.worked();
      await link.pause(CHECK_INTERVAL);
    });
  }

  async #check(): Promise<Fault | undefined> {
    if (!this.#isRegistered) await this.#register();
    const info = await this.link.call((api, signal) => api.getWebhookInfo(signal));
    if (info.url !== this.publicUrl) {
      await this.#register();
      const message = `Not receiving. Something else with this bot token ${info.url ? "replaced" : "removed"} the webhook, which is now set again.`;
      return new Fault("operator", message, { finding: "telegram.conflict" });
    }
    const failedAt = (info.last_error_date ?? 0) * SECOND;
    if (info.pending_update_count === 0 || failedAt <= this.#lastArrival) return undefined;
    const waiting = plural(info.pending_update_count, "update");
    const advice = `Check that TELEGRAM_WEBHOOK_URL leads to ${this.url}.`;
    return new Fault("operator", `Telegram could not deliver ${waiting}: ${info.last_error_message}. ${advice}`);
  }

  async #register(): Promise<void> {
    // One connection keeps the updates in order.
    const wish = {
      url: this.publicUrl,
      secret_token: this.#secret,
      allowed_updates: WANTED_UPDATES,
      max_connections: 1,
    };
    await this.link.call((api, signal) => api.setWebhook({ ...wish, drop_pending_updates: false }, signal));
    this.#isRegistered = true;
  }

  #refusal(c: Context): Response | undefined {
    const given = c.req.header("x-telegram-bot-api-secret-token") ?? "";
    if (isSameSecret(given, this.#secret)) return undefined;
    this.link.profile.log.warn("A post to Telegram's webhook was refused: its secret is missing or wrong.");
    return c.text("Wrong secret", 401);
  }

  /** Telegram posts an update again until it gets a 2xx, so that comes only after the commit. */
  async #receive(c: Context): Promise<Response> {
    const { updates, reception, stopped } = this.link;
    const update = parseJsonObject(await c.req.text()) as Update | undefined;
    if (!update || !Number.isSafeInteger(update.update_id)) return c.text("Not an update", 400);
    if (!updates || stopped.aborted) return c.text("Not ready", 503, { connection: "close" });
    try {
      await updates.take(update);
    } catch (error) {
      if (error instanceof BacklogFull) return c.text("Backlog full", 429);
      if (error instanceof StorageError) return c.text("Storage unavailable", 503);
      throw error;
    }
    this.#lastArrival = Date.now();
    reception.worked();
    return c.text("OK");
  }
}
