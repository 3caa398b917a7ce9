import type { Progress } from "../../base/steps.ts";
import { printable } from "../../base/text.ts";
import { formatDuration, SECOND } from "../../base/time.ts";
import { gistOf } from "../../base/tool-gist.ts";
import type { Question } from "../../ledger/questions.ts";
import type { Ending } from "../../ledger/watch.ts";
import { painter } from "../terminal.ts";

/**
 * - `live`: replies as they are written.
 * - `final`: only answers reach standard output.
 * - `quiet`: the same, with no tool activity on standard error.
 */
export type Verbosity = "live" | "final" | "quiet";

/** What is shown of a turn's answer so far: of whole replies, and of the one being written. */
interface Shown {
  earlier: string;
  current: string;
}

/** Replies go to standard output, and everything about them to standard error. */
export class Screen {
  readonly #paint = painter(process.stderr);
  /** By turn, because a command may be answered in the middle of a reply. */
  readonly #shown = new Map<string, Shown>();
  /** A call that makes its turn wait starts again after each wait. */
  readonly #startedCalls = new Set<string>();
  #isMidLine = false;

  constructor(private readonly verbosity: Verbosity) {}

  /** Runs before anything is written, so that a prompt can get out of the way. */
  makeRoom = (): void => undefined;

  get isMidLine(): boolean {
    return this.#isMidLine;
  }

  progress(turnId: string, progress: Progress, { isChild }: { isChild: boolean }): void {
    if (this.verbosity === "quiet") return;
    const shown = this.#shown.get(turnId) ?? { earlier: "", current: "" };
    if (!isChild) this.#shown.set(turnId, shown);
    const indent = isChild ? "    " : "  ";
    if (progress.type === "tool_started") {
      const call = `${turnId} ${progress.callId}`;
      shown.earlier = "";
      if (!this.#startedCalls.has(call))
        this.note(`${indent}> ${progress.name} ${gistOf(progress.arguments)}`.trimEnd());
      this.#startedCalls.add(call);
    } else if (progress.type === "tool_finished") {
      this.#startedCalls.delete(`${turnId} ${progress.callId}`);
      if (progress.failed || progress.ms >= SECOND)
        this.note(
          `${indent}  ${progress.name} ${progress.failed ? "failed" : "ended"} after ${formatDuration(progress.ms)}`,
        );
    } else if (progress.type === "compressed") {
      this.note(`${indent}The earlier history is now a summary.`);
    } else if (progress.type === "model_failed") {
      shown.current = "";
      this.note(`${indent}${progress.error}`, "yellow");
    } else if (!isChild && this.verbosity === "live") {
      this.#write(progress.type === "text" ? progress.text : rest(progress.text, shown.current));
      if (progress.type === "text") shown.current += progress.text;
      else [shown.earlier, shown.current] = [shown.earlier + progress.text, ""];
    }
  }

  ending(ending: Ending): void {
    const shown = this.#shown.get(ending.turnId);
    this.#shown.delete(ending.turnId);
    if (!shown && ending.state === "answered" && !ending.reply) return;
    if (!shown) this.#endLine();
    if (ending.state === "answered") this.#write(rest(ending.reply, shown?.earlier ?? ""));
    else
      this.note(
        ending.state === "cancelled" ? ending.cause : `The turn failed: ${ending.cause}`,
        ending.state === "cancelled" ? "dim" : "red",
      );
    this.#endLine();
  }

  /** Of a message from before this chat. A script takes standard output for the answer to its own. */
  earlierEnding(ending: Ending): void {
    if (this.verbosity === "live" || ending.state !== "answered") this.ending(ending);
    else this.note(`The answer to an earlier message: ${ending.reply}`);
  }

  question({ kind, text, action = "", choices, expires_at }: Question): void {
    const limit = formatDuration(expires_at - Date.now());
    const lines =
      kind === "approval"
        ? [
            `This needs your approval: ${text}`,
            action.replace(/^/gm, "    "),
            `Answer once, session, always or deny. After ${limit} it is denied.`,
          ]
        : [text, ...choices.map((choice, at) => `  ${at + 1}. ${choice}`)];
    this.note(lines.join("\n"), "yellow");
  }

  note(text: string, colour: "dim" | "yellow" | "red" = "dim"): void {
    this.makeRoom();
    this.#endLine();
    process.stderr.write(`${this.#paint(colour, printable(text))}\n`);
  }

  #write(text: string): void {
    if (!text) return;
    this.makeRoom();
    process.stdout.write(printable(text));
    this.#isMidLine = !text.endsWith("\n");
  }

  #endLine(): void {
    if (this.#isMidLine) process.stdout.write("\n");
    this.#isMidLine = false;
  }
}

function rest(whole: string, shown: string): string {
  return whole.startsWith(shown) ? whole.slice(shown.length) : `\n${whole}`;
}
