import type { Insertable } from "kysely";
import { isHistory, type Step } from "../base/steps.ts";
import { prepared } from "./prepared.ts";
import type { StepsTable } from "./schema.ts";
import type { Db } from "./store.ts";

export type StoredStep = Step & { at: number };

const insertStep = prepared((row: Insertable<StepsTable>, tx) => tx.insertInto("steps").values(row));

export async function appendStep(tx: Db, turnId: string, step: Step, session: string | null = null): Promise<void> {
  await insertStep(tx, toStepRow(turnId, step, session));
}

function toStepRow(turnId: string, step: Step, session: string | null): Insertable<StepsTable> {
  const row = { turn_id: turnId, at: Date.now(), session: isHistory(step) ? session : null };
  if (step.type !== "prompt") {
    const { type, ...data } = step;
    return { ...row, type, data: JSON.stringify(data), setup: null };
  }
  const { type, system, instructions, tools, images, ...data } = step;
  return { ...row, type, data: JSON.stringify(data), setup: JSON.stringify({ system, instructions, tools, images }) };
}

/** Without `setup`, a prompt comes back with no system prompt, tools or images. */
export function fromStepRow(row: { at: number; type: string; data: string; setup?: string | null }): StoredStep {
  const bulk = row.type === "prompt" && { system: "", tools: [], ...JSON.parse(row.setup ?? "{}") };
  return { at: row.at, type: row.type, ...bulk, ...JSON.parse(row.data) };
}
