import type { ModelReply, ToolSpec } from "../base/messages.ts";
import type { Mapping } from "../base/records.ts";
import type { AgentStep, Attempt } from "../base/steps.ts";
import type { CallContext } from "../models/chain.ts";
import type { ModelRequest } from "../models/endpoint.ts";

/** Throws a `Fault` when no model answered. The loop lets it pass: what happens next is the ledger's decision. */
export type Model = (request: ModelRequest, context: CallContext) => Promise<Attempt & ModelReply>;

export interface Tool extends ToolSpec {
  toolset: string;
  /** Whether a call that was started, and whose result was lost in a crash, may simply run again. */
  safeToRepeat: boolean;
  /** The result goes to the model as JSON. Whatever is thrown becomes an error result. */
  run(args: Mapping, signal: AbortSignal): Promise<Mapping> | Mapping;
}

export interface Journal {
  /** What earlier runs of this turn recorded, in order. */
  steps: readonly AgentStep[];
  /** How many of `steps` came before the operator last retried the turn. Limits count from there. */
  retriedAt: number;
  /** Resolves once the step is durable. */
  append(step: AgentStep): Promise<void>;
}

export type AgentEvent =
  | { type: "tool_finished"; name: string; failed: boolean; ms: number }
  /** A bug in a tool, as opposed to a failure that it reports. */
  | { type: "tool_crashed"; name: string; error: unknown }
  | { type: "secret_masked" }
  | { type: "cut_short" };
