import { createHash } from "node:crypto";
import { UserError } from "../../base/errors.ts";
import { indexable } from "../../base/indexable.ts";
import type { Mapping } from "../../base/records.ts";
import { countCharacters, oneLine } from "../../base/text.ts";
import { DAY, SECOND } from "../../base/time.ts";
import { milliseconds } from "../../home/fields.ts";
import { coalesce } from "../../ledger/coalesce.ts";
import { newTurnId } from "../../ledger/ids.ts";
import type { Acceptance } from "../../ledger/intake.ts";
import type { NewTurn } from "../../ledger/types.ts";
import { watchSend } from "../../ledger/watch.ts";
import { reportFullBacklog } from "../backlog.ts";
import type { Admitted } from "./admit.ts";
import type { Caller } from "./caller.ts";
import { eventOf } from "./payload.ts";
import { maxAgeOf, planTurn } from "./plan.ts";
import { newReceipt, readReceipt } from "./turn-view.ts";
import { Refusal, type Reply, type WebhookProfile } from "./types.ts";

const ID_HEADERS = ["x-github-delivery", "svix-id", "webhook-id", "x-request-id"];
const ID_LIFE = 7 * DAY;
/** How long a `deliver_only` caller waits for its send. GitHub gives a webhook 10 s. */
const SEND_PATIENCE = 3 * SECOND;

/** One admitted event on its way into the ledger of `profile`. */
export class Receipt {
  readonly #turnId = newTurnId();
  readonly #senderId: string | undefined;
  readonly #event: string;

  constructor(
    private readonly incoming: Admitted,
    private readonly profile: WebhookProfile,
    private readonly caller: Caller,
  ) {
    this.#senderId = ID_HEADERS.map(incoming.header).find(Boolean);
    this.#event = eventOf(incoming.payload, incoming.header);
  }

  get #deliveryId(): string {
    return this.#senderId ?? this.#turnId;
  }

  get #logFields(): { route: string; delivery: string; event: string } {
    return { route: this.incoming.route.name, delivery: this.#deliveryId, event: oneLine(this.#event, 100) };
  }

  /** @throws Refusal or StorageError. A 2xx for work is returned only after the commit. */
  async handle(): Promise<Reply> {
    const { route, body, header, payload } = this.incoming;
    const { settings, intake, ledger } = this.profile;
    const event = this.#event;
    if (route.events.length > 0 && !route.events.includes(event))
      return this.#ignore("the route does not list this event", { event });
    if (!(await this.#operatorsCode(() => route.filter({ payload, event, header })))) {
      return this.#ignore("a filter did not match", { reason: "filter" });
    }

    // The event may come from a header, so two events can share a body.
    const key = this.#senderId
      ? indexable(`id:${this.#senderId}`)
      : `body:${createHash("sha256").update(`${event}\n`).update(body).digest("hex")}`;
    const identity = { source: "webhook", route: route.name, key };
    const maxAgeMs = maxAgeOf(route, settings);

    // A script may have effects, so a repeat must not run it again.
    const repeat = route.script && (await intake.checkRepeat(identity, maxAgeMs));
    if (repeat) return this.#notNew(repeat);
    const shaped = route.script ? await this.#runScript(route.script) : payload;
    if (!shaped) return this.#ignore("the script dropped it", { reason: "script" });

    const shapedEvent = { event, owner: this.incoming.owner, payload: shaped, scripted: !!route.script };
    const { conversation, group, request } = planTurn(route, shapedEvent, settings);
    request.receipt = newReceipt();
    const turn: NewTurn = {
      ...identity,
      id: this.#turnId,
      kind: route.deliver_only ? "deliver_only" : "agent",
      conversation: conversation ?? indexable(`webhook:${route.name}:${this.#deliveryId}`),
      deliveryId: this.#deliveryId,
      keyLifeMs: this.#senderId ? ID_LIFE : milliseconds(route.dedupe_window),
      maxAgeMs,
      payload: body,
      request,
    };
    const acceptance = await intake.accept(turn, group && ((tx) => coalesce(tx, ledger, turn, group)));
    if (acceptance.kind !== "accepted") return this.#notNew(acceptance);
    if (group) ledger.wakeWorkers();

    const fields = { turn: this.#turnId, ...this.#logFields };
    this.profile.log.info("Webhook accepted", { ...fields, prompt_len: countCharacters(request.text) });
    for (const notice of request.notices) this.profile.log.warn(`Unresolved placeholder. ${notice}`, fields);
    const links = this.caller.links(this.#turnId, request.receipt);
    if (route.deliver_only && !group) return this.#awaitSend(this.#turnId, links);
    const accepted = this.#accepted(links);
    const view = this.caller.patienceMs > 0 && (await this.caller.awaitEnd(ledger, this.#turnId));
    if (!view) return accepted;
    const { status, body: usual } =
      view.state === "answered" ? { status: 200, body: { ...accepted.body, status: "answered" } } : accepted;
    return { status, body: { ...view, ...usual }, headers: this.caller.headers };
  }

  #accepted(links: Mapping): Reply {
    const { name: route } = this.incoming.route;
    return {
      status: 202,
      body: { status: "accepted", route, event: this.#event, delivery_id: this.#deliveryId, ...links },
    };
  }

  #ignore(why: string, body: Record<string, string>): Reply {
    this.profile.log.info(`Webhook ignored: ${why}`, this.#logFields);
    return { status: 200, body: { status: "ignored", ...body } };
  }

  #runScript(name: string): Promise<Admitted["payload"] | undefined> {
    return this.#operatorsCode(async () => {
      const { runScript } = await import("./script.ts");
      const input = { payload: this.incoming.payload, event: this.#event, deliveryId: this.#deliveryId };
      return runScript(name, input, this.profile.settings, this.caller.stopping);
    }, "script");
  }

  /** A filter or script that fails must not pass for "not interested". Nothing is stored, so the sender's retry counts. */
  async #operatorsCode<T>(run: () => T | Promise<T>, part: "filter" | "script" = "filter"): Promise<T> {
    const subject = `${this.incoming.route.name}/${part}`;
    try {
      const result = await run();
      this.profile.monitor.reconcile({ findings: ["webhook.script_failed"], subject });
      return result;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.profile.monitor.raise({ finding: "webhook.script_failed", subject, evidence: error.message });
      const body = { status: "error", error: `The route's ${part} failed`, delivery_id: this.#deliveryId };
      throw new Refusal({ status: 500, body }, error.message);
    }
  }

  async #notNew(acceptance: Acceptance): Promise<Reply> {
    if (acceptance.kind !== "duplicate") {
      const evidence = reportFullBacklog(this.profile);
      throw new Refusal({ status: 429, body: { error: "Backlog full" }, retryAfterSeconds: 60 }, evidence);
    }
    const { original } = acceptance;
    const requeued = original.state === "parked";
    this.profile.log.info(requeued ? "Webhook repeated: its parked turn runs again" : "Webhook repeated", {
      turn: original.id,
      ...this.#logFields,
    });
    const { ledger } = this.profile;
    const links = this.caller.links(original.id, await readReceipt(ledger.store.read, original.id));
    if (requeued && original.kind === "deliver_only") return this.#awaitSend(original.id, links);
    const state = requeued ? "queued" : original.state;
    const body = { status: "duplicate", delivery_id: original.delivery_id, ...links, state };
    if (this.caller.patienceMs === 0) return { status: 200, body };
    const view = await this.caller.awaitEnd(ledger, original.id);
    return { status: 200, body: { ...body, ...view }, headers: this.caller.headers };
  }

  /** Answers for a `deliver_only` turn once its send has succeeded or failed, or has taken too long. */
  async #awaitSend(turnId: string, links: Mapping): Promise<Reply> {
    const { name: route, deliver: target } = this.incoming.route;
    const ids = { delivery_id: this.#deliveryId, ...links };
    const turn = await watchSend(
      this.profile.ledger,
      turnId,
      this.caller.patienceMs || SEND_PATIENCE,
      this.caller.stopping,
    );
    if (turn?.status === "delivered") return { status: 200, body: { status: "delivered", route, target, ...ids } };
    if (turn?.status === "parked") return { status: 502, body: { status: "error", error: "Delivery failed", ...ids } };
    return this.#accepted(links);
  }
}
