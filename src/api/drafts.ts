import type { Progress } from "../base/steps.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Claim } from "../ledger/types.ts";
import { PLATFORM } from "./settings.ts";

/** The start of a reply that a model is still writing. */
export interface Draft {
  text: string;
  /** When its first piece came. */
  since: number;
}

/**
 * The drafts of the API's running turns, so that a stream which joins late still starts at the first word.
 * Losing one loses nothing: the reply then comes whole, once it is stored.
 */
export class Drafts {
  readonly #drafts = new Map<string, Draft | undefined>();

  constructor(private readonly ledger: Ledger) {
    ledger.on("started", this.#begin).on("progress", this.#add).on("changed", this.#end);
  }

  of(turnId: string): Draft | undefined {
    return this.#drafts.get(turnId);
  }

  close(): void {
    this.ledger.off("started", this.#begin).off("progress", this.#add).off("changed", this.#end);
  }

  readonly #begin = ({ turn }: Claim): void => {
    if (turn.source === PLATFORM && !turn.parent_id) this.#drafts.set(turn.id, undefined);
  };

  readonly #add = (turnId: string, progress: Progress, at = Date.now()): void => {
    if (!this.#drafts.has(turnId)) return;
    const { text, since } = this.of(turnId) ?? { text: "", since: at };
    if (progress.type === "text") this.#drafts.set(turnId, { text: text + progress.text, since });
    else if (progress.type === "reply" || progress.type === "model_failed") this.#drafts.set(turnId, undefined);
  };

  readonly #end = (turnId?: string): void => {
    if (turnId) this.#drafts.delete(turnId);
  };
}
