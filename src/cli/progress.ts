import { SECOND } from "../base/time.ts";
import { remark } from "./output.ts";
import { showProgress } from "./terminal.ts";

/** Says how long work is going: in place on a terminal, and now and then anywhere else. Quick work says nothing. */
export class Progress {
  readonly #interval = process.stderr.isTTY ? 0.2 * SECOND : 5 * SECOND;
  #nextAt = performance.now() + Math.min(this.#interval, SECOND);

  show(label: () => string): void {
    if (performance.now() < this.#nextAt) return;
    this.#nextAt = performance.now() + this.#interval;
    if (process.stderr.isTTY) showProgress(label());
    else remark(`Working on: ${label()}…`);
  }

  readonly indexing = (share: number): void => this.show(() => `the search index, ${Math.floor(share * 100)}%`);

  clear(): void {
    showProgress("");
  }
}
