import type { IncomingMessage } from "node:http";
import { UserError } from "../base/errors.ts";
import type { Pulse, Supervised } from "../base/pulse.ts";
import { SECOND } from "../base/time.ts";
import { knockingPulse } from "../channels/knock.ts";
import { DEFAULT_HOST } from "../channels/webhook/routes.ts";
import type { ServerContext, WebhookServer } from "../channels/webhook/server.ts";
import { writeRunInfo } from "../home/owner.ts";

const SCOPE = { findings: ["webhook.not_listening"] };
const HANDOVER_GRACE = 5 * SECOND;

/** Keeps a profile's webhook server where its settings say that it should be. */
export class Listener implements Supervised {
  readonly name = "webhook";
  #pulse: Pulse | undefined;
  #server: WebhookServer | undefined;
  #work: Promise<unknown> = Promise.resolve();
  #closed = false;
  readonly #retiring = new Set<Promise<void>>();

  constructor(private readonly context: ServerContext & { metrics(request: IncomingMessage): Promise<Response> }) {}

  get url(): string | undefined {
    return this.#closed ? undefined : this.#server?.url;
  }

  /** Undefined when it is switched off. */
  get description(): string | undefined {
    return this.#isOn ? (this.url ?? "not listening") : undefined;
  }

  get #isOn(): boolean {
    return this.context.profile.settings.config.platforms.webhook.enabled;
  }

  get pulse(): Pulse | undefined {
    return this.#isOn ? this.#pulse : undefined;
  }

  restart(): void {
    this.#replace(undefined);
    this.#work = Promise.resolve();
    this.context.profile.log.inBackground("restart the webhook server", this.sync());
  }

  /** Returns why the server is not listening, if it is not. That is an incident too, and the next call tries again. */
  sync(): Promise<UserError | undefined> {
    const syncing = this.#work.then(() => this.#sync());
    this.#work = Promise.allSettled([syncing]);
    return syncing;
  }

  async close(graceMs: number): Promise<void> {
    this.#closed = true;
    await this.#work;
    await Promise.all([this.#server?.close(graceMs), ...this.#retiring]);
  }

  async #sync(): Promise<UserError | undefined> {
    const { settings, monitor, log } = this.context.profile;
    const { enabled, extra } = settings.config.platforms.webhook;
    const { host = DEFAULT_HOST, port } = extra;
    const old = this.#server;
    if (!this.#closed && (enabled ? old?.host !== host || old.port !== port : old)) {
      // A server on another port stays until its successor listens. On the same port it is in the way.
      if (!enabled || old?.port === port) this.#replace(undefined);
      try {
        if (enabled) {
          const { WebhookServer } = await import("../channels/webhook/server.ts");
          const server = new WebhookServer(this.context, host, port);
          await server.listen();
          this.#replace(server);
          this.#pulse = knockingPulse(() => this.url && `${this.url}/health`, log);
          log.always("info", "Webhook server listening", { host, url: server.url });
        }
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        // It has its own incident, and is tried again anyway.
        if (!this.#server) this.#pulse?.beat();
        monitor.reconcile(SCOPE, [
          { finding: "webhook.not_listening", subject: `${host}:${port}`, evidence: error.message },
        ]);
        return error;
      }
    }
    monitor.reconcile(SCOPE);
    return undefined;
  }

  #replace(server: WebhookServer | undefined): void {
    const { settings, log, ledger } = this.context.profile;
    if (this.#server) {
      log.always("info", "Webhook server closed", { url: this.#server.url });
      const closing: Promise<void> = this.#server.close(HANDOVER_GRACE).finally(() => this.#retiring.delete(closing));
      this.#retiring.add(closing);
    }
    this.#server = server;
    if (ledger.store.cluster) return;
    try {
      writeRunInfo(settings.home, server?.url);
    } catch (error) {
      log.error("`kerux webhook test` will not find this gateway", error);
    }
  }
}
