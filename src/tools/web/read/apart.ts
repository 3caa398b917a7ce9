import { fork } from "node:child_process";
import { once } from "node:events";
import { withinLimit } from "../../../base/abort.ts";
import { UserError } from "../../../base/errors.ts";
import { formatBytes } from "../../../base/text.ts";
import { formatDuration, MINUTE, SECOND } from "../../../base/time.ts";
import type { Settings } from "../../../home/settings.ts";
import { type Jobs, MOST_MEMORY, OVER, type Report } from "./protocol.ts";
import { Slots } from "./slots.ts";

/** Shared by all turns and profiles, so that together they cannot fill the machine's memory. */
const slots = new Slots(2);

/**
 * Parses a stranger's file in a process of its own, which has none of the keys and takes its memory with it.
 * @throws UserError, or the signal's reason.
 */
export function parseApart<Kind extends keyof Jobs>(
  kind: Kind,
  input: Jobs[Kind]["input"],
  { config }: Settings,
  signal: AbortSignal,
): Promise<Jobs[Kind]["output"]> {
  return slots.run(signal, () => runChild({ kind, input }, config.web.parse_cpu_seconds * SECOND, signal));
}

async function runChild<T>(job: object, cpuMs: number, signal: AbortSignal): Promise<T> {
  // The build puts it beside the other files of the bundle.
  const child = fork(new URL("./page-reader.worker.js", import.meta.url), [String(cpuMs)], {
    env: {},
    // Above the watchdog's limit, because running out of heap would leave a core dump.
    execArgv: ["--max-old-space-size=1024"],
    serialization: "advanced",
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  const heard: { result?: T; draft?: T & { note: string }; error?: string } = {};
  let lastWords = "";
  child.on("message", (report: Report<T>) => Object.assign(heard, report));
  child.stderr?.on("data", (data) => {
    lastWords = (lastWords + data).slice(-100);
  });
  // A child that dies before it has read the job is reported by how it ended.
  child.send?.(job, () => undefined);

  // The child's own limit is on processor time, which a busy machine does not use up. This one is for a child that hangs.
  const limitMs = 2 * MINUTE + 4 * cpuMs;
  const ending = await withinLimit(limitMs, signal, () => once(child, "close")).finally(() => child.kill("SIGKILL"));
  if (heard.result) return heard.result;
  const why =
    heard.error ?? (ending ? whyEnded(lastWords, cpuMs, ending) : `Parsing it hung for ${formatDuration(limitMs)}.`);
  if (!heard.draft) throw new UserError(why);
  return { ...heard.draft, note: `${why} ${heard.draft.note}` };
}

function whyEnded(lastWords: string, cpuMs: number, [code, signal]: unknown[]): string {
  if (lastWords.includes(OVER.time))
    return `Parsing it takes over ${formatDuration(cpuMs)} of processor time (web.parse_cpu_seconds).`;
  if (lastWords.includes(OVER.memory)) return `Parsing it takes over ${formatBytes(MOST_MEMORY)} of memory.`;
  return `The process that parses it ended early (${signal ?? `exit code ${code}`}).`;
}
