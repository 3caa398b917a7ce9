import type { Message, Update } from "grammy/types";
import { messageOf, StorageError } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";
import { readCursor, saveCursor } from "../../ledger/cursors.ts";
import { reportFullBacklog } from "../backlog.ts";
import { acceptChat } from "../chat/accept.ts";
import { readPress } from "./buttons.ts";
import { readMessage } from "./messages.ts";
import type { Bot, Reading } from "./types.ts";

/** The update was not stored, and Telegram must keep it. */
export class BacklogFull extends Error {}

const CURSOR = "telegram.pieces";
const QUIET = SECOND;
const MOST_PIECES = 10;
const REMEMBERED_PIECES = 100;
/** Telegram's apps cut a long text into messages of about 4096. */
const CUT_TEXT = 4000;

type Piece = Update & { message: Message };

interface Pieces {
  /** Those that wait for the rest of their album or text. */
  held: Piece[];
  /** The latest that were handed on, in case Telegram sends them again. */
  done: string[];
}

const nameOf = ({ message }: Piece): string => `${message.chat.id}:${message.message_id}:${message.date}`;
const isCut = ({ text = "" }: Message): boolean => text.length >= CUT_TEXT;

function continues(earlier: Message, next: Message): boolean {
  if (earlier.media_group_id) return earlier.media_group_id === next.media_group_id;
  const isSameWriter = earlier.from?.id === next.from?.id && earlier.message_thread_id === next.message_thread_id;
  return isCut(earlier) && isSameWriter && next.date - earlier.date <= 2 && !!next.text && !/^\/\w+$/.test(next.text);
}

/** Stores updates one at a time. An album, or a text that Telegram has cut, is collected on disk and becomes one turn. */
export class Updates {
  #work: Promise<unknown> = Promise.resolve();
  #isClosed = false;
  readonly #timers = new Map<number, NodeJS.Timeout>();

  private constructor(
    private readonly bot: Bot,
    private pieces: Pieces,
  ) {
    for (const { message } of pieces.held) this.#releaseSoon(message.chat.id);
  }

  static async open(bot: Bot): Promise<Updates> {
    const { ledger, name } = bot.profile;
    const cursor = await readCursor<Pieces>(ledger.store.read, name, CURSOR);
    return new Updates(bot, cursor?.value ?? { held: [], done: [] });
  }

  /**
   * Resolves once the update is on disk, or has been turned down.
   * @throws BacklogFull or StorageError, and nothing else that the next try would meet again.
   */
  take(update: Update): Promise<void> {
    return this.#inTurn(() => (update.message?.chat?.id ? this.#collect(update as Piece) : this.#store([update])));
  }

  /** Pieces that are still held stay on disk for the next start. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const timer of this.#timers.values()) clearTimeout(timer);
    await this.#work;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const working = this.#work.then(work);
    this.#work = Promise.allSettled([working]);
    return working;
  }

  #heldIn(chat: number): Piece[] {
    return this.pieces.held.filter(({ message }) => message.chat.id === chat);
  }

  async #collect(piece: Piece): Promise<void> {
    const { message } = piece;
    if ([...this.pieces.done, ...this.pieces.held.map(nameOf)].includes(nameOf(piece))) return;
    const earlier = this.#heldIn(message.chat.id);
    const last = earlier.at(-1);
    const belongs = last && earlier.length < MOST_PIECES && continues(last.message, message);
    if (!belongs) await this.#release(message.chat.id);
    if (!belongs && !message.media_group_id && !isCut(message)) return this.#store([piece]);
    const pieces = { ...this.pieces, held: [...this.pieces.held, piece] };
    await this.#save(pieces);
    this.pieces = pieces;
    this.#releaseSoon(message.chat.id);
  }

  #releaseSoon(chat: number): void {
    clearTimeout(this.#timers.get(chat));
    if (this.#isClosed) return;
    const releaseIfLast = async (): Promise<void> => {
      try {
        // A piece that was being stored when the time ran out has started it again.
        if (this.#timers.get(chat) === timer) await this.#release(chat);
      } catch (error) {
        if (!(error instanceof BacklogFull)) this.bot.profile.log.couldNot("store a Telegram message", error);
        this.#releaseSoon(chat);
      }
    };
    const timer = setTimeout(() => this.#inTurn(releaseIfLast), QUIET);
    this.#timers.set(chat, timer);
  }

  async #release(chat: number): Promise<void> {
    const whole = this.#heldIn(chat);
    if (whole.length > 0) await this.#store(whole);
    clearTimeout(this.#timers.get(chat));
    this.#timers.delete(chat);
    if (whole.length === 0) return;
    const { held, done } = this.pieces;
    this.pieces = {
      held: held.filter((piece) => !whole.includes(piece)),
      done: [...done, ...whole.map(nameOf)].slice(-REMEMBERED_PIECES),
    };
    await this.#save(this.pieces);
  }

  #save(pieces: Pieces): Promise<void> {
    const { ledger, name } = this.bot.profile;
    return ledger.store.write((tx) => saveCursor(tx, name, CURSOR, pieces));
  }

  async #store(updates: Update[]): Promise<void> {
    const { profile, me } = this.bot;
    const arrival = {
      platform: "telegram",
      // By the last piece, so that an album which has grown is no repeat of its start.
      id: `${me.id}:${updates.at(-1)?.update_id}`,
      payload: Buffer.from(JSON.stringify(updates.length > 1 ? updates : updates[0])),
    };
    const accept = async (reading: Reading): Promise<void> => {
      const { kind } = await acceptChat(profile, { ...arrival, ...reading.message }, reading.alongside);
      if (kind !== "full") return reading.afterwards?.();
      throw new BacklogFull(reportFullBacklog(profile));
    };
    try {
      profile.refresh();
      const reading = await this.#read(updates);
      if (reading) await accept(reading);
    } catch (error) {
      if (error instanceof BacklogFull || error instanceof StorageError) throw error;
      profile.log.error("A Telegram update could not be read", error, { delivery: arrival.id });
      await accept({ message: unreadable(arrival.id, error) });
    }
  }

  async #read(updates: Update[]): Promise<Reading | undefined> {
    const [message, ...more] = updates.flatMap((update) => update.message ?? []);
    if (message) return readMessage(this.bot, message, more);
    const press = updates[0]?.callback_query;
    if (press) return readPress(this.bot, press);
    this.bot.profile.log.info("A Telegram update is no message", { kind: Object.keys(updates[0] ?? {}).at(-1) });
    return undefined;
  }
}

/** A turn that parks at once, so that the operator sees the update and those behind it go on. */
function unreadable(id: string, error: unknown): Reading["message"] {
  const problem = `Kerux could not read this Telegram update: ${messageOf(error)}. The log has the stack.`;
  return {
    conversation: `telegram:${id}`,
    text: "",
    request: { targets: [{ channel: "telegram", address: {}, problem }] },
  };
}
