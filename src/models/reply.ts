import { randomUUID } from "node:crypto";
import { parseJsonObject } from "../base/json.ts";
import type { AssistantMessage, ToolCall } from "../base/messages.ts";

const TAG = "(think|thinking|thought|reasoning|REASONING_SCRATCHPAD)";
const CODE = "```[^]*?```|`[^`\\n]*`";
/** Code comes first, so that a reply which quotes such a tag keeps it. So does one that says "<think> and </think>". */
const CODE_OR_THOUGHT = new RegExp(`${CODE}|<${TAG}>(?! [^\\n]{0,20} </)([^]*?)</\\1>\\s*`, "gi");
const CODE_OR_THINK_TAG = new RegExp(`${CODE}|<think>|(?<! )(</think>\\s*)`, "g");
const NEVER_CLOSED = new RegExp(`^\\s*<${TAG}>([^]*)$`, "i");

/** Moves inline reasoning out of the text. */
export function separateReasoning(text: string, reasoning: string): Pick<AssistantMessage, "text" | "reasoning"> {
  const thoughts = [reasoning];
  const keep = (thought: string): string => {
    thoughts.push(thought);
    return "";
  };
  let answer = text;
  if (text.includes("<")) {
    // Some chat templates open the tag in the prompt, so only its end is in the reply.
    const firstTag = Array.from(text.matchAll(CODE_OR_THINK_TAG)).find(([match]) => match.startsWith("<"));
    if (firstTag?.[1]) answer = keep(text.slice(0, firstTag.index)) + text.slice(firstTag.index + firstTag[0].length);
    answer = answer
      .replace(CODE_OR_THOUGHT, (match, tag: string | undefined, thought: string) => (tag ? keep(thought) : match))
      .replace(NEVER_CLOSED, (_, _tag, thought: string) => keep(thought));
  }
  const all = thoughts.filter(Boolean).join("\n");
  return all ? { text: answer, reasoning: all } : { text: answer };
}

/** A call in a form that every provider accepts back, whatever the model wrote. */
export function toToolCall(id: string | undefined, name: string | undefined, written: string | undefined): ToolCall {
  const text = written?.trim() || "{}";
  const call = {
    id: id || `call_${randomUUID().slice(0, 8)}`,
    name: name?.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed_tool",
  };
  return parseJsonObject(text) ? { ...call, arguments: text } : { ...call, arguments: "{}", malformed: text };
}
