import { Fault, messageOf, UserError } from "../base/errors.ts";
import type { ToolCall } from "../base/messages.ts";
import type { Mapping } from "../base/records.ts";
import type { Mask } from "../base/secrets.ts";
import type { AgentStep, Prompt } from "../base/steps.ts";
import { oneLine } from "../base/text.ts";
import { nextMove, toMessages } from "./history.ts";
import type { AgentEvent, Journal, Model, Tool } from "./types.ts";

const MAX_CONTINUATIONS = 3;
const MAX_BAD_ROUNDS = 3;
const GO_ON = "[Your reply was cut off by the output limit. Continue exactly where it stopped, and repeat nothing.]";
const STILL_CUT = "\n\n[This reply is incomplete: the model kept reaching its output limit.]";
const OUTCOME_UNKNOWN =
  "The gateway restarted during this call, so its outcome is unknown. It was not run again. Check before repeating it.";

export interface AgentRun {
  model: Model;
  tools: readonly Tool[];
  journal: Journal;
  /** Called only when the journal has no prompt yet. */
  makePrompt(): Prompt;
  /** The most replies to ask of the model. */
  maxRounds: number;
  mask: Mask;
  signal: AbortSignal;
  emit(event: AgentEvent): void;
}

/** Runs a turn to its answer, from wherever its journal ends. Nothing that is recorded is done again. */
export async function runAgent(run: AgentRun): Promise<string> {
  const steps = [...run.journal.steps];
  let written = Promise.resolve();
  const record = (step: AgentStep): Promise<void> => {
    steps.push(step);
    written = written.then(() => run.journal.append(step));
    return written;
  };

  const recorded = steps.find((step) => step.type === "prompt");
  const prompt = recorded ?? run.makePrompt();
  // The model is asked while the prompt is being committed. Later steps wait their turn behind it.
  const saving = recorded ? undefined : record({ ...prompt, type: "prompt" });
  const answering = advance(run, prompt, steps, record);
  await Promise.allSettled([saving, answering]);
  return answering;
}

async function advance(
  run: AgentRun,
  prompt: Prompt,
  steps: readonly AgentStep[],
  record: Journal["append"],
): Promise<string> {
  for (;;) {
    run.signal.throwIfAborted();
    const move = nextMove(steps);
    if (move.kind === "ask_model") {
      checkLimits(steps.slice(run.journal.retriedAt), run);
      const request = { system: prompt.system, messages: toMessages(steps), tools: prompt.tools, prompt };
      const reply = await run.model(request, { steps, signal: run.signal, record });
      const text = run.mask(reply.message.text);
      if (text !== reply.message.text) run.emit({ type: "secret_masked" });
      await record({ type: "model_reply", ...reply, message: { ...reply.message, text } });
    } else if (move.kind === "run_tool") {
      await record(await runTool(move.call, move.started, run, record));
    } else if (!move.cutShort) {
      return move.text;
    } else if (move.continuations < MAX_CONTINUATIONS) {
      await record({ type: "nudge", text: GO_ON });
    } else {
      run.emit({ type: "cut_short" });
      return move.text + STILL_CUT;
    }
  }
}

function checkLimits(steps: readonly AgentStep[], { maxRounds, tools }: AgentRun): void {
  const rounds = steps.flatMap((step) => (step.type === "model_reply" ? [step.message.toolCalls] : []));
  if (rounds.length >= maxRounds) {
    throw new Fault(
      "permanent",
      `The model gave no answer within agent.max_turns (${maxRounds}). A retry allows as many again.`,
    );
  }
  const isBad = (calls: ToolCall[]): boolean => calls.length > 0 && calls.every((call) => objectionTo(call, tools));
  const latest = rounds.slice(-MAX_BAD_ROUNDS);
  const lastCall = latest.at(-1)?.[0];
  if (lastCall && latest.length === MAX_BAD_ROUNDS && latest.every(isBad)) {
    throw new Fault(
      "permanent",
      `The model made ${MAX_BAD_ROUNDS} invalid tool calls in a row. ${objectionTo(lastCall, tools)}`,
    );
  }
}

function objectionTo(call: ToolCall, tools: readonly Tool[]): string | undefined {
  if (!tools.some(({ name }) => name === call.name)) {
    return `There is no tool named ${call.name}. Tools: ${tools.map(({ name }) => name).join(", ") || "none"}.`;
  }
  return (
    call.malformed && `The arguments of ${call.name} must be a JSON object. They were: ${oneLine(call.malformed, 200)}`
  );
}

async function runTool(call: ToolCall, started: boolean, run: AgentRun, record: Journal["append"]): Promise<AgentStep> {
  const { id: callId, name } = call;
  const toStep = (result: Mapping): AgentStep => {
    return {
      type: "tool_result",
      callId,
      name,
      text: run.mask(JSON.stringify(result)),
      failed: result.success === false,
    };
  };
  const tool = run.tools.find((candidate) => candidate.name === name);
  if (started && !tool?.safeToRepeat) return toStep({ success: false, error: OUTCOME_UNKNOWN });
  const objection = objectionTo(call, run.tools);
  if (!tool || objection) return toStep({ success: false, error: objection });

  // On disk before the tool runs, so that a restart knows that it may have had effects.
  await record({ type: "tool_start", callId, name });
  const began = performance.now();
  let result: Mapping;
  try {
    result = await tool.run(JSON.parse(call.arguments), run.signal);
  } catch (error) {
    run.signal.throwIfAborted();
    if (!(error instanceof UserError)) run.emit({ type: "tool_crashed", name, error });
    result = { success: false, error: messageOf(error) };
  }
  run.emit({
    type: "tool_finished",
    name,
    failed: result.success === false,
    ms: Math.round(performance.now() - began),
  });
  return toStep(result);
}
