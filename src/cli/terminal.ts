import { createInterface } from "node:readline";
import { styleText } from "node:util";
import { UserError } from "../base/errors.ts";
import { remark } from "./output.ts";

export type Paint = (colour: "red" | "yellow" | "green" | "dim" | "bold", text: string) => string;

export function painter(stream: NodeJS.WriteStream): Paint {
  return stream.isTTY && !process.env.NO_COLOR ? (colour, text) => styleText(colour, text) : (_, text) => text;
}

/** One line on a terminal, which the next replaces. An empty label clears it. */
export function showProgress(label: string): void {
  if (process.stderr.isTTY)
    process.stderr.write(`\r\u001b[K${label && `Working on: ${label}…`.slice(0, process.stderr.columns - 1)}`);
}

/** Yes-or-no questions on standard input, whether it is a terminal or a pipe. Its end means no. */
export class Questions {
  #input: ReturnType<typeof createInterface> | undefined;
  #answers: AsyncIterator<string> | undefined;

  async ask(question: string): Promise<boolean> {
    this.#input ??= createInterface({ input: process.stdin });
    this.#answers ??= this.#input[Symbol.asyncIterator]();
    process.stderr.write(`${question} [y/N] `);
    const { value = "" } = await this.#answers.next();
    if (!process.stdin.isTTY) remark("");
    return /^y(es)?$/i.test(value.trim());
  }

  close(): void {
    this.#input?.close();
  }
}

/** Asks one question. @throws UserError with `refusal`, unless the answer is yes. */
export async function requireYes(question: string, refusal: string): Promise<void> {
  const questions = new Questions();
  if (!(await questions.ask(question).finally(() => questions.close()))) throw new UserError(refusal);
}
