import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../../../base/errors.ts";
import { oneLine } from "../../../base/text.ts";
import { formatDuration } from "../../../base/time.ts";

/** Playwright's message without its function's name and its long log, but with what an action was waiting for. */
export function explain(error: unknown): string {
  const [first = "", ...log] = stripVTControlCharacters(messageOf(error)).split("\n");
  const obstacle = log.findLast((line) => /intercepts pointer|element is (not|outside)|did not find/.test(line));
  const seen = obstacle ? ` Last seen: ${obstacle.replace(/^\s*- /, "")}` : "";
  const why = wasSent(error) ? " The action itself was done, and the page that it opens has not come." : seen;
  const what = first
    .replace(/^\w+\.\w+: (Error: )?/, "")
    .replace(/^Timeout (\d+)ms exceeded/, (_, ms) => `Time was up after ${formatDuration(Number(ms))}`);
  return oneLine(what + why);
}

/** A click or a key landed, and only the wait for its page ran out. */
export function wasSent(error: unknown): boolean {
  return messageOf(error).includes("waiting for scheduled navigations");
}

/** For work on a page that may close or move on at any moment, after which there is nothing left to do. */
export function pageHasMovedOn(): undefined {
  return undefined;
}
