import { parseCommand } from "../../base/commands.ts";
import { UserError } from "../../base/errors.ts";
import { SECOND, sleep } from "../../base/time.ts";
import { acceptChat } from "../../channels/chat/accept.ts";
import { questionsFor } from "../../channels/chat/answers.ts";
import type { Guest } from "../../gateway/guest.ts";
import { newTurnId } from "../../ledger/ids.ts";
import { cancelTurn } from "../../ledger/inbox.ts";
import { openTurns } from "../../ledger/order.ts";
import { closeQuestion, type Question } from "../../ledger/questions.ts";
import { CHAT_SOURCE, reapRunners } from "../../ledger/runners.ts";
import type { Turn, TurnRequest } from "../../ledger/types.ts";
import { type Ending, readEnding, watchTurn } from "../../ledger/watch.ts";
import { currentSession } from "../../sessions/records.ts";
import type { Screen } from "./screen.ts";

const APPROVALS: readonly (readonly [typed: RegExp, command: string])[] = [
  [/^(o|once|y|yes)$/i, "/approve"],
  [/^(s|session)$/i, "/approve session"],
  [/^(a|always)$/i, "/approve always"],
  [/^(d|deny|n|no)$/i, "/deny"],
];

/** The conversation of a terminal that has resumed nobody else's. */
export function ownConversation({ ledger }: Guest): string {
  return `cli:${ledger.runner}`;
}

/** One terminal's conversation: stores what is typed, and shows what becomes of it. */
export class Talk {
  /** Of every turn so far, in the order in which they ended. */
  readonly endings: Ending[] = [];
  /** What the user is being asked. */
  question: Question | undefined;
  /** It has been ended, and takes no more messages. */
  isOver = false;
  /** Called whenever it is the user's turn again. */
  onSettled = (): void => undefined;
  readonly #open = new Map<string, Promise<void>>();
  #request: Partial<TurnRequest>;

  /** @param request is added to each message. Its skills and images go with the first that reaches the model. */
  constructor(
    private readonly guest: Guest,
    private conversation: string,
    request: Partial<TurnRequest>,
    private readonly screen: Screen,
  ) {
    this.#request = request;
    const { ledger, log } = guest;
    ledger.on("progress", (turnId, progress) =>
      screen.progress(turnId, progress, { isChild: !this.#open.has(turnId) }),
    );
    const since = Date.now();
    // A background process may begin a turn that nobody typed, and an earlier chat's may have been retried.
    ledger.on("started", ({ turn }) => turn.parent_id ?? this.#follow(turn.id, turn.received_at < since));
    ledger.on("changed", () => log.inBackground("look for a question", this.#lookForQuestion()));
  }

  get isBusy(): boolean {
    return this.#open.size > 0;
  }

  async say(typed: string): Promise<void> {
    const isForApproval = this.question?.kind === "approval" && !parseCommand(typed);
    const text = isForApproval ? APPROVALS.find(([pattern]) => pattern.test(typed.trim()))?.[1] : typed;
    if (!text) {
      this.screen.note("Answer once, session, always or deny.");
      return this.onSettled();
    }
    const command = parseCommand(text);
    if (command?.name === "model" && command.args)
      this.#request.overrides = { ...this.#request.overrides, model: undefined, provider: undefined };
    if (command?.name === "new" && !this.isBusy) await this.#leaveResumed();
    const acceptance = await acceptChat(this.guest, {
      ...{ platform: CHAT_SOURCE, id: newTurnId(), conversation: this.conversation, text, payload: Buffer.from(text) },
      request: { session: {}, watched: true, ...this.#request },
    });
    if (acceptance.kind === "full")
      throw new UserError("The backlog is full (gateway.max_backlog). See `kerux status`.");
    if (!command) this.#request = { ...this.#request, skills: [], images: undefined };
    this.#follow(acceptance.turnId);
    this.guest.log.inBackground("look at the queue", this.#waitForOthers(acceptance.turnId));
    await this.#lookForQuestion();
  }

  /** Resolves when nothing runs, or when a question waits for the user. */
  settled(): Promise<void> {
    return new Promise((resolve) => {
      this.onSettled = resolve;
      if (!this.isBusy || this.question) resolve();
    });
  }

  /** There will be no more answers, so every question is left unanswered. */
  async finishAlone(): Promise<void> {
    for (await this.settled(); this.question; await this.settled()) {
      const { question } = this;
      await this.guest.ledger.store.write((tx) => closeQuestion(tx, question, undefined));
      this.guest.ledger.wakeWorkers();
      await this.#lookForQuestion();
    }
  }

  /** Stops what runs, and what is queued behind it. */
  async interrupt(): Promise<void> {
    const { ledger } = this.guest;
    const open = [...this.#open].reverse();
    await Promise.all(open.map(([id]) => cancelTurn(ledger.store, id, "Interrupted.")));
    ledger.wakeWorkers();
    await Promise.all(open.map(([, following]) => following));
  }

  end(): Promise<void> {
    this.isOver = true;
    return this.interrupt();
  }

  async sessionId(): Promise<string | undefined> {
    return (await currentSession(this.guest.ledger.store.read, this.guest.name, this.conversation))?.id;
  }

  /** A resumed session may still be another chat's, which must neither lose it nor share the next one. */
  async #leaveResumed(): Promise<void> {
    const conversation = ownConversation(this.guest);
    if (conversation === this.conversation) return;
    const id = await this.sessionId();
    if (id) this.screen.note(`To go back later: kerux chat -r ${id}`);
    const { audience } = this.#request;
    this.conversation = conversation;
    this.#request = { ...this.#request, audience: audience && { ...audience, conversation } };
  }

  /** Says so if another process has work ahead in the conversation. With no gateway, nobody else would see it die. */
  async #waitForOthers(turnId: string): Promise<void> {
    const { ledger, setup } = this.guest;
    const findOther = async (): Promise<Turn | undefined> => {
      const turns = await openTurns(ledger.store.read, ledger.profile, this.conversation).execute();
      const place = turns.findIndex(({ id }) => id === turnId);
      return turns.find(({ runner }, at) => at < place && runner !== ledger.runner);
    };
    for (let isTold = false; this.#open.has(turnId) && (await findOther()); isTold = true) {
      await reapRunners(ledger, setup.home.dir);
      const other = !isTold && (await findOther());
      if (other) {
        const owner = other.runner ? "another terminal" : "the gateway";
        this.screen.note(
          `Waiting for ${owner} to answer an earlier message. \`kerux inbox show ${other.id}\` shows it.`,
        );
      }
      await sleep(SECOND);
    }
  }

  #follow(turnId: string, isEarlier = false): void {
    if (this.#open.has(turnId) || this.endings.some((ending) => ending.turnId === turnId)) return;
    const follow = async (): Promise<void> => {
      try {
        const ending = await watchTurn(this.guest.ledger, turnId, (db) => readEnding(db, turnId));
        if (!ending) return;
        this.endings.push(ending);
        if (isEarlier) this.screen.earlierEnding(ending);
        else this.screen.ending(ending);
        await this.#lookForQuestion();
      } finally {
        this.#open.delete(turnId);
        if (!this.isBusy || this.question) this.onSettled();
      }
    };
    this.#open.set(
      turnId,
      follow().catch((error: unknown) => this.guest.log.error("Could not follow the turn", error)),
    );
  }

  async #lookForQuestion(): Promise<void> {
    const [question] = await questionsFor(this.guest.ledger.store.read, this.guest.ledger, this.conversation);
    const earlier = this.question;
    this.question = question;
    if (earlier?.id === question?.id) return;
    if (earlier && earlier.expires_at <= Date.now()) this.screen.note("No answer came in time.");
    if (!question) return;
    this.screen.question(question);
    this.onSettled();
  }
}
