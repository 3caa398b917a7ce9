import { Fault, isSystemError, messageOf, StorageError, Suspended, UserError } from "../base/errors.ts";
import { parseKeepingIds } from "../base/json.ts";
import type { ToolCall } from "../base/messages.ts";
import type { Mapping } from "../base/records.ts";
import { masked } from "../base/secrets.ts";
import { oneLine } from "../base/text.ts";
import type { AgentRun, Concern, Invocation, Running, Tool } from "./types.ts";

const AT_ONCE = 8;
const OUTCOME_UNKNOWN =
  "The gateway restarted during this call, so its outcome is unknown, and it may still be running. It was not run again. Check before repeating it.";

/** Why the call cannot even be tried. */
export function objectionTo(call: ToolCall, { tools, unavailable }: AgentRun): string | undefined {
  if (!tools.some(({ name }) => name === call.name)) {
    const why = unavailable?.get(call.name);
    if (why) return `The tool ${call.name} is unavailable: ${why}`;
    return `There is no tool named ${call.name}. Tools: ${tools.map(({ name }) => name).join(", ") || "none"}.`;
  }
  return (
    call.malformed && `The arguments of ${call.name} must be a JSON object. They were: ${oneLine(call.malformed, 200)}`
  );
}

/** Runs the first of `calls`, with those after it that may run beside it. Results are recorded in the calls' order. */
export async function runCalls(calls: readonly ToolCall[], started: boolean, run: Running): Promise<void> {
  const toolOf = ({ name }: ToolCall): Tool | undefined => run.tools.find((tool) => tool.name === name);
  const firstLoner = calls.map(toolOf).findIndex((tool) => !tool?.safeToRepeat || tool.alone || tool.review);
  const batch = calls.slice(0, Math.min(AT_ONCE, firstLoner < 0 ? calls.length : Math.max(1, firstLoner)));
  const done = run.steps.filter((step) => step.type === "tool_result").length;
  const results = batch.map((call, at) =>
    runCall(call, toolOf(call), started && at === 0, { number: done + at, signal: run.signal }, run),
  );
  const allEnded = Promise.allSettled(results);
  try {
    for (const [at, { id: callId, name }] of batch.entries()) {
      const result = (await results[at]) ?? {};
      // Leaf by leaf, because JSON would escape a secret's quotes and so hide it from the mask.
      const text = JSON.stringify(masked(result, run.mask));
      await run.record({ type: "tool_result", callId, name, text, failed: hasFailed(result) });
    }
  } finally {
    await allEnded;
  }
}

function hasFailed(result: Mapping): boolean {
  return result.success === false || Boolean(result.error);
}

async function runCall(
  call: ToolCall,
  tool: Tool | undefined,
  started: boolean,
  invocation: Invocation,
  run: Running,
): Promise<Mapping> {
  const { id: callId, name } = call;
  if (started && !tool?.safeToRepeat) return { success: false, error: OUTCOME_UNKNOWN };
  const objection = objectionTo(call, run);
  if (!tool || objection) return { success: false, error: objection };

  const args = parseKeepingIds(call.arguments) ?? {};
  const refusal = tool.review && (await refusalOf(tool, args, invocation, run));
  // On disk before the tool runs, so that a restart knows that it may have had effects.
  if (!refusal && !started) await run.record({ type: "tool_start", callId, name });
  run.signal.throwIfAborted();
  run.emit({ type: "tool_started", callId, name, arguments: run.mask(call.arguments) });
  const began = performance.now();
  let result: Mapping;
  try {
    result = refusal || (await tool.run(args, invocation));
  } catch (error) {
    result = toFailure(error, name, run);
  }
  const ms = Math.round(performance.now() - began);
  run.emit({ type: "tool_finished", callId, name, failed: hasFailed(result), ms });
  return result;
}

async function refusalOf(
  tool: Tool,
  args: Mapping,
  invocation: Invocation,
  run: Running,
): Promise<Mapping | undefined> {
  let concern: Concern | undefined;
  try {
    concern = await tool.review?.(args, invocation);
  } catch (error) {
    return toFailure(error, tool.name, run);
  }
  const denial = concern && (await run.approve(concern, invocation));
  return denial ? { success: false, error: denial } : undefined;
}

/** A tool's failure is the model's to deal with. A wait, a stop or a storage fault is the turn's. */
function toFailure(error: unknown, name: string, run: Running): Mapping {
  if (error instanceof Suspended || error instanceof StorageError) throw error;
  run.signal.throwIfAborted();
  const isExpected = error instanceof UserError || error instanceof Fault || isSystemError(error);
  if (!isExpected) run.emit({ type: "tool_crashed", name, error });
  return { success: false, error: messageOf(error) };
}

/** What the tools have to tell the user about this turn's calls. */
export function afterwords({ tools, steps }: Running): string[] {
  const calls = steps.flatMap((step) => (step.type === "model_reply" ? step.message.toolCalls : []));
  const results = steps.filter((step) => step.type === "tool_result");
  return tools.flatMap(({ name, afterword }) => {
    if (!afterword) return [];
    const own = results.flatMap((step, at) =>
      step.name === name ? [{ args: JSON.parse(calls[at]?.arguments ?? "{}"), result: JSON.parse(step.text) }] : [],
    );
    return (own.length > 0 && afterword(own)) || [];
  });
}
