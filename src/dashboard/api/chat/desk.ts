import { UserError } from "../../../base/errors.ts";
import { acceptChat } from "../../../channels/chat/accept.ts";
import type { Pressed } from "../../../channels/chat/answers.ts";
import { seeThrough, startRun } from "../../../cron/by-hand.ts";
import { Guest } from "../../../gateway/guest.ts";
import type { Setup } from "../../../gateway/setup.ts";
import { newTurnId } from "../../../ledger/ids.ts";
import { cancelTurn } from "../../../ledger/inbox.ts";
import { adoptTurns, CHAT_SOURCE, reapRunners } from "../../../ledger/runners.ts";
import { readSteps } from "../../../ledger/steps.ts";
import { type Ending, readEnding, watchTurn } from "../../../ledger/watch.ts";
import { beginSession, blankSession, type Db, newSessionId, resumeSession } from "../../../sessions/records.ts";
import { runningIn } from "../../../tools/terminal/processes.ts";
import type { Note } from "../sessions.types.ts";
import type { Live, Lives } from "./live.ts";
import { requireSession } from "./transcript.ts";

/** It has the terminal chat's tools and settings. */
const PLATFORM = CHAT_SOURCE;
const INSTRUCTIONS = "This chat is not in a terminal but in Kerux's dashboard, which renders Markdown.";

export interface Message {
  /** Without it, the message begins one. */
  session?: string | undefined;
  text: string;
  pressed?: Pressed | undefined;
}

type Tell = (what: "stored" | "progress") => void;

/** Runs one profile's turns in the dashboard, as a terminal chat does. They go on whether or not a page watches. */
export class Desk {
  usedAt = Date.now();
  readonly #work = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();

  private constructor(
    readonly guest: Guest,
    private readonly lives: Lives,
    private readonly tell: Tell,
  ) {
    const { ledger } = guest;
    ledger.on("changed", () => tell("stored")).on("recorded", () => tell("stored"));
    ledger.on("progress", (turnId, progress) => {
      // The id of a child begins with its parent's.
      const live = lives.busy().find(({ open }) => [...open.keys()].some((id) => turnId.startsWith(id)));
      live?.progress(turnId, progress);
      tell(progress.type === "text" ? "progress" : "stored");
    });
    // A background process may begin a turn that nobody typed, and a turn may start before `say` has its id.
    ledger.on("started", ({ turn, request }) => {
      if (!turn.parent_id && request.audience) this.#follow(request.audience.conversation, turn.id, undefined);
    });
  }

  static async open(setup: Setup, lives: Lives, tell: Tell): Promise<Desk> {
    const guest = await Guest.open(setup, (message) => {
      for (const live of lives.busy()) live.warn(message);
    });
    return new Desk(guest, lives, tell);
  }

  get isBusy(): boolean {
    return this.#work.size > 0 || runningIn(this.guest.setup.home.dir).length > 0;
  }

  async say({ session: known, text, pressed }: Message): Promise<{ session: string; turnId: string }> {
    const { guest } = this;
    const { ledger, name: profile } = guest;
    // A terminal that died in this conversation would hold it for ever.
    await reapRunners(ledger, guest.setup.home.dir);
    const session = known ?? newSessionId();
    const own = `dashboard:${session}`;
    const earlier = known === undefined ? undefined : await requireSession(ledger.store.read, profile, known);
    const conversation = earlier ? await ledger.store.write((tx) => resumeSession(tx, earlier.key, own)) : own;
    const begin = (tx: Db): Promise<void> =>
      beginSession(tx, blankSession({ profile, id: session, source: PLATFORM, conversation }));

    const request = { session: {}, watched: true, overrides: { instructions: INSTRUCTIONS } };
    const { kind, turnId } = await acceptChat(
      guest,
      { platform: PLATFORM, id: newTurnId(), conversation, text, pressed, payload: Buffer.from(text), request },
      earlier ? undefined : begin,
    );
    if (kind === "full") throw new UserError("The backlog is full (gateway.max_backlog). The inbox shows what waits.");
    const live = this.#follow(conversation, turnId, pressed ? undefined : text);
    if (live.open.size === 1) live.warnings = [];
    // An answer has woken the turn that asked.
    ledger.wakeWorkers();
    return { session, turnId };
  }

  /** Stops what runs, and what is queued behind it. Returns how many turns that were. */
  async stop(live: Live, why: string): Promise<number> {
    const { ledger } = this.guest;
    const open = [...live.open.keys()].reverse();
    const stopped = await Promise.all(open.map((id) => cancelTurn(ledger.store, id, why)));
    ledger.wakeWorkers();
    return stopped.filter(Boolean).length;
  }

  /** For a profile that has no gateway. Runs a chat's turns that have been retried. */
  async adopt(conversation: string): Promise<void> {
    const { ledger } = this.guest;
    await ledger.store.write((tx) => adoptTurns(tx, ledger, conversation));
    ledger.wakeWorkers();
  }

  /** For a profile that has no gateway. Returns the turn's id. */
  async runJob(reference: string): Promise<string> {
    const { id } = await startRun(this.guest.ledger, this.guest.settings, reference);
    this.#inBackground("follow a job's run", seeThrough(this.guest, id, this.#closing.signal));
    return id;
  }

  async close(): Promise<void> {
    const why = "The dashboard was stopped during this turn.";
    await Promise.allSettled(this.lives.busy().map((live) => this.stop(live, why)));
    this.#closing.abort();
    await Promise.allSettled(this.#work);
    await this.guest.close();
  }

  #follow(conversation: string, turnId: string, asked: string | undefined): Live {
    const live = this.lives.use(conversation);
    const isFollowed = live.open.has(turnId);
    live.open.set(turnId, asked ?? live.open.get(turnId));
    if (!isFollowed) this.#inBackground("follow a turn", this.#seeOut(live, turnId));
    return live;
  }

  async #seeOut(live: Live, turnId: string): Promise<void> {
    const { ledger } = this.guest;
    let note: Note | undefined;
    try {
      const ending = await watchTurn(ledger, turnId, (db) => readEnding(db, turnId), this.#closing.signal);
      note = ending && (await noteOn(ledger.store.read, ending, live.open.get(turnId)));
    } finally {
      live.end(turnId, note);
      this.tell("stored");
    }
  }

  #inBackground(what: string, work: Promise<unknown>): void {
    this.#work.add(work);
    const forget = (): void => {
      this.#work.delete(work);
      this.usedAt = Date.now();
    };
    this.guest.log.inBackground(what, work.finally(forget));
  }
}

async function noteOn(db: Db, ending: Ending, typed: string | undefined): Promise<Note | undefined> {
  const steps = await readSteps(db, ending.turnId);
  const asked = steps.some(({ type }) => type === "prompt") ? undefined : typed;
  const note = { turnId: ending.turnId, at: steps.at(-1)?.at ?? Date.now(), asked };
  if (ending.state !== "answered")
    return { ...note, kind: ending.state === "cancelled" ? "cancelled" : "failed", text: ending.cause };
  // Kerux may add to the model's last words, such as that a memory was not saved.
  const spoken = steps.findLast((step) => step.type === "model_reply")?.message.text.trim();
  const text = (spoken ? (ending.reply.split(spoken).at(-1) ?? "") : ending.reply).trim();
  return text || asked ? { ...note, kind: "reply", text } : undefined;
}
