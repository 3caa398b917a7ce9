import * as z from "zod";
import type { Concern } from "../../agent/types.ts";
import { Fault, isSystemError, messageOf, UserError } from "../../base/errors.ts";
import type { Mapping } from "../../base/records.ts";
import { masked } from "../../base/secrets.ts";
import { tools as fileTools } from "../file/index.ts";
import { tools as terminalTools } from "../terminal/index.ts";
import type { ToolContext } from "../types.ts";
import { tools as webTools } from "../web/index.ts";
import { SIGNATURES } from "./python.ts";

/** The labels of a write are Hermes's, and do not always tell Kerux's settings from other files. */
function touchesSettings({ labels, action }: Concern): boolean {
  return /config\.yaml|\.env\b/.test(action) || labels.some((label) => /Kerux's|Hermes config/.test(label));
}

const request = z.object({ tool: z.string(), args: z.record(z.string(), z.unknown()) });

/** Answers one script's calls, one at a time. */
export class ScriptCalls {
  made = 0;
  /** The script may have gone on without noticing, so the agent is told too. */
  readonly refusals = new Set<string>();

  constructor(private readonly context: ToolContext) {}

  /** The result as one line of JSON. A failure is a result with `error`, as it is for the agent. */
  async answer(text: string): Promise<string> {
    const { settings, log, signal } = this.context;
    const result = await this.#call(text).catch((error) => {
      const isExpected = error instanceof UserError || error instanceof Fault || isSystemError(error);
      if (!isExpected && !signal.aborted) log.error("A tool that a script called failed unexpectedly", error);
      return { success: false, error: messageOf(error) };
    });
    return `${JSON.stringify(masked(result, settings.mask))}\n`;
  }

  async #call(text: string): Promise<Mapping> {
    const { context } = this;
    const { tool: name, args: given } = request.parse(JSON.parse(text));
    const args =
      name === "terminal" ? { command: given.command, timeout: given.timeout, workdir: given.workdir } : given;
    const isOffered = SIGNATURES.has(name) && context.offered.includes(name);
    const tool = isOffered && [...terminalTools, ...fileTools, ...webTools].find((each) => each.name === name);
    const limit = context.settings.config.code_execution.max_tool_calls;
    try {
      if (!tool) throw new UserError(`${name} is not among this turn's tools, so a script cannot use it.`);
      if (this.made >= limit) throw new UserError(`The script has used up its ${limit} tool calls.`);
      this.made++;
      // The approval of the script covers its commands, but no change that the user would have to be shown.
      const concern = await tool.review?.(args, context);
      if (concern && (name !== "terminal" || touchesSettings(concern)))
        throw new UserError(`This needs an approval of its own (${concern.labels.join(", ")}). Call ${name} directly.`);
    } catch (error) {
      if (error instanceof UserError && this.refusals.size < 10) this.refusals.add(error.message);
      throw error;
    }
    context.signal.throwIfAborted();
    return tool.run(args, context);
  }
}
