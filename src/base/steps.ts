import type { ModelReply, ToolSpec } from "./messages.ts";

export type SkillUse = { name: string; path: string; characters: number } | { name: string; problem: string };

/** Everything the model is sent at the start of a turn, as first rendered. */
export interface Prompt {
  system: string;
  /** Skills and notices. They stand before the payload and never in its place. */
  preface: string;
  payload: string;
  skills: SkillUse[];
  tools: ToolSpec[];
}

/** One request to one model. */
export interface Attempt {
  provider: string;
  model: string;
  status?: number | undefined;
  ms: number;
}

export type ModelFailure = { type: "model_failure"; error: string } & Attempt;

/** What the agent loop writes, and reads back after a restart. */
export type AgentStep =
  | ({ type: "prompt" } & Prompt)
  | ({ type: "model_reply" } & Attempt & ModelReply)
  | ModelFailure
  | { type: "tool_start"; callId: string; name: string }
  | { type: "tool_result"; callId: string; name: string; text: string; failed: boolean }
  /** The loop's own word to the model, such as "go on". */
  | { type: "nudge"; text: string };

export type EventName = "warning" | "waiting" | "interrupted" | "answered" | "parked" | "retried" | "cancelled";

/** One entry of a turn's append-only story. */
export type Step =
  | AgentStep
  | { type: "event"; event: EventName; detail: string }
  | { type: "send"; target: string; part: number; of: number; status?: number | undefined; error?: string };
