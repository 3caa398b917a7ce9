import { EventEmitter } from "node:events";
import { StorageError } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import type { Db, Store } from "../store/store.ts";
import type { Turn, TurnKind } from "./types.ts";

interface Signals {
  /** Fired inside the write that adds the work, so that claiming it shares that write's commit. */
  turnsDue: [kind: TurnKind];
  partsDue: [];
  /** Fired after the commit. */
  parked: [turn: Turn, reason: string];
  /** A send of this turn's reply was recorded, whichever way it went. */
  sendRecorded: [turnId: string];
}

/** One profile's view of the store, and the signals that its workers wait on. */
export class Ledger extends EventEmitter<Signals> {
  constructor(
    readonly store: Store,
    readonly profile: string,
  ) {
    super();
    // Every waiting deliver_only request listens.
    this.setMaxListeners(0);
  }

  /**
   * A write that outlasts a storage fault. Workers use it, so that a reply which is already paid for,
   * or a send which has already happened, is not repeated once the disk has room again.
   */
  async persist<T>(signal: AbortSignal, work: (tx: Db) => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await this.store.write(work);
      } catch (error) {
        if (!(error instanceof StorageError) || signal.aborted) throw error;
        await sleep(SECOND);
      }
    }
  }

  /** Ends every wait for the operator now, and with `everyTurn` also the turns' waits for a provider. */
  async endWaits({ everyTurn }: { everyTurn: boolean }): Promise<void> {
    await this.store.write(async (tx) => {
      for (const table of ["turns", "outbox"] as const) {
        await tx
          .updateTable(table)
          .set({ due_at: Date.now() })
          .where("profile", "=", this.profile)
          .where("due_at", ">", Date.now())
          .where("needs_setup", ">=", everyTurn && table === "turns" ? 0 : 1)
          .execute();
      }
    });
    this.wakeWorkers();
  }

  wakeWorkers(): void {
    this.emit("turnsDue", "agent");
    this.emit("turnsDue", "deliver_only");
    this.emit("partsDue");
  }
}
