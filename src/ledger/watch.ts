import { childAbort } from "../base/abort.ts";
import type { Usage } from "../base/messages.ts";
import type { Db } from "../store/store.ts";
import { type Entry, readEntry } from "./inbox.ts";
import type { Ledger } from "./ledger.ts";
import { readSteps, replyIn } from "./steps.ts";

// For callers that wait for a turn. The stored answer is their delivery.

export type Ending = { turnId: string; usage: Usage } & (
  | { state: "answered"; reply: string; cutShort: boolean }
  | { state: "parked" | "failed" | "cancelled"; cause: string }
);

/** Undefined while the turn has not ended. */
export async function readEnding(db: Db, turnId: string): Promise<Ending | undefined> {
  const turn = db.selectFrom("turns").select(["state", "reason"]).where("id", "=", turnId);
  const { state, reason } = (await turn.executeTakeFirst()) ?? { state: "cancelled", reason: "It has been deleted." };
  if (state === "queued" || state === "running" || state === "waiting") return undefined;
  const steps = await readSteps(db, turnId);
  const replies = steps.filter((step) => step.type === "model_reply");
  const paid = [...replies, ...steps.filter((step) => step.type === "summary")];
  const sum = (part: keyof Usage): number => paid.reduce((total, { usage }) => total + (usage?.[part] ?? 0), 0);
  const usage = { input: sum("input"), output: sum("output"), cached: sum("cached") };
  if (state !== "answered") return { turnId, usage, state, cause: reason ?? "" };
  return { turnId, usage, state, reply: replyIn(steps) ?? "", cutShort: replies.at(-1)?.cutShort ?? false };
}

/** Calls `look` now and whenever the turn may have changed, until it gives something or `signal` is aborted. */
export async function watchTurn<T>(
  ledger: Ledger,
  turnId: string,
  look: (db: Db) => Promise<T | undefined>,
  signal?: AbortSignal,
): Promise<T | undefined> {
  let wake = (): void => undefined;
  const onChange = (id = turnId): unknown => id === turnId && wake();
  const onAbort = (): void => wake();
  ledger.on("changed", onChange);
  signal?.addEventListener("abort", onAbort);
  try {
    for (;;) {
      const nextChange = new Promise<void>((resolve) => {
        wake = resolve;
      });
      const found = await look(ledger.store.read);
      if (found !== undefined || signal?.aborted) return found;
      await nextChange;
    }
  } finally {
    ledger.off("changed", onChange);
    signal?.removeEventListener("abort", onAbort);
  }
}

/** `watchTurn`, for at most `patienceMs`. */
export async function watchFor<T>(
  ledger: Ledger,
  turnId: string,
  look: (db: Db) => Promise<T | undefined>,
  patienceMs: number,
  signal: AbortSignal,
): Promise<T | undefined> {
  const limit = childAbort(signal);
  const timer = setTimeout(() => limit.abort(), patienceMs);
  try {
    return await watchTurn(ledger, turnId, look, limit.signal);
  } finally {
    clearTimeout(timer);
    limit.release();
  }
}

/** The turn once its reply has arrived or met a fault. Undefined if neither happens in time. */
export function watchSend(
  ledger: Ledger,
  turnId: string,
  patienceMs: number,
  signal: AbortSignal,
): Promise<Entry | undefined> {
  const look = async (db: Db): Promise<Entry | undefined> => {
    const turn = await readEntry(db, turnId);
    return turn?.status === "delivered" || turn?.cause ? turn : undefined;
  };
  return watchFor(ledger, turnId, look, patienceMs, signal);
}
