import { UserError } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import type { Settings } from "../home/settings.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Db } from "../ledger/types.ts";
import { runNow } from "./fire.ts";
import { type Job, requireJob } from "./job.ts";
import { lookUp } from "./manage.ts";
import { type Run, readRun, readTurn, trackedRuns } from "./runs.ts";
import { settle } from "./settle.ts";

// Runs that an operator starts, with or without a gateway.

const LOOK_EVERY = 100;
/** How long a run or its delivery may go on failing before it is left to the gateway. */
const PATIENCE = 10 * SECOND;

/** Stores a run for the gateway, or for this process if the ledger is a guest's. */
export async function startRun(
  ledger: Ledger,
  settings: Settings,
  reference: string,
): Promise<{ id: string; job: Job }> {
  const job = requireJob(lookUp(settings, reference), settings.config.timezone);
  const ahead = (await trackedRuns(ledger.store.read, ledger.profile)).find(
    ({ turn }) => turn?.route === job.id && turn.finished_at === null && !turn.runner,
  );
  if (ahead && ledger.runner)
    throw new UserError(
      `Its run ${ahead.id} waits for a gateway. Start one, or drop that run: kerux inbox cancel ${ahead.id}`,
    );
  return { job, id: await ledger.store.write((tx) => runNow(tx, ledger, job, settings)) };
}

/** Does for a guest's run what the gateway's scheduler would, until the run is over or `signal` is aborted. */
export function seeThrough(guest: ChannelProfile, id: string, signal?: AbortSignal): Promise<Run[]> {
  const { store, profile } = guest.ledger;
  const step = async (): Promise<void> => {
    for (const each of await trackedRuns(store.read, profile)) if (each.id === id) await settle(guest, each);
  };
  return follow(store.read, [id], step, signal);
}

/** Waits until the runs are recorded and delivered, or have been failing for a while. */
export async function follow(
  db: Db,
  ids: readonly string[],
  step?: () => Promise<unknown>,
  signal?: AbortSignal,
): Promise<Run[]> {
  const failingSince = new Map<string, number>();
  for (;;) {
    await step?.();
    const found: Run[] = [];
    let isOver = true;
    for (const id of ids) {
      const turn = await readTurn(db, id);
      const run = turn && (await readRun(db, turn));
      if (!turn || !run) throw new UserError(`The run ${id} has been deleted.`);
      found.push(run);
      const isFailing = turn.failing_since !== null || !!run.deliveryError;
      if (!isFailing || !failingSince.has(id)) failingSince.set(id, Date.now());
      const isOpen = (await trackedRuns(db, turn.profile)).some((tracked) => tracked.id === id);
      isOver &&= !isOpen || !!turn.needs_setup || Date.now() - (failingSince.get(id) ?? 0) > PATIENCE;
    }
    if (isOver || signal?.aborted) return found;
    await sleep(LOOK_EVERY);
  }
}
