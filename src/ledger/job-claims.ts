import { SECOND } from "../base/time.ts";
import type { Job } from "../store/cluster.ts";
import { claimAmong, recoverTurn } from "./claims.ts";
import type { JobWork } from "./job-queue.ts";
import type { Ledger } from "./ledger.ts";
import { takeOverPart } from "./outbox.ts";
import type { Claim, Parked, Part, Turn } from "./types.ts";

// What the ledger makes of pg-boss's jobs. Every new due time gets a job, so one for an earlier due time is spare.

const NODE_GONE = "The node that ran it died or fell silent. The turn resumes from its journal.";

export function turnsByJob(ledger: Ledger): JobWork<Claim>["claim"] {
  return async (jobs, active, requireFresh) => {
    const jobOf = new Map(jobs.map((job) => [String(job.data.id), job]));
    const parked: Parked[] = [];
    const claims = await ledger.store.write(async (tx) => {
      requireFresh();
      const named = tx.selectFrom("turns").selectAll().where("runner", "=", "").orderBy("position");
      const due: Turn[] = [];
      for (const turn of await named.where((eb) => eb("id", "=", eb.fn.any(eb.val([...jobOf.keys()])))).execute()) {
        if (turn.state === "running") {
          // Only one of a turn's jobs is out at a time, and we have it. So whoever ran the turn has lost theirs.
          const recovered = await recoverTurn(tx, turn, NODE_GONE, parked);
          if (recovered) due.push(recovered);
        } else if (turn.due_at !== null && turn.due_at === jobOf.get(turn.id)?.data.dueAt) due.push(turn);
      }
      const { items, passed } = await claimAmong(tx, due, active, parked);
      for (const { id } of passed)
        await tx
          .updateTable("turns")
          .set({ due_at: Date.now() + SECOND })
          .where("id", "=", id)
          .execute();
      return items;
    });
    ledger.announceParked(parked);
    return new Map(claims.map((claim) => [claim, jobOf.get(claim.turn.id) as Job]));
  };
}

export function partsByJob({ store }: Ledger): JobWork<Part>["claim"] {
  return async (jobs, _active, requireFresh) => {
    const ids = jobs.map(({ data }) => Number(data.id));
    const parts = await store.read.selectFrom("outbox").selectAll().where("id", "in", ids).execute();
    const claimed = new Map<Part, Job>();
    const abandoned = new Map<Part, Job>();
    for (const job of jobs) {
      const part = parts.find(({ id, due_at }) => id === job.data.id && due_at === job.data.dueAt);
      if (part) (job.retryCount === 0 ? claimed : abandoned).set(part, job);
    }
    if (abandoned.size === 0) return claimed;
    await store.write(async (tx) => {
      requireFresh();
      for (const [part, job] of abandoned) {
        const taken = await takeOverPart(tx, part);
        if (taken) claimed.set(taken, job);
      }
    });
    return claimed;
  };
}
