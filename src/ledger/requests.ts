import { prepared } from "../store/prepared.ts";
import type { Db } from "../store/store.ts";
import type { TurnRequest } from "./types.ts";

const selectRequest = prepared(({ id }: { id: string }, db) =>
  db.selectFrom("contents").select("request").where("turn_id", "=", id),
);

/** Undefined for an unknown turn, or one whose request was lost with a damaged ledger. */
export async function findRequest(db: Db, turnId: string): Promise<TurnRequest | undefined> {
  const [stored] = await selectRequest(db, { id: turnId });
  return stored && JSON.parse(stored.request);
}

export async function readRequest(db: Db, turnId: string): Promise<TurnRequest> {
  const request = await findRequest(db, turnId);
  if (!request) throw new Error(`The ledger has no request for turn ${turnId}.`);
  return request;
}

export async function saveRequest(tx: Db, turnId: string, request: TurnRequest): Promise<void> {
  await tx
    .updateTable("contents")
    .set({ request: JSON.stringify(request) })
    .where("turn_id", "=", turnId)
    .execute();
}
