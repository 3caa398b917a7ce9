import { createHash } from "node:crypto";
import { Fault } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import type { Cluster } from "../../ledger/types.ts";
import { isTelegramsOwn } from "./address.ts";
import { botOf, optionsOf } from "./settings.ts";

// Telegram's advice: a message a second in a chat, 20 a minute in a group, 30 a second in all.
const IN_CHAT = SECOND;
const IN_GROUP = 3 * SECOND;
const OVERALL = SECOND / 30;

const gapIn = (chat: string): number => (/^[-@]/.test(chat) ? IN_GROUP : IN_CHAT);

/** One bot's rate of sending. The outbox sends a chat's parts one at a time, and itself obeys a `retry_after`. */
export class Pace {
  #nextOverall = 0;
  readonly #nextInChat = new Map<string, number>();
  readonly #limitedUntil = new Map<string, number>();

  /** @param isPaced only Telegram's own host is known to have those limits. */
  constructor(
    private readonly isPaced: boolean,
    private readonly now = (): number => Date.now(),
  ) {}

  /** Takes the turn of a message to `chat` and gives 0, or gives how long to wait before asking again. */
  reserve(chat: string): number {
    if (!this.isPaced) return 0;
    const now = this.now();
    const wait = Math.max(this.#nextInChat.get(chat) ?? 0, this.#nextOverall) - now;
    if (wait > 0) return Math.ceil(wait);
    this.#nextOverall = now + OVERALL;
    this.#mark(this.#nextInChat, chat, gapIn(chat));
    return 0;
  }

  /** Waits for the turn of a message to `chat`. In a cluster, the bot's turns are shared among the nodes. */
  async wait(chat: string, signal: AbortSignal, shared?: { cluster: Cluster; bot: string }): Promise<void> {
    const until = async (reserve: () => number | Promise<number>): Promise<void> => {
      for (let wait = await reserve(); wait > 0 && !signal.aborted; wait = await reserve()) await sleep(wait);
    };
    await until(() => this.reserve(chat));
    if (!shared || !this.isPaced) return;
    const key = `telegram/${createHash("sha256").update(shared.bot).digest("hex")}`;
    await until(() => shared.cluster.admit(`${key}/${chat}`, 1, gapIn(chat)));
    await until(() => shared.cluster.admit(key, 1, OVERALL));
  }

  /** Notes a `retry_after` in what a call to `chat` threw. */
  note(chat: string, error: unknown): void {
    if (error instanceof Fault && error.retryAfterMs) this.#mark(this.#limitedUntil, chat, error.retryAfterMs);
  }

  /** For a call that is better left out than made while Telegram has asked the chat to wait. */
  async unlessLimited(chat: string, call: () => Promise<unknown>): Promise<void> {
    try {
      if ((this.#limitedUntil.get(chat) ?? 0) <= this.now()) await call();
    } catch (error) {
      this.note(chat, error);
      throw error;
    }
  }

  #mark(times: Map<string, number>, chat: string, ms: number): void {
    const now = this.now();
    for (const [other, time] of times) if (time <= now) times.delete(other);
    times.set(chat, now + ms);
  }
}

/** By bot, since profiles can share one and settings are replaced. */
const paces = new Map<string, Pace>();

export function paceOf(settings: Settings): Pace {
  const bot = botOf(settings);
  const pace = paces.get(bot) ?? new Pace(isTelegramsOwn(optionsOf(settings).base_url));
  paces.set(bot, pace);
  return pace;
}
