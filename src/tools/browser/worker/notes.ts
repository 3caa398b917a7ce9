import { oneLine, plural } from "../../../base/text.ts";
import type { Report } from "./proxy.ts";

const MOST = 10;

/** What the model is told with its next result. */
export class Notes {
  readonly #notes = new Set<string>();
  /** Why the latest requests failed, by host. */
  readonly #problems = new Map<string, string>();
  #dropped = 0;

  readonly add = (text: string): void => {
    const note = oneLine(text, 500);
    if (this.#notes.size < MOST) this.#notes.add(note);
    else if (!this.#notes.has(note)) this.#dropped++;
  };

  readonly report: Report = ({ hostname }, problem, refused) => {
    if (this.#problems.size > 100) this.#problems.clear();
    this.#problems.set(hostname, problem);
    if (refused) this.add(blocked(problem));
  };

  /** Why a page did not load. That becomes the error, so it is no longer a note. */
  claimProblem({ url, error }: { url: string; error: string }): string | undefined {
    const own = URL.canParse(url) ? this.#problems.get(new URL(url).hostname) : undefined;
    // An intercepted redirect is reported under the URL that it came from.
    const problem = own ?? (error.includes("BLOCKED_BY_CLIENT") ? [...this.#problems.values()].at(-1) : undefined);
    if (problem) this.#notes.delete(blocked(problem));
    return problem;
  }

  take(): string[] {
    const notes = [...this.#notes, ...(this.#dropped > 0 ? [`${plural(this.#dropped, "more note")} left out.`] : [])];
    this.#notes.clear();
    this.#problems.clear();
    this.#dropped = 0;
    return notes;
  }
}

const blocked = (problem: string): string => `A request of the page was blocked. ${problem}`;
