import type { Log } from "../base/log.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { nodeLock } from "../ledger/nodes.ts";
import { relaySignals } from "../ledger/relay.ts";
import { type Cluster, leadLock, type SoughtLock } from "../store/cluster.ts";

/** A profile's part in a cluster. Every node runs turns and sends, and the one that holds a lock also does the rest. */
export class Membership {
  readonly #stops: (() => void)[];
  #led = false;

  private constructor(
    private readonly presence: SoughtLock,
    private readonly lock: SoughtLock,
    cluster: Cluster,
    ledger: Ledger,
    private readonly log: Log,
  ) {
    this.#stops = [cluster.jobs.supervise(log), relaySignals(ledger, cluster)];
  }

  static async join(cluster: Cluster, ledger: Ledger, log: Log): Promise<Membership> {
    const presence = await cluster.seek(nodeLock(ledger.profile, cluster.node));
    return new Membership(presence, await cluster.seek(leadLock(ledger.profile)), cluster, ledger, log);
  }

  /** Whether this node runs the profile's pollers, scheduler and board. */
  get leads(): boolean {
    const { isHeld } = this.lock;
    if (isHeld !== this.#led)
      this.log.always("info", `This node ${isHeld ? "now leads" : "no longer leads"} the profile`);
    this.#led = isHeld;
    return isHeld;
  }

  leave(): void {
    for (const stop of this.#stops) stop();
    this.lock.release();
    this.presence.release();
  }
}
