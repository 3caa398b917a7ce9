import type { Progress } from "../../../base/steps.ts";
import { gistOf } from "../../../base/tool-gist.ts";
import type { Note } from "../sessions.types.ts";

const MOST_NOTES = 20;
const MOST_CONVERSATIONS = 100;

/** What a conversation's turns are doing, beyond what is stored. A page that opens late starts from here. */
export class Live {
  /** The reply that is being written. */
  draft = "";
  notes: Note[] = [];
  /** Of the last message. */
  warnings: string[] = [];
  /** What the user wrote, by open turn. */
  readonly open = new Map<string, string | undefined>();
  readonly #activity = new Map<string, string>();

  get activity(): string[] {
    return [...this.#activity.values()];
  }

  progress(turnId: string, progress: Progress): void {
    const isChild = !this.open.has(turnId);
    if (progress.type === "tool_started")
      this.#activity.set(`${turnId} ${progress.callId}`, `${progress.name} ${gistOf(progress.arguments)}`.trimEnd());
    else if (progress.type === "tool_finished") this.#activity.delete(`${turnId} ${progress.callId}`);
    else if (progress.type === "model_failed") this.warn(progress.error);
    if (isChild) return;
    if (progress.type === "text") this.draft += progress.text;
    else if (progress.type === "reply" || progress.type === "model_failed") this.draft = "";
  }

  warn(message: string): void {
    this.warnings = [...this.warnings.filter((each) => each !== message), message].slice(-3);
  }

  end(turnId: string, note: Note | undefined): void {
    this.open.delete(turnId);
    if (note) this.notes = [...this.notes, note].slice(-MOST_NOTES);
    for (const call of this.#activity.keys()) if (call.startsWith(turnId)) this.#activity.delete(call);
    // A command may end in the middle of a reply.
    if (this.open.size === 0 || (note && note.kind !== "reply")) this.draft = "";
    if (note?.kind === "failed") this.warnings = [];
  }
}

/** One profile's, by conversation. Those that were used longest ago are forgotten. */
export class Lives {
  readonly #all = new Map<string, Live>();

  get(conversation: string | null): Live | undefined {
    return conversation === null ? undefined : this.#all.get(conversation);
  }

  busy(): Live[] {
    return [...this.#all.values()].filter(({ open }) => open.size > 0);
  }

  use(conversation: string): Live {
    const live = this.#all.get(conversation) ?? new Live();
    this.#all.delete(conversation);
    const [oldest] = [...this.#all].find(([, { open }]) => open.size === 0) ?? [];
    if (oldest && this.#all.size >= MOST_CONVERSATIONS) this.#all.delete(oldest);
    this.#all.set(conversation, live);
    return live;
  }
}
