import { EventEmitter } from "node:events";
import { parseJsonObject } from "../../base/json.ts";
import type { Session } from "./session.ts";

/** A notification holds 8,000 bytes, and JSON may spell one character with six. */
const PIECE = 1200;

/** Carries messages of any length to the other processes, in NOTIFY's pieces. */
export class Messages extends EventEmitter<Record<string, [data: unknown]>> {
  readonly #outgoing: string[] = [];
  /** By sender, the start of a message whose end has not come. */
  readonly #incoming = new Map<unknown, string>();
  #sent = 0;

  constructor(
    private readonly session: Session,
    private readonly node: string,
  ) {
    super();
    this.setMaxListeners(0);
    session.on("notified", (payload) => this.#receive(payload));
    // The pieces of a message share a transaction, so only a connection that breaks can part them.
    session.on("lost", () => this.#incoming.clear());
  }

  send(topic: string, data: unknown): void {
    if (this.#outgoing.length === 0) this.session.notify(() => this.#outgoing.splice(0));
    const text = JSON.stringify({ data });
    for (let at = 0; at < text.length; at += PIECE) {
      const end = at + PIECE >= text.length && { topic };
      // Numbered, because the server drops the repeats of a payload within one transaction.
      this.#outgoing.push(
        JSON.stringify({ from: this.node, n: this.#sent++, text: text.slice(at, at + PIECE), ...end }),
      );
    }
  }

  #receive(payload: string): void {
    const { from, text, topic } = parseJsonObject(payload) ?? {};
    if (from === this.node || typeof text !== "string") return;
    const whole = (this.#incoming.get(from) ?? "") + text;
    if (typeof topic !== "string") return void this.#incoming.set(from, whole);
    this.#incoming.delete(from);
    this.emit(topic, parseJsonObject(whole)?.data);
  }
}
