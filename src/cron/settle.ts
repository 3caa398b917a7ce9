import type { Mapping } from "../base/records.ts";
import { oneLine } from "../base/text.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import { post } from "../ledger/posts.ts";
import { changeJobs, type JobList } from "./file.ts";
import { type Job, readJob } from "./job.ts";
import { writeOutput } from "./output.ts";
import { noticeName, type Run, readRun, readTurn, type Tracked, trackRun, untrackRun } from "./runs.ts";
import { nextTime } from "./schedule.ts";
import { clearScript } from "./script.ts";
import { failureNotice } from "./wording.ts";
import { formatTime, type Zone } from "./zone.ts";

/**
 * Brings a run's end, and then each change of its delivery, to the job's targets and files.
 * The run stays tracked until all that is done, and every step may be repeated.
 */
export async function settle(profile: ChannelProfile, { id, turn, tracking }: Tracked): Promise<void> {
  const { ledger, settings, monitor } = profile;
  const { home, config } = settings;
  if (turn?.finished_at === null) return;
  let run = turn && (await readRun(ledger.store.read, turn));
  if (!turn || !run) return ledger.store.write((tx) => untrackRun(tx, ledger.profile, id));
  const { plan, targets, reason } = run;
  if (tracking.recorded?.deliveryError === run.deliveryError && run.isSending) return;

  if (!tracking.recorded) {
    if (!run.isAnswered && targets.length > 0) {
      const notice = failureNotice(plan, reason ?? "", run.status === "cancelled" ? "was cancelled" : "failed");
      const text = `${notice}\nRun it again: kerux inbox retry ${id}`;
      await ledger.store.write((tx) => post(tx, ledger, turn, { name: noticeName(turn), text, targets }));
      run = (await readRun(ledger.store.read, turn)) ?? run;
    }
    writeOutput(run, tracking.response, settings);
    clearScript(home, id);
    // What waited in its conversation may be a turn of another kind.
    ledger.wakeWorkers();
  }
  await changeJobs(home, config.timezone, (list) => recordEnd(list, run, config.timezone));
  // Any other failure has been delivered, or is parked.
  if (run.isAnswered && run.status === "error" && targets.length === 0)
    monitor.raise({ finding: "cron.run_failed", subject: plan.job, evidence: `"${plan.name}": ${reason}` });

  await ledger.store.write(async (tx) => {
    // It has been retried or parked meanwhile, which the next look finds.
    const now = await readTurn(tx, id);
    if (now?.epoch !== turn.epoch || now.retries !== turn.retries) return;
    if (run.isSending) await trackRun(tx, ledger.profile, id, { recorded: { deliveryError: run.deliveryError } });
    else await untrackRun(tx, ledger.profile, id);
  });
}

function recordEnd(list: JobList, run: Run, zone: Zone): void {
  const entry = list.entries.find(({ id }) => id === run.plan.job);
  const job = entry && readJob(entry, zone);
  const { status, reason, deliveryError, endedAt = Date.now() } = run;
  if (!entry || typeof job !== "object") return;
  const { last_run_at: last = 0 } = job;
  if (last > endedAt && last <= Date.now()) return;
  list.update(entry, {
    last_run_at: formatTime(endedAt, zone),
    last_status: status === "ok" ? "ok" : "error",
    last_error: reason && oneLine(status === "cancelled" ? `Cancelled: ${reason}` : reason),
    last_delivery_error: deliveryError,
    ...(last === endedAt ? {} : whatFollows(job, run, endedAt, zone)),
  });
}

function whatFollows(job: Job, { turn, plan, status }: Run, endedAt: number, zone: Zone): Mapping {
  if (job.isSpent) return { enabled: false, state: status === "ok" ? "completed" : "error", next_run_at: null };
  // An interval counts from the end of the run.
  const isPace = job.schedule.kind === "interval" && plan.scheduledAt !== undefined && turn.retries === 0;
  return isPace ? { next_run_at: formatTime(nextTime(job.schedule, endedAt, zone), zone) } : {};
}
