import type { Download } from "../../../base/download.ts";
import type { Hit, Page } from "../types.ts";

export interface ResultsPage {
  hits: Hit[];
  says: "blocked" | "nothing found" | undefined;
}

/** What the child process can parse. */
export interface Jobs {
  page: { input: Download; output: Page };
  duckduckgo: { input: string; output: ResultsPage };
}

export type Job = { [Kind in keyof Jobs]: { kind: Kind; input: Jobs[Kind]["input"] } }[keyof Jobs];

/** A `draft` stands in for the result if the child does not get that far. Its note says what it lacks. */
export type Report<T> = { result: T } | { draft: T & { note: string } } | { error: string };

/** Takes what there is so far, for when the process is ended at a limit. */
export type Keep = (draft: Page & { note: string }) => Promise<unknown>;

export const MOST_MEMORY = 600_000_000;

/** What the child's watchdog writes as it ends it. */
export const OVER = { time: "over the time limit", memory: "over the memory limit" } as const;
