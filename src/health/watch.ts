import { setMaxListeners } from "node:events";
import { messageOf, StorageError } from "../base/errors.ts";
import type { Problem } from "../base/findings.ts";
import type { Supervised } from "../base/pulse.ts";
import { MINUTE, SECOND } from "../base/time.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import { milliseconds } from "../home/fields.ts";
import { storedIncidents } from "../ledger/incidents.ts";
import { describeTarget } from "../ledger/outbox.ts";
import { Alerts } from "./alerts/alerts.ts";
import { ClusterAlerts } from "./alerts/cluster-alerts.ts";
import type { Trouble } from "./alerts/episodes.ts";
import { alertTargets } from "./alerts/targets.ts";
import { oldestWork, thrifty, type Unfinished } from "./backlog.ts";
import { Checkup } from "./checkup.ts";
import { WakingClock } from "./clock.ts";
import { MemoryTrend } from "./memory.ts";
import { NodeWatch } from "./node-watch.ts";
import { Ping } from "./ping.ts";
import { Sampler } from "./samples.ts";
import { STALLED, stallsIn } from "./stall.ts";
import { STORAGE_FINDINGS } from "./storage.ts";
import { SuccessRecord } from "./successes.ts";
import { Supervisor } from "./supervisor.ts";
import { VITALS_INTERVAL, type Vitals, VitalsFile } from "./vitals.ts";

const ROUND = SECOND;
/** No part is expected to come round until every profile of the process has started, or this has passed. */
const LONGEST_START = 10 * MINUTE;
/** An alert needs both to get through the outbox. */
const OUTBOX_PARTS = ["dispatcher/deliver_only", "sender"];

export interface Watched {
  profile: ChannelProfile;
  parts: readonly Supervised[];
  /** The watches of the process, this one among them. */
  all: Set<Watch>;
  /** Faults of the process as a whole. */
  shared(): Problem[];
  webhookUrl(): string | undefined;
  describe(): Pick<Vitals, "channels" | "providers">;
}

/** Looks at one profile each second, on a timer of its own so that no part that it looks at can hold it up. */
export class Watch {
  readonly #profile: ChannelProfile;
  readonly #clock = new WakingClock();
  readonly #memory = new MemoryTrend();
  readonly #stopping = new AbortController();
  readonly #supervisor: Supervisor;
  readonly #alerts: Alerts | ClusterAlerts;
  /** In a cluster, it takes the place of the file. */
  readonly #node: NodeWatch | undefined;
  readonly #checkup: Checkup;
  readonly #ping: Ping;
  readonly #file: VitalsFile;
  readonly #sampler: Sampler;
  readonly #successes: SuccessRecord;
  readonly oldestWork: () => Promise<Unfinished[]>;
  #timer: NodeJS.Timeout | undefined;
  #soon: NodeJS.Immediate | undefined;
  #isEngaged = false;
  #isLooking = false;
  /** The open incidents that the ledger has, and the monitor may lack. */
  #stored: Problem[] = [];
  #isReplyOwed = false;
  #written = { at: Number.NEGATIVE_INFINITY, hasFailed: false };

  constructor(private readonly watched: Watched) {
    const { profile, parts } = watched;
    const { signal } = this.#stopping;
    setMaxListeners(0, signal);
    this.#profile = profile;
    this.#supervisor = new Supervisor(parts, profile.monitor, profile.log);
    const { cluster } = profile.ledger.store;
    this.#alerts = cluster ? new ClusterAlerts(profile, cluster, signal) : new Alerts(profile, signal);
    this.#node =
      cluster &&
      new NodeWatch(profile, cluster, () => ({
        ...{ isUp: this.#isEngaged, webhookUrl: watched.webhookUrl(), vitals: this.vitals() },
        shared: this.#isFirst ? watched.shared() : [],
      }));
    this.#checkup = new Checkup(profile, signal);
    this.#ping = new Ping(profile, signal);
    this.#file = new VitalsFile(profile.settings.home);
    this.#sampler = new Sampler(profile.ledger, profile.log, cluster?.node);
    this.#successes = new SuccessRecord(profile);
    this.oldestWork = thrifty(() => oldestWork(profile.ledger.store.read, profile.name));
  }

  /** False once restarting a stuck part has not helped. An outage elsewhere, or a full disk, leaves it true. */
  get isProgressing(): boolean {
    return !this.#supervisor.isHopeless;
  }

  /** Who hears of this profile's faults: its own targets, else those of the profile that speaks for it. */
  get #listeners(): string[] {
    const teller = this.#canTell ? this : this.#lead;
    return teller ? alertTargets(teller.#profile.settings).first.map(describeTarget) : [];
  }

  /** It keeps what is true of the whole process. */
  get #isFirst(): boolean {
    return this.watched.all.values().next().value === this;
  }

  get #canTell(): boolean {
    return alertTargets(this.#profile.settings).first.length > 0;
  }

  /** The first profile that has a target also tells of the process's faults, and of the profiles that have none. */
  get #lead(): Watch | undefined {
    return [...this.watched.all].find((watch) => watch.#canTell);
  }

  async start(): Promise<void> {
    await this.#successes.load();
    if (this.#alerts instanceof Alerts) await this.#alerts.load();
    this.watched.all.add(this);
    this.#timer = setInterval(() => this.#round(), ROUND);
    this.publish();
  }

  /** It is being served. Once this resolves, the other nodes and every command know of it. */
  async announce(): Promise<void> {
    await this.#node?.publish();
    await this.#node?.succeed().catch((error: unknown) => this.#profile.log.couldNot("look for lost nodes", error));
  }

  /** The start is over. */
  engage(): void {
    if (this.#isEngaged) return;
    this.#isEngaged = true;
    void this.#node?.publish();
  }

  /** Nothing is restarted or alerted on from here on, and a stop that hangs shows as a frozen gateway. */
  halt(): void {
    clearInterval(this.#timer);
    this.#stopping.abort();
    this.watched.all.delete(this);
  }

  async close(): Promise<void> {
    if (!this.#timer) return;
    this.#successes.save();
    this.#sampler.save();
    if (this.#node) await this.#node.leave();
    else this.#file.remove();
  }

  vitals(): Vitals {
    const { ledger, monitor } = this.#profile;
    const { rss, heapUsed: heap } = process.memoryUsage();
    const supervisor = this.#supervisor;
    return {
      ...{ pid: process.pid, at: Date.now(), startedAt: Math.round(performance.timeOrigin), memory: { rss, heap } },
      ...this.watched.describe(),
      parts: supervisor.parts.flatMap(({ name, pulse }) =>
        pulse ? [{ name, workedAt: pulse.succeededAt, isStuck: supervisor.isStuck(name) }] : [],
      ),
      alertTargets: this.#listeners,
      unstored: ledger.store.fault ? monitor.open : monitor.within({ findings: ["cluster.url_changed"] }),
    };
  }

  /** Renews the record that `kerux status` reads. */
  publish(): void {
    const { hasFailed } = this.#written;
    this.#written = { at: this.#clock.now, hasFailed: false };
    if (this.#node) return void this.#node.publish();
    try {
      this.#file.write(this.vitals());
    } catch (error) {
      this.#written.hasFailed = true;
      if (!hasFailed)
        this.#profile.log.always("warn", `\`kerux status\` will take this gateway for frozen: ${messageOf(error)}`);
    }
  }

  /** For a change that the other nodes should not have to wait for. Many in one tick cost one report. */
  publishSoon(): void {
    if (!this.#timer || this.#stopping.signal.aborted) return;
    this.#soon ??= setImmediate(() => {
      this.#soon = undefined;
      this.publish();
    });
  }

  #round(): void {
    const elapsedMs = this.#clock.step();
    const { now } = this.#clock;
    const { log } = this.#profile;
    if (now - this.#written.at > VITALS_INTERVAL - ROUND / 2) this.publish();
    try {
      this.#supervise(now, elapsedMs);
    } catch (error) {
      log.error("Could not supervise the gateway's parts", error);
    }
    // A server that does not answer holds each look up for long, and its outage must be told meanwhile.
    if (this.#node && this.#profile.ledger.store.fault) this.#alerts.check(this.#news(), now, false);
    if (this.#isLooking) return;
    this.#isLooking = true;
    const looking = this.#readLedger().finally(() => {
      this.#isLooking = false;
      if (!this.#stopping.signal.aborted) this.#alerts.check(this.#news(), now, this.#isOutboxWorking);
    });
    log.inBackground("look for trouble to alert on", looking);
  }

  #supervise(now: number, elapsedMs: number): void {
    const { ledger, monitor } = this.#profile;
    if (!this.#isEngaged && now < LONGEST_START) return;
    this.#supervisor.check(now, elapsedMs);
    this.#memory.note(now, process.memoryUsage.rss());
    const { problem } = this.#memory;
    monitor.reconcile({ findings: ["gateway.memory_growing"] }, problem && this.#isFirst ? [problem] : []);
    if (this.#alerts instanceof Alerts || this.#alerts.hasTakenOver) {
      this.#checkup.check(now, this.#isFirst);
      this.#ping.check(now, !this.#supervisor.isStuck() && !ledger.store.fault && !monitor.has(STALLED));
    }
    this.#successes.check(now);
  }

  get #isOutboxWorking(): boolean {
    return !this.#profile.ledger.store.fault && !OUTBOX_PARTS.some((name) => this.#supervisor.isStuck(name));
  }

  async #readLedger(): Promise<void> {
    const { ledger, monitor, settings, name } = this.#profile;
    try {
      const work = await this.oldestWork();
      if (!this.#stopping.signal.aborted) this.#sampler.note(work[0] ? Date.now() - work[0].since : 0);
      this.#stored = await storedIncidents(ledger.store.read, name, this.#node ? undefined : "turn.parked");
      await this.#node?.look([...this.watched.all].some((watch) => watch.#profile.leads));
      this.#isReplyOwed = work.some(({ state }) => state === "owed");
      monitor.reconcile(STALLED, stallsIn(work, this.#clock, milliseconds(settings.config.alerts.stall_after)));
    } catch (error) {
      // What was last read stands, and the alert about storage needs no more.
      if (!(error instanceof StorageError)) throw error;
    }
  }

  #news(): Trouble[] {
    const isLead = this.#lead === this;
    const isShared = ({ finding }: Problem): boolean =>
      STORAGE_FINDINGS.includes(finding) || finding === "cluster.node_lost";
    const others = isLead ? [...this.watched.all].filter((watch) => !watch.#canTell) : [];
    const profile = this.#profile.name;
    return [
      ...this.#troubles().filter((trouble) => isLead || !isShared(trouble)),
      ...others.flatMap((watch) => watch.#troubles().filter((trouble) => !isShared(trouble))),
      ...(isLead && !this.#node ? this.watched.shared().map((problem) => ({ ...problem, profile })) : []),
    ];
  }

  #troubles(): Trouble[] {
    const { monitor, settings, name } = this.#profile;
    const isStorage = ({ finding }: Problem): boolean => STORAGE_FINDINGS.includes(finding);
    // Each node tells of its own way to the database.
    const open = this.#node
      ? [...monitor.open.filter(isStorage), ...this.#node.incidents.filter((each) => !isStorage(each))]
      : monitor.open;
    return (
      [...open, ...this.#stored]
        // When only an alert is held up, that is no news for another alert.
        .filter(({ finding }) => finding !== "delivery.failing" || this.#isReplyOwed)
        .map(({ finding, subject, evidence }) => ({
          finding,
          subject,
          evidence: settings.mask(evidence),
          profile: name,
        }))
    );
  }
}
