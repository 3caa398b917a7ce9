import * as z from "zod";
import { childAbort } from "../../base/abort.ts";
import type { Mapping } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import { isOnPath } from "../../home/child-env.ts";
import type { Settings } from "../../home/settings.ts";
import { defineTool } from "../define.ts";
import { backendProblem, isRemote } from "../terminal/backend.ts";
import { Job, UNCONFIRMED } from "../terminal/job.ts";
import { keepLeftovers, notStarted } from "../terminal/run.ts";
import { setupFor, shellSession } from "../terminal/session.ts";
import type { ToolContext, ToolDefinition } from "../types.ts";
import { ScriptCalls } from "./calls.ts";
import { pythonCommand, SIGNATURES } from "./python.ts";

function unavailable(settings: Settings): string | undefined {
  const hasPython = isRemote(settings) || isOnPath("python3", settings.env);
  return backendProblem(settings) ?? (hasPython ? undefined : "python3 is not on PATH. Install it.");
}

async function runScript(code: string, context: ToolContext): Promise<Mapping> {
  const { settings, signal } = context;
  const { mode, timeout } = settings.config.code_execution;
  const session = shellSession(context);
  const inProject = mode === "project";
  const job = new Job(settings, "script", {
    setup: setupFor(inProject ? session : { given: new Map() }, context).setup,
    folder: inProject ? session.folder : "/",
    ...{ command: pythonCommand(code, inProject), pty: false, keepsState: false },
  });

  // A command that the script is waiting for must end with it.
  const over = childAbort(signal);
  const calls = new ScriptCalls({ ...context, signal: over.signal });
  let answering = Promise.resolve();
  let unanswered = 0;
  job.on("report", (kind, text) => {
    unanswered++;
    answering = answering.then(async () => {
      const answer = kind === "call" ? await calls.answer(text) : '{"error": "A call may hold at most 20 MB."}\n';
      unanswered--;
      if (!job.ended) job.shell.write(Buffer.from(answer));
    });
  });
  const outcome = await job.untilOrEnd(() => job.returned, timeout, signal);
  job.removeAllListeners("report");
  job.shell.closeInput();
  if (unanswered > 0) over.abort();
  await answering;
  over.release();
  if (outcome === "done" && !job.started) throw notStarted(job, session);

  const result = {
    output: job.output.summary(),
    tool_calls_made: calls.made,
    duration_seconds: Number(((Date.now() - job.began) / SECOND).toFixed(2)),
    ...(calls.refusals.size > 0 ? { refused_calls: [...calls.refusals] } : {}),
    ...(await keepLeftovers(job, "execute_code", context)),
  };
  if (outcome !== "done") {
    const fate = outcome === "ended" ? "It was ended." : UNCONFIRMED;
    return { status: "timeout", ...result, error: `The script timed out after ${timeout} s. ${fate}` };
  }
  if (job.returned?.code === 0) return { status: "success", ...result };
  const lastLine = oneLine(result.output.slice(result.output.lastIndexOf("\n") + 1), 500);
  const error = job.returned?.problem ?? `The script exited with code ${job.returned?.code}. ${lastLine}`.trim();
  return { status: "error", ...result, error };
}

export const tools: readonly ToolDefinition[] = [
  defineTool({
    name: "execute_code",
    safeToRepeat: false,
    description: [
      "Run a Python script that can call your tools. Use it to loop over many calls, or to filter large results. Only what it prints comes back, up to 50,000 characters. It usually has 300 seconds and 50 calls.",
      "Import these from hermes_tools. Each works if you have the tool yourself, and returns the tool's result as a dict:",
      ...Array.from(SIGNATURES, ([name, signature]) => `${name}(${signature})`),
      "The module also has json_parse(text), shell_quote(s) and retry(fn, max_attempts=3, delay=2).",
    ].join("\n"),
    args: z.object({ code: z.string().regex(/\S/, "it is empty") }),
    unavailable,
    review: ({ code }) => ({ labels: ["execute_code"], action: code }),
    run: ({ code }, context) => runScript(code, context),
  }),
];
