import type { IncomingMessage } from "node:http";
import type { ApiProfile } from "../api/types.ts";
import type { Problem } from "../base/findings.ts";
import type { Lock } from "../base/lock.ts";
import type { Log } from "../base/log.ts";
import type { LogRecord } from "../base/log-record.ts";
import { memoize } from "../base/records.ts";
import { plural } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { OUTLETS } from "../channels/outlets.ts";
import type { OpenRoute, Route } from "../channels/webhook/routes.ts";
import type { WebhookProfile } from "../channels/webhook/types.ts";
import { STORAGE_FINDINGS, storageProblem } from "../health/storage.ts";
import { Watch } from "../health/watch.ts";
import { DEFAULT_PROFILE } from "../home/paths.ts";
import type { Settings } from "../home/settings.ts";
import { recoverTurns } from "../ledger/claims.ts";
import { storedIncidents } from "../ledger/incidents.ts";
import type { Intake } from "../ledger/intake.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { Monitor } from "../ledger/monitor.ts";
import { reapRunners } from "../ledger/runners.ts";
import type { Turn } from "../ledger/types.ts";
import { loadWire } from "../models/call.ts";
import { resolveModels } from "../models/resolve.ts";
import type { SkillLibrary } from "../skills/library.ts";
import type { Store } from "../store/store.ts";
import { toolStates } from "../tools/choose.ts";
import { Channel } from "./channel.ts";
import { describeChannels, describeProviders } from "./describe.ts";
import { Housekeeping } from "./housekeeping.ts";
import { INLETS } from "./inlets.ts";
import { Listener } from "./listener.ts";
import { Membership } from "./membership.ts";
import { describeChain } from "./model-health.ts";
import { openLog } from "./profile-log.ts";
import type { Setup } from "./setup.ts";
import { Ticker } from "./ticker.ts";
import { Upkeep } from "./upkeep.ts";
import { TURN_GRACE, Workers } from "./workers.ts";

export interface Host {
  store: Store;
  /** As it was at the start. */
  databaseUrl: string | undefined;
  findProfile(name: string): WebhookProfile | undefined;
  /** Faults of the process as a whole. */
  problems(): Problem[];
  echo(profile: string, record: LogRecord): void;
}

/** What may keep one node from taking a message, while another would take it. */
const OF_A_NODE = ["webhook.not_listening", "api.not_listening", "gateway.part_stuck", "gateway.not_served"];
const isOfThisNode = ({ finding }: Problem): boolean => OF_A_NODE.includes(finding);

const watchesOf = memoize((_: Host) => new Set<Watch>());

/** One profile at work: builds its parts, joins them, and keeps them in step with its files. */
export class Profile implements WebhookProfile, ApiProfile {
  readonly name: string;
  readonly log: Log;
  readonly ledger: Ledger;
  readonly intake: Intake;
  readonly monitor: Monitor;
  readonly listener: Listener;
  readonly channels: Channel[];
  readonly #workers: Workers;
  readonly #upkeep: Upkeep;
  readonly #housekeeping: Housekeeping;
  readonly #ticker: Ticker;
  readonly #watch: Watch;
  /** Names of the default profile's routes that have sent a turn here. */
  readonly #visitors = new Set<string>();
  #membership: Membership | undefined;

  constructor(
    readonly setup: Setup,
    private readonly lock: Lock,
    private readonly host: Host,
  ) {
    this.name = setup.home.profile;
    const log = openLog(setup, (record) => host.echo(this.name, record), host.store.cluster?.node);
    const ledger = new Ledger(host.store, this.name);
    this.#workers = new Workers(setup, ledger, log, {
      findRoute: (name, owner) => this.#routeOf(name, owner),
      refresh: () => this.refresh(),
    });
    const { intake, monitor } = this.#workers;
    [this.log, this.ledger, this.intake, this.monitor] = [log, ledger, intake, monitor];
    this.listener = new Listener({
      profile: this,
      findProfile: (name) => host.findProfile(name),
      problems: () => this.problems(),
      metrics: (request) => this.metrics(request),
    });
    this.channels = Array.from(INLETS, ([name, inlet]) => new Channel(name, inlet, this));
    this.#upkeep = new Upkeep({
      setup,
      ledger,
      intake,
      monitor,
      log,
      databaseUrl: host.databaseUrl,
      guestRoutes: () => this.#guestRoutes(),
    });
    this.#housekeeping = new Housekeeping({ setup, ledger, monitor, log });
    this.#ticker = new Ticker(() => this.#tick(), log);
    this.#watch = new Watch({
      profile: this,
      parts: [this.#ticker, this.listener, ...this.channels, ...this.#workers.parts],
      all: watchesOf(host),
      shared: () => host.problems(),
      webhookUrl: () => this.listener.url,
      describe: () => ({
        channels: describeChannels(this.listener, this.channels, monitor),
        providers: describeProviders(this.settings, monitor),
        mcp: this.#workers.mcp.vitals(),
      }),
    });
    if (host.store.cluster) monitor.node = { leads: () => this.leads, changed: () => this.#watch.publishSoon() };
    ledger.on("started", ({ turn }) => {
      if (turn.attempts !== 1 || turn.parent_id) return;
      // A watched turn's start is announced on every node, and counts on the one that runs it.
      queueMicrotask(() => {
        if (!host.store.cluster || this.running.includes(turn)) monitor.worked("received", turn.source);
      });
    });
  }

  get settings(): Settings {
    return this.setup.settings;
  }

  get routes(): ReadonlyMap<string, Route> {
    return this.setup.routes;
  }

  get leads(): boolean {
    return this.#membership?.leads ?? !this.host.store.cluster;
  }

  skillsFor(platform: string): SkillLibrary {
    return this.setup.skillsFor(platform);
  }

  async syncChannels(): Promise<void> {
    await Promise.all(this.channels.map((channel) => channel.sync()));
    this.#watch.publish();
  }

  /** Takes over what the last process left. No turn runs until `work` is called. */
  async recover(): Promise<void> {
    const { cluster } = this.host.store;
    const fields = { profile: this.name, pid: process.pid, version: VERSION };
    this.log.always("info", "Gateway started", fields);
    // In a cluster, the node that leads does.
    if (!cluster) await this.monitor.load();
    this.#membership = cluster && (await Membership.join(cluster, this.ledger, this.log));
    // In a cluster, a running turn may be a live node's. pg-boss brings back the others.
    const resumed = cluster ? 0 : await recoverTurns(this.ledger);
    if (resumed > 0)
      this.log.always("warn", `The last gateway did not stop cleanly. Resuming ${plural(resumed, "turn")}.`);
    this.monitor.reconcile({ findings: ["gateway.not_served"] });
    this.#upkeep.reviewSettings();
    await this.#watch.start();
  }

  announce(): Promise<void> {
    return this.#watch.announce();
  }

  /** The turns that this process is running. */
  get running(): Turn[] {
    return this.#workers.running;
  }

  work({ everyTurn = false } = {}): void {
    this.log.inBackground("resume waiting work", this.ledger.endWaits({ everyTurn }));
  }

  refresh(): void {
    const modelsBefore = describeChain(this.settings);
    if (!this.setup.refresh()) return;
    if (this.setup.brokenFiles.length === 0) this.log.always("info", "Settings reloaded");
    this.#upkeep.reviewSettings();
    this.log.inBackground("move the webhook server", this.listener.sync());
    // What one provider asked us to wait for does not bind another.
    this.work({ everyTurn: describeChain(this.settings) !== modelsBefore });
  }

  /** Once a second. */
  tick(): Promise<void> {
    this.#watch.engage();
    return this.#ticker.tick();
  }

  async #tick(): Promise<void> {
    this.refresh();
    this.#workers.mcp.sync();
    // Each has a pulse of its own, so that one that hangs is not taken for the tick.
    for (const way of [this.listener, ...this.channels]) this.log.inBackground(`tend ${way.name}`, way.sync());
    this.log.inBackground("clear up after terminal chats", reapRunners(this.ledger, this.setup.home.dir));
    if (await this.#upkeep.check()) this.work();
    if (this.leads) this.#housekeeping.tick();
  }

  /** False once a part is stuck and restarting it has not helped, so that only a new process is left to try. */
  isProgressing(): boolean {
    return this.#watch.isProgressing;
  }

  async metrics(request: IncomingMessage): Promise<Response> {
    const { serveMetrics } = await import("../health/metrics.ts");
    return serveMetrics(request, this, this.#watch);
  }

  /** What does not finish in time stays in the ledger, and resumes at the next start. */
  async stop(): Promise<void> {
    this.log.always("info", "Gateway stopping");
    this.#watch.halt();
    const ways = [this.listener, ...this.channels];
    await Promise.all([...ways.map((way) => way.close(TURN_GRACE)), this.#workers.stop(), this.#housekeeping.stop()]);
    await this.#watch.close();
    this.#membership?.leave();
    this.log.always("info", "Gateway stopped");
    this.log.close();
    this.lock.release();
  }

  /** Loads the libraries that this profile's first turn will need. */
  async preload(): Promise<void> {
    const [main] = resolveModels(this.settings).chain;
    if (main.kind === "model") await loadWire(main.wire);
    if (this.setup.openRoutes.length > 0) await toolStates(this.settings, "webhook");
    for (const { channel } of this.setup.openRoutes.flatMap(({ targets }) => targets))
      await OUTLETS.get(channel)?.preload?.();
  }

  #routeOf(name: string, owner = this.name): Route | undefined {
    if (owner === this.name) return this.routes.get(name);
    this.#visitors.add(name);
    const profile = this.host.findProfile(owner);
    profile?.refresh();
    return profile?.routes.get(name);
  }

  #guestRoutes(): OpenRoute[] {
    const routes =
      this.name === DEFAULT_PROFILE ? [] : [...(this.host.findProfile(DEFAULT_PROFILE)?.routes.values() ?? [])];
    return routes
      .filter((route) => route.state === "open")
      .filter(({ name, profile }) => profile === this.name || this.#visitors.has(name));
  }

  async problems(): Promise<Problem[]> {
    this.refresh();
    const { store } = this.host;
    const fault = storageProblem(store);
    const known = [
      ...this.monitor.open.filter(({ finding }) => !STORAGE_FINDINGS.includes(finding)),
      ...this.host.problems(),
    ];
    // What is true of all nodes' work would have a load balancer take every node out at once.
    if (store.cluster) return [...(fault ? [fault] : []), ...known.filter(isOfThisNode)];
    if (fault) return [fault, ...known];
    return [...known, ...(await storedIncidents(store.read, this.name, "turn.parked"))];
  }
}
