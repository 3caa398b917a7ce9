import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../../../base/errors.ts";
import { oneLine } from "../../../base/text.ts";

/** Playwright's message without its function's name and its long log, but with what an action was waiting for. */
export function explain(error: unknown): string {
  const [first = "", ...log] = stripVTControlCharacters(messageOf(error)).split("\n");
  const obstacle = log.findLast((line) => /intercepts pointer|element is (not|outside)|did not find/.test(line));
  const seen = obstacle ? ` Last seen: ${obstacle.replace(/^\s*- /, "")}` : "";
  const isSent = log.some((line) => line.includes("waiting for scheduled navigations"));
  const why = isSent ? " The action itself was done, and the page that it opens has not come." : seen;
  return oneLine(first.replace(/^\w+\.\w+: (Error: )?/, "") + why);
}

/** For work on a page that may close or move on at any moment, after which there is nothing left to do. */
export function pageHasMovedOn(): undefined {
  return undefined;
}
