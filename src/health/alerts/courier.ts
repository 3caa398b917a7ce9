import { Fault } from "../../base/errors.ts";
import { DAY } from "../../base/time.ts";
import type { ChannelProfile } from "../../channels/inlet.ts";
import { OUTLETS } from "../../channels/outlets.ts";
import { newTurnId } from "../../ledger/ids.ts";
import { readEntry } from "../../ledger/inbox.ts";
import { insertTurn } from "../../ledger/insert.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { plainRequest } from "../../ledger/posts.ts";
import type { Db, Target } from "../../ledger/types.ts";
import { ALERT_SOURCE } from "../backlog.ts";

/**
 * Puts an alert into the ledger, past any full backlog. As an awaited turn it fails where another would be parked, and
 * so is no parked work to alert on.
 */
export async function postAlert(tx: Db, ledger: Ledger, id: string, text: string, target: Target): Promise<void> {
  await insertTurn(tx, ledger, {
    ...{ id, deliveryId: id, conversation: id, source: ALERT_SOURCE, route: target.channel, kind: "deliver_only" },
    ...{ maxAgeMs: DAY, payload: Buffer.from(text), request: { ...plainRequest(text, [target]), watched: true } },
  });
}

export type Fate = { kind: "arrived" | "dropped" } | { kind: "pending" | "failed"; cause: string | null };

export async function fateOf(db: Db, id: string): Promise<Fate> {
  const turn = await readEntry(db, id);
  if (!turn || turn.status === "cancelled") return { kind: "dropped" };
  if (turn.status === "delivered") return { kind: "arrived" };
  return { kind: turn.status === "failed" ? "failed" : "pending", cause: turn.cause };
}

/** For when the outbox is the thing that is broken. @throws Fault */
export async function sendDirectly(
  { settings, log }: ChannelProfile,
  text: string,
  { channel, address }: Target,
  signal: AbortSignal,
): Promise<void> {
  const outlet = OUTLETS.get(channel);
  if (!outlet) throw new Fault("permanent", `This version of Kerux cannot send to ${channel}.`);
  const turnId = newTurnId();
  for (const [at, body] of (await outlet.split(text, { settings, sendsFiles: false })).entries())
    await outlet.send(address, body, { settings, log, turnId, partId: `${turnId}.0.${at + 1}`, signal });
}
