import { mkdirSync } from "node:fs";
import { claimTurns, recoverTurns, runningTurns } from "../../src/ledger/claims.ts";
import { listTurns } from "../../src/ledger/inbox.ts";
import { Intake } from "../../src/ledger/intake.ts";
import { turnsByJob } from "../../src/ledger/job-claims.ts";
import { TurnJournal } from "../../src/ledger/journal.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { queueOf } from "../../src/store/cluster.ts";
import { openStore } from "../../src/store/open.ts";
import { test as base } from "../support/world.js";

export const HOUR = 3_600_000;

/** On whichever store this run of the file is for. */
export const test = base.extend({
  /** Opens the home's store, as one more process would. */
  open: async ({ home }, use) => {
    mkdirSync(home.dir, { recursive: true });
    const opened = [];
    await use(() => {
      opened.push(openStore({ path: home.path("kerux.db"), url: home.env.KERUX_DATABASE_URL }));
      return opened.at(-1);
    });
    for (const { value } of await Promise.allSettled(opened)) await value?.close();
  },
  store: async ({ open }, use) => use(await open()),
  ledger: ({ store }, use) => use(new Ledger(store, "default")),
});

export function accept(ledger, id, more = {}) {
  const names = { id, key: id, conversation: id, deliveryId: id };
  const turn = { ...names, source: "test", route: "r", kind: "agent", keyLifeMs: HOUR, maxAgeMs: HOUR };
  return new Intake(ledger, () => 1000).accept({ ...turn, payload: Buffer.from("{}"), request: {}, ...more });
}

/** By ledger, the claims that it has been handed with their jobs. */
const held = new WeakMap();

/** Hands back the jobs of the runs that have ended, as a dispatcher does, and returns the others. */
async function finishJobs(ledger) {
  const running = await runningTurns(ledger.store.read, ledger);
  const goesOn = ([{ turn }]) => running.some(({ id, epoch }) => id === turn.id && epoch === turn.epoch);
  const all = held.get(ledger) ?? [];
  const ended = all.filter((each) => !goesOn(each)).map(([, job]) => job);
  await ledger.jobs.finish(queueOf(ledger.profile, "agent"), ended);
  held.set(ledger, all.filter(goesOn));
  return held.get(ledger);
}

async function claimByJobs(ledger) {
  const queue = queueOf(ledger.profile, "agent");
  const holding = await finishJobs(ledger);
  const before = holding.length;
  for (;;) {
    const jobs = await ledger.jobs.fetch(queue, 100);
    if (jobs.length === 0) break;
    const claimed = await turnsByJob(ledger)(jobs, [], () => true);
    holding.push(...claimed);
    const spare = jobs.filter((job) => ![...claimed.values()].includes(job));
    await ledger.jobs.finish(queue, spare);
  }
  return holding.slice(before).map(([each]) => each);
}

/** Claims all that is due, the way that the store's dispatcher does, and gives each run's journal by its turn's id. */
export async function claim(ledger) {
  const claims = ledger.jobs ? await claimByJobs(ledger) : (await claimTurns(ledger, "agent", 100, [])).items;
  return Object.fromEntries(
    claims.map((each) => [each.turn.id, new TurnJournal(ledger, each, new AbortController().signal)]),
  );
}

/** The process dies, and its successor or pg-boss notices. */
export async function crash(ledger) {
  if (!ledger.jobs) return void (await recoverTurns(ledger));
  const jobs = (held.get(ledger) ?? []).map(([, job]) => job);
  held.delete(ledger);
  await ledger.jobs.giveBack(queueOf(ledger.profile, "agent"), jobs);
}

export const ids = async (store) => (await listTurns(store.read, { profiles: ["default"] })).map(({ id }) => id).sort();
