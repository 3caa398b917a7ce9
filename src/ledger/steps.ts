import type { EventName, Step } from "../base/steps.ts";
import { appendStep, fromStepRow, type StoredStep } from "../store/steps.ts";
import type { Db } from "../store/store.ts";
import type { Answer } from "./types.ts";

export { appendStep, type StoredStep };

export function appendEvent(tx: Db, turnId: string, event: EventName, detail: string): Promise<void> {
  return appendStep(tx, turnId, { type: "event", event, detail });
}

export async function readSteps(db: Db, turnId: string, skip = 0): Promise<StoredStep[]> {
  const steps = db.selectFrom("steps").selectAll().where("turn_id", "=", turnId).orderBy("id");
  const rows = await steps.limit(Number.MAX_SAFE_INTEGER).offset(skip).execute();
  return rows.map(fromStepRow);
}

/** An answer that a retry has since rejected, under a stricter contract, no longer counts. */
export function answerIn(steps: readonly Step[]): Answer | undefined {
  const step = steps.findLast((step) =>
    step.type === "event" ? step.event === "answered" : step.type === "nudge" && step.rejected,
  );
  return step?.type === "event" ? { reply: step.detail, result: step.result } : undefined;
}

export function replyIn(steps: readonly Step[]): string | undefined {
  return answerIn(steps)?.reply;
}
