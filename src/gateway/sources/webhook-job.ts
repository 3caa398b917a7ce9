import { Fault, UserError } from "../../base/errors.ts";
import { type JobTurn, turnForJob } from "../../cron/request.ts";
import { trackRun } from "../../cron/runs.ts";
import { jobTurnId } from "../../ledger/ids.ts";
import { insertTurn } from "../../ledger/insert.ts";
import type { Result } from "../commands/types.ts";
import type { Scene } from "../turn/scene.ts";

/** A route's `cron_job`. The job's turn is stored in the commit that ends the event's, so each event fires it once. */
export function startJob({ turn, request, ledger, setup }: Scene, reference: string): Result {
  const id = jobTurnId(turn.id);
  let job: JobTurn;
  try {
    job = turnForJob(setup.settings, reference, request.text);
  } catch (cause) {
    throw cause instanceof UserError ? new Fault("permanent", `cron_job: ${cause.message}`, { cause }) : cause;
  }
  return {
    reply: "",
    silent: true,
    async effect(tx) {
      await insertTurn(tx, ledger, { ...job, id, deliveryId: id, payload: Buffer.from(request.text) });
      await trackRun(tx, turn.profile, id);
    },
  };
}
