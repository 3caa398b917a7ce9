import { createHash } from "node:crypto";
import { DAY, formatDuration, HOUR, MINUTE } from "../base/time.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import type { Settings } from "../home/settings.ts";
import { newTurnId } from "../ledger/ids.ts";
import { insertTurn } from "../ledger/insert.ts";
import { cancel } from "../ledger/transitions.ts";
import type { Db, NewTurn } from "../ledger/types.ts";
import type { Job } from "./job.ts";
import { jobTurn, type Occasion } from "./request.ts";
import { readTurn, SKIPPED, trackRun } from "./runs.ts";
import { countTimes, nextTime } from "./schedule.ts";
import { formatTime, type Zone } from "./zone.ts";

const COUNTED_MISSES = 100;

/** What became of a scheduled time. */
export interface Firing {
  job: Job;
  at: number;
  isSkipped: boolean;
}

function newRun(id: string, job: Job, settings: Settings, occasion: Occasion): NewTurn {
  const time = occasion.scheduledAt === undefined ? id : new Date(occasion.scheduledAt).toISOString();
  const key = `${job.id}@${time}`;
  return {
    ...jobTurn(job, settings, occasion),
    ...{ id, key, deliveryId: key, keyLifeMs: 7 * DAY, payload: Buffer.from(job.prompt) },
  };
}

/**
 * Stores the run for the job's due time, or the record that it was skipped. The turn's id follows from that time, so
 * whoever finds it due again, after a crash or in another process, stores nothing.
 * @param busyWith the job's run that has not ended.
 */
export async function fire(profile: ChannelProfile, job: Job, busyWith: string | undefined): Promise<Firing> {
  const { ledger, intake, settings, log } = profile;
  const zone = settings.config.timezone;
  const scheduledAt = job.next_run_at ?? Date.now();
  const digest = createHash("sha256").update(`${ledger.profile}/${job.id}`).digest("hex");
  const id = `t${scheduledAt.toString(36)}${digest.slice(0, 12)}`;

  if (!(await readTurn(ledger.store.read, id))) {
    const missed = describeMissed(job, scheduledAt, zone);
    const turn = newRun(id, job, settings, { scheduledAt, missed });
    let why = busyWith && `its earlier run ${busyWith} had not ended.`;
    if (!settings.config.cron.catch_up_missed && isPastGrace(job, scheduledAt, zone))
      why = "it was missed, and cron.catch_up_missed is off.";
    if (!why) {
      const acceptance = await intake.accept(turn, (tx) => trackRun(tx, ledger.profile, id).then(() => turn));
      if (acceptance.kind === "full") why = "the backlog was full (gateway.max_backlog).";
    }
    if (why) await recordSkip(profile, turn, SKIPPED + why);
    const fields = { turn: id, job: job.id, name: job.name, missed };
    if (why) log.warn(`A job's run was skipped: ${why}`, fields);
    else log.info("Job fired", fields);
  }
  const stored = await readTurn(ledger.store.read, id);
  const isSkipped = stored?.state === "cancelled" && !!stored.reason?.startsWith(SKIPPED);
  return { job, at: Math.max(scheduledAt, stored?.received_at ?? Date.now()), isSkipped };
}

function recordSkip({ ledger }: ChannelProfile, turn: NewTurn, reason: string): Promise<void> {
  return ledger.store.write(async (tx) => {
    if (await readTurn(tx, turn.id)) return;
    await insertTurn(tx, ledger, turn);
    const stored = await readTurn(tx, turn.id);
    if (stored) await cancel(tx, stored, reason);
  });
}

function describeMissed({ schedule }: Job, scheduledAt: number, zone: Zone): string | undefined {
  const late = Date.now() - scheduledAt;
  const count = countTimes(schedule, scheduledAt, Date.now(), zone, COUNTED_MISSES);
  const since = formatTime(scheduledAt, zone);
  if (count > 1)
    return `It stands for ${count}${count === COUNTED_MISSES ? " or more" : ""} times that were missed since ${since}.`;
  return late > MINUTE ? `It missed its time, ${since}, by ${formatDuration(late)}.` : undefined;
}

/** Half the period, from two minutes to two hours. A one-shot has no other chance. */
function isPastGrace({ schedule }: Job, scheduledAt: number, zone: Zone): boolean {
  const period = nextTime(schedule, scheduledAt, zone) - scheduledAt;
  return schedule.kind !== "once" && Date.now() - scheduledAt > Math.min(2 * HOUR, Math.max(2 * MINUTE, period / 2));
}

/** Stores a run that someone has asked for, and returns its turn's id. The job's schedule stays as it is. */
export async function runNow(
  tx: Db,
  ledger: Parameters<typeof insertTurn>[1],
  job: Job,
  settings: Settings,
): Promise<string> {
  const id = newTurnId();
  await insertTurn(tx, ledger, newRun(id, job, settings, {}));
  await trackRun(tx, ledger.profile, id);
  return id;
}
