import { Worker } from "node:worker_threads";
import { messageOf, UserError } from "../../../base/errors.ts";
import { type Job, MOST_MEMORY, OVER, type Report } from "./protocol.ts";

// The entry of the child process, which does one job and exits.

// A thread, since a parser never yields. It counts all memory, for the heap's limit does not see what a PDF inflates to.
const WATCHDOG = `
  const { cpuMs, bytes, over, parent } = require("node:worker_threads").workerData;
  setInterval(() => {
    const { user, system } = process.cpuUsage();
    const why = process.memoryUsage.rss() > bytes ? over.memory : user + system > cpuMs * 1000 ? over.time : "";
    try {
      if (why) require("node:fs").writeSync(2, why);
    } finally {
      if (why || process.ppid !== parent) process.kill(process.pid, "SIGKILL");
    }
  }, 50);`;
const workerData = { cpuMs: Number(process.argv[2]), bytes: MOST_MEMORY, over: OVER, parent: process.ppid };
new Worker(WATCHDOG, { eval: true, execArgv: [], workerData }).unref();

function tell(report: Report<unknown>): Promise<unknown> {
  return new Promise((sent) => process.send?.(report, sent));
}

async function perform(job: Job): Promise<unknown> {
  if (job.kind === "duckduckgo") return (await import("./duckduckgo.ts")).readResults(job.input);
  return (await import("./page.ts")).readPage(job.input, (draft) => tell({ draft }));
}

process.once("message", async (job: Job) => {
  try {
    await tell({ result: await perform(job) });
  } catch (error) {
    await tell({ error: error instanceof UserError ? error.message : `It could not be parsed (${messageOf(error)}).` });
  }
  process.exit();
});
