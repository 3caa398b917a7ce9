import { SECOND } from "../../base/time.ts";
import type { ChannelProfile } from "../../channels/inlet.ts";
import { onNodes } from "../../ledger/nodes.ts";
import type { Cluster } from "../../store/cluster.ts";
import { STORAGE_FINDINGS } from "../storage.ts";
import { Alerts } from "./alerts.ts";
import type { Trouble } from "./episodes.ts";

/** A new lead's pollers need this long to meet what the last one's had met, which would else be told as over. */
const HANDOVER = 3 * SECOND;

/** The node that leads tells of all nodes' trouble. That a node cannot use the database, only it can tell. */
export class ClusterAlerts {
  readonly #own: Alerts;
  /** From taking the lead to losing it. `alerts` is set once what the last lead had told has been read. */
  #term: { since: number; ended: AbortController; alerts?: Alerts } | undefined;

  constructor(
    private readonly profile: ChannelProfile,
    private readonly cluster: Cluster,
    stopped: AbortSignal,
  ) {
    this.#own = new Alerts(profile, stopped, { isFromMemory: true });
    stopped.addEventListener("abort", () => this.#term?.ended.abort());
  }

  /** Whether this node leads, and has taken over from the last that did. */
  get hasTakenOver(): boolean {
    return !!this.#term?.alerts;
  }

  /** Once a second. */
  check(troubles: readonly Trouble[], now: number, isOutboxWorking: boolean): void {
    const { leads, ledger } = this.profile;
    const isOwn = ({ finding }: Trouble): boolean => STORAGE_FINDINGS.includes(finding);
    const own = troubles
      .filter(isOwn)
      .map((each) => ({ ...each, evidence: onNodes([this.cluster.node], each.evidence) }));
    this.#own.check(own, now, false);

    if (!leads) return this.#endTerm();
    const { since, alerts } = this.#term ?? this.#beginTerm(now);
    // Just after an outage, nodes that are only reconnecting look lost.
    if (!this.cluster.isSettled || ledger.store.fault || now - since < HANDOVER) return;
    const shared = troubles.filter((trouble) => !isOwn(trouble));
    alerts?.check(shared, now, isOutboxWorking);
  }

  #beginTerm(now: number): { since: number; alerts?: Alerts } {
    const { monitor, log } = this.profile;
    const term = { since: now, ended: new AbortController() };
    this.#term = term;
    const alerts = new Alerts(this.profile, term.ended.signal);
    const takingOver = Promise.all([alerts.load(), monitor.load()]).then(
      () => Object.assign(term, { alerts }),
      (error: unknown) => {
        // The next check tries again.
        if (this.#term === term) this.#term = undefined;
        throw error;
      },
    );
    log.inBackground("take over the alerts", takingOver);
    return term;
  }

  #endTerm(): void {
    this.#term?.ended.abort();
    this.#term = undefined;
    this.profile.monitor.handOver();
  }
}
