import { parseJsonObject } from "./json.ts";
import { oneLine } from "./text.ts";

const MAIN_ARGUMENTS = ["command", "path", "pattern", "query", "name", "goal", "question", "target", "action", "code"];

/** What a call is about, in one short line. */
export function gistOf(json: string): string {
  const args = parseJsonObject(json) ?? {};
  const main = MAIN_ARGUMENTS.map((name) => args[name]).find((value) => typeof value === "string");
  return oneLine(main ?? "", 100);
}
