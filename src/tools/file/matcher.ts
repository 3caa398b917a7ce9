import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { childAbort } from "../../base/abort.ts";
import { hasCode, messageOf, UserError } from "../../base/errors.ts";
import { SECOND } from "../../base/time.ts";

const PATIENCE = 5 * SECOND;

export interface Row {
  line: number;
  content: string;
  /** Set on a line that is only near a match. */
  context?: true;
}

export interface Job {
  pattern: RegExp;
  texts: string[];
  /** Rows are wanted for the matches from `skip` on, and for `keep` of them. */
  skip?: number;
  keep?: number;
  context?: number;
}

/** For one text: how many lines match, and the rows for each wanted match. */
export interface Matches {
  count: number;
  groups: Row[][];
}

/** Runs in the worker, from its source text, so it can use nothing outside itself. */
function match({ pattern, texts, skip = 0, keep = 0, context = 0 }: Job): Matches[] {
  const width = 500;
  let seen = 0;
  return texts.map((text) => {
    const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
    const groups: Row[][] = [];
    let count = 0;
    for (const [at, line] of text ? lines.entries() : []) {
      if (!pattern.test(line)) continue;
      count++;
      if (seen++ < skip || seen > skip + keep) continue;
      const first = Math.max(0, at - context);
      groups.push(
        lines.slice(first, at + context + 1).map((whole, n): Row => {
          const index = whole.search(pattern);
          const from = whole.length > width ? Math.max(0, index - width / 5) : 0;
          const part = whole.slice(from, from + width).replace(/^[\uDC00-\uDFFF]|[\uD800-\uDBFF]$/g, "");
          const content = `${from > 0 ? "[truncated] ..." : ""}${part}${whole.length > from + width ? "... [truncated]" : ""}`;
          return { line: first + n + 1, content, ...(index < 0 && { context: true }) };
        }),
      );
    }
    return { count, groups };
  });
}

/** Tests patterns on a thread of its own, because one can backtrack for years. */
export class Matcher {
  readonly #worker = new Worker(
    `const { parentPort } = require("node:worker_threads"), match = ${match};
    parentPort.on("message", (job) => parentPort.postMessage(match(job)));
    parentPort.postMessage("ready");`,
    { eval: true, execArgv: [] },
  );
  readonly #ready = once(this.#worker, "message");

  constructor(private readonly signal: AbortSignal) {}

  /** @throws UserError when the pattern is too slow. */
  async run(job: Job): Promise<Matches[]> {
    await this.#ready;
    const late = childAbort(this.signal);
    const timer = setTimeout(() => late.abort(), PATIENCE);
    try {
      this.#worker.postMessage(job);
      const [matches] = await once(this.#worker, "message", { signal: late.signal });
      return matches;
    } catch (cause) {
      this.signal.throwIfAborted();
      const why = hasCode(cause, "ABORT_ERR") ? "took over 5 s on one batch of files" : `failed (${messageOf(cause)})`;
      throw new UserError(`The pattern ${why}. Simplify it: nested repeats such as (a+)+ are the usual cause.`, {
        cause,
      });
    } finally {
      clearTimeout(timer);
      late.release();
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#ready]);
    await this.#worker.terminate();
  }
}
