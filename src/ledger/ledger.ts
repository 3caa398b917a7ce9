import { EventEmitter } from "node:events";
import { StorageError } from "../base/errors.ts";
import { memoize } from "../base/records.ts";
import type { Progress, Step } from "../base/steps.ts";
import { SECOND, sleep } from "../base/time.ts";
import type { Jobs } from "../store/cluster.ts";
import type { Db, Store } from "../store/store.ts";
import { type Claim, type Parked, TURN_KINDS, type Turn, type TurnKind } from "./types.ts";

interface Signals {
  /** Fired inside the write that adds the work, so that claiming it shares that write's commit. */
  turnsDue: [kind: TurnKind];
  partsDue: [];
  /** Fired after the commit, like all below. `turn` is the row as it was before. An awaited turn has failed instead. */
  parked: [turn: Turn, reason: string];
  started: [claim: Claim];
  /** A run of this turn or a send of its reply has ended. With no id, any turn may have changed. */
  changed: [turnId?: string];
  /** A step of this turn has been stored. */
  recorded: [turnId: string, step: Step];
  answered: [turn: Turn];
  /** `at` is given when it comes from another node, and so late. */
  progress: [turnId: string, progress: Progress, at?: number];
}

const ledgersOn = memoize((_: Store) => new Set<WeakRef<Ledger>>());

/** One profile's view of the store, and the signals that its workers wait on. */
export class Ledger extends EventEmitter<Signals> {
  /** @param runner "" in the gateway. A terminal chat has a name, and works only on what it accepted itself. */
  constructor(
    readonly store: Store,
    readonly profile: string,
    readonly runner = "",
  ) {
    super();
    // Every waiting caller listens.
    this.setMaxListeners(0);
    ledgersOn(store).add(new WeakRef(this));
    this.on("parked", () => {
      // Its chat is owed a notice, and its parent or its children may be another profile's.
      this.emit("turnsDue", "deliver_only");
      this.wakeOthers();
    });
  }

  /** Where the work comes from when several nodes share it. A terminal chat finds its own in the tables. */
  get jobs(): Jobs | undefined {
    return this.runner ? undefined : this.store.cluster?.jobs;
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
          .where("runner", "=", this.runner)
          .where("due_at", ">", Date.now())
          .where("needs_setup", ">=", everyTurn && table === "turns" ? 0 : 1)
          .execute();
      }
    });
    this.wakeWorkers();
  }

  /** After the commit. */
  announceParked(all: readonly Parked[]): void {
    for (const { turn, reason } of all) this.emit("parked", turn, reason);
    if (all.length > 0) this.wakeWorkers();
  }

  /** After a change that may have made any work due, or cancelled any. */
  wakeWorkers(): void {
    for (const kind of TURN_KINDS) this.emit("turnsDue", kind);
    this.emit("partsDue");
    this.emit("changed");
  }

  /** After a change to another profile's turns. Other processes notice the commit by themselves. */
  wakeOthers(): void {
    const all = ledgersOn(this.store);
    for (const reference of all) {
      const ledger = reference.deref();
      if (!ledger) all.delete(reference);
      else if (ledger !== this) ledger.wakeWorkers();
    }
  }
}
