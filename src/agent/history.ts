import type { Message, ToolCall } from "../base/messages.ts";
import type { AgentStep } from "../base/steps.ts";

/** The conversation as the model sees it. */
export function toMessages(steps: readonly AgentStep[]): Message[] {
  return steps.flatMap((step): Message[] => {
    if (step.type === "prompt") return [{ role: "user", text: step.preface + step.payload }];
    if (step.type === "model_reply") return [step.message];
    if (step.type === "nudge") return [{ role: "user", text: step.text }];
    if (step.type === "tool_result")
      return [{ role: "tool", callId: step.callId, text: step.text, failed: step.failed }];
    return [];
  });
}

export type NextMove =
  | { kind: "ask_model" }
  /** `started` means that an earlier run began the call and recorded no result. */
  | { kind: "run_tool"; call: ToolCall; started: boolean }
  | { kind: "answer"; text: string; cutShort: boolean; continuations: number };

/** What the turn does next. It follows from the steps alone, which is why a restart can resume anywhere. */
export function nextMove(steps: readonly AgentStep[]): NextMove {
  const at = steps.findLastIndex((step) => step.type === "model_reply");
  const reply = steps[at];
  const since = steps.slice(at + 1);
  if (reply?.type !== "model_reply" || since.some((step) => step.type === "nudge")) return { kind: "ask_model" };

  if (reply.message.toolCalls.length > 0) {
    // By position, because some models give every call the same id.
    const call = reply.message.toolCalls[since.filter((step) => step.type === "tool_result").length];
    return call ? { kind: "run_tool", call, started: since.at(-1)?.type === "tool_start" } : { kind: "ask_model" };
  }
  const afterTools = steps.slice(steps.findLastIndex((step) => step.type === "tool_result") + 1);
  const pieces = afterTools.flatMap((step) => (step.type === "model_reply" ? [step.message.text] : []));
  return { kind: "answer", text: pieces.join(""), cutShort: reply.cutShort, continuations: pieces.length - 1 };
}
