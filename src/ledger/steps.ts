import type { EventName, Step } from "../base/steps.ts";
import type { Db } from "../store/store.ts";

export type StoredStep = Step & { at: number };

export async function appendStep(tx: Db, turnId: string, { type, ...data }: Step): Promise<void> {
  await tx
    .insertInto("steps")
    .values({ turn_id: turnId, at: Date.now(), type, data: JSON.stringify(data) })
    .execute();
}

export function appendEvent(tx: Db, turnId: string, event: EventName, detail: string): Promise<void> {
  return appendStep(tx, turnId, { type: "event", event, detail });
}

export async function readSteps(db: Db, turnId: string): Promise<StoredStep[]> {
  const rows = await db.selectFrom("steps").selectAll().where("turn_id", "=", turnId).orderBy("id").execute();
  return rows.map(({ at, type, data }) => ({ at, type, ...JSON.parse(data) }));
}
