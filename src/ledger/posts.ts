import type { Db } from "../store/store.ts";
import { insertTurn, type Taker } from "./insert.ts";
import { findRequest } from "./requests.ts";
import type { Target, Turn, TurnRequest } from "./types.ts";

// Turns that another turn makes. Each id follows from the parent's, so a resumed parent makes none twice.

export async function spawn(
  tx: Db,
  ledger: Taker,
  parent: Turn,
  id: string,
  request: TurnRequest,
  conversation: string,
): Promise<void> {
  if (await tx.selectFrom("turns").select("id").where("id", "=", id).executeTakeFirst()) return;
  await insertTurn(tx, ledger, {
    ...{ id, deliveryId: id, source: parent.source, route: parent.route, parentId: parent.id, conversation, request },
    kind: request.delegation ? "agent" : "deliver_only",
    maxAgeMs: parent.deadline - parent.received_at,
    payload: Buffer.from(request.text),
  });
}

/** The request of a turn that only delivers `text`. */
export function plainRequest(text: string, targets: Target[]): TurnRequest {
  return { text, targets, notices: [], skills: [], skillsRequired: false, origin: {} };
}

export interface Post extends Pick<TurnRequest, "text" | "targets" | "question" | "sendsFiles"> {
  /** Tells it from the parent's other posts. */
  name: string;
}

/** Sends a message on a turn's behalf, apart from its reply. Returns the id of the turn that delivers it. */
export async function post(tx: Db, ledger: Taker, parent: Turn, { name, ...message }: Post): Promise<string> {
  const id = `${parent.id}-${name}`;
  await spawn(
    tx,
    ledger,
    parent,
    id,
    { ...plainRequest(message.text, message.targets), ...message },
    `posts:${parent.id}`,
  );
  return id;
}

/** Tells a chat how its message stands: once for each turn and `name`, and again after a retry. */
export async function tellChat(tx: Db, ledger: Taker, turn: Turn, name: string, text: string): Promise<void> {
  if (turn.source === "webhook" || turn.kind === "deliver_only") return;
  const targets = (await findRequest(tx, turn.id))?.audience?.targets ?? [];
  if (targets.length > 0) await post(tx, ledger, turn, { name: `${name}-${turn.retries}`, text, targets });
}
