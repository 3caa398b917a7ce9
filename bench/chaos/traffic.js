// The people and services that write, and the operator who retries what is parked.
import { setTimeout as sleep } from "node:timers/promises";
import { chance, payloadOf, replyOf } from "../../test/support/errands.js";
import { until } from "./world.js";

const CONVERSATION_LENGTH = 10;
const WRITERS = 32;
/** The writers pause while this many messages have no answer, which keeps the kills among the work. */
const MOST_UNANSWERED = 100;
const OPERATOR_LOOKS_EVERY = 3000;
/** Parked messages count as unanswered, so too many would hold the writers up. */
const MOST_PARKED = 10;
const LONGEST_STALL = 180_000;
const REPORT_EVERY = 1000;

export class Traffic {
  /** `{ chat, isWebhook, errands, received }` */
  conversations = [];
  sent = 0;
  answered = 0;
  #seen = 0;

  constructor(world, total) {
    Object.assign(this, { world, total });
    for (let at = 0; at < total; at++) {
      const [id, number] = [`m${at}`, Math.floor(at / CONVERSATION_LENGTH)];
      const errand = {
        ...{ id, payload: payloadOf(world.seed, id, 20), results: new Set() },
        reply: replyOf(id, chance(world.seed, id, "long") < 0.05 ? 100 : 1),
        hasEffect: chance(world.seed, id, "effect") < 0.1,
      };
      this.conversations[number] ??= { chat: 1000 + number, isWebhook: number % 2 === 0, errands: [], received: [] };
      this.conversations[number].errands.push(errand);
      world.errands.set(id, errand);
    }
    void world.telegram.messages.until((messages) => {
      for (; this.#seen < messages.length; this.#seen++) this.#receive(messages[this.#seen]);
    });
  }

  get isDone() {
    return this.answered === this.total;
  }

  async run() {
    const left = this.conversations.values();
    const writer = async () => {
      for (const conversation of left)
        for (const errand of conversation.errands) await this.#send(conversation, errand);
    };
    await Promise.all([this.#operate(), ...Array.from({ length: WRITERS }, writer)]);
  }

  /** Rejects once nothing has been answered for a long time, which is how a lost message shows. */
  async stalled() {
    for (let before; before !== this.answered; await sleep(LONGEST_STALL)) before = this.answered;
    throw new Error(`Nothing was answered for ${LONGEST_STALL / 1000} s, after ${this.answered} messages.`);
  }

  async #send({ chat, isWebhook }, { id, payload }) {
    while (this.sent - this.answered >= MOST_UNANSWERED) await sleep(50);
    this.sent++;
    if (!isWebhook) return void this.world.telegram.write(payload, { from: chat });
    // As a sender does: the same delivery again, until it is acknowledged, and never after that.
    while (!(await this.#post(id, { chat, message: payload }))) {
      this.world.count("Webhooks posted again for want of an answer");
      await sleep(50);
    }
  }

  async #post(id, body) {
    const { world } = this;
    await until(() => world.gateway?.url && !world.gateway.child.killed, 50);
    try {
      const { status } = await world.gateway.post("chaos", body, { id });
      if (status >= 300) world.violations.add(`The webhook ${id} was refused with ${status}.`);
      return status < 300;
    } catch (error) {
      // That is how fetch says that the connection broke.
      if (error instanceof TypeError) return false;
      throw error;
    }
  }

  #receive({ chat_id, text }) {
    const errand = this.world.errands.get(/^reply-(\w+)/.exec(text)?.[1]);
    this.conversations[chat_id - 1000].received.push({ text, errand, ...this.world.lives });
    if (!errand || errand.isAnswered || !errand.reply.endsWith(text.trim())) return;
    errand.isAnswered = true;
    this.answered++;
    if (this.answered % REPORT_EVERY === 0)
      console.log(`${this.answered} answered, ${this.world.violations.size} violations so far`);
  }

  /** A turn that was running at three kills in a row is parked, as their likely cause. Nothing else may be. */
  async #operate() {
    const { world } = this;
    while (!this.isDone) {
      const before = this.answered;
      await sleep(OPERATOR_LOOKS_EVERY);
      if (!world.gateway.url) continue;
      const parked = world.rows("select id, reason from turns where state = 'parked'");
      for (const { id, reason } of parked)
        if (!reason.startsWith("The gateway died 3 times")) world.violations.add(`${id} was parked: ${reason}`);
      const isTime = parked.length >= (before === this.answered ? 1 : MOST_PARKED);
      if (isTime) await world.home.run("inbox", "retry", ...parked.map(({ id }) => id));
    }
  }
}
