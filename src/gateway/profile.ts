import { StorageError } from "../base/errors.ts";
import { CATALOGUE, type Problem } from "../base/findings.ts";
import type { Lock } from "../base/lock.ts";
import { Log, type LogPolicy } from "../base/log.ts";
import { type LogRecord, parseLevel } from "../base/log-record.ts";
import { memoize } from "../base/records.ts";
import type { Mask } from "../base/secrets.ts";
import { plural } from "../base/text.ts";
import { HOUR, SECOND } from "../base/time.ts";
import { VERSION } from "../base/version.ts";
import { OUTLETS } from "../channels/outlets.ts";
import type { OpenRoute, Route } from "../channels/webhook/routes.ts";
import type { WebhookProfile } from "../channels/webhook/types.ts";
import { DEFAULT_PROFILE } from "../home/paths.ts";
import type { Settings } from "../home/settings.ts";
import { recoverTurns } from "../ledger/claims.ts";
import { Dispatcher, type RunTurn } from "../ledger/dispatcher.ts";
import { openIncidents } from "../ledger/incidents.ts";
import { Intake } from "../ledger/intake.ts";
import { Ledger } from "../ledger/ledger.ts";
import { Monitor } from "../ledger/monitor.ts";
import { pruneKeys } from "../ledger/prune.ts";
import { Sender } from "../ledger/sender.ts";
import { loadWire } from "../models/call.ts";
import { resolveModels } from "../models/resolve.ts";
import type { Store } from "../store/store.ts";
import { createSend } from "./delivery.ts";
import { Listener } from "./listener.ts";
import { describeChain } from "./model-health.ts";
import type { Setup } from "./setup.ts";
import { TurnRunner } from "./turns.ts";
import { Upkeep } from "./upkeep.ts";

// A stop takes at most their sum, 7 s, and a moment for the last HTTP answers.
const TURN_GRACE = 3 * SECOND;
const OUTBOX_GRACE = SECOND;
const SEND_GRACE = 3 * SECOND;

const DELIVER_ONLY_SLOTS = 32;

export interface Host {
  store: Store;
  findProfile(name: string): WebhookProfile | undefined;
  /** Faults of the process as a whole. */
  problems(): Problem[];
  echo(profile: string, record: LogRecord): void;
}

const logPolicyOf = memoize(({ config: { logging }, mask }: Settings): LogPolicy => {
  return {
    level: parseLevel(logging.level) ?? "info",
    maxBytes: logging.max_size_mb * 2 ** 20,
    backups: logging.backup_count,
    mask,
  };
});

/** One profile at work: builds its parts, joins them, and keeps them in step with its files. */
export class Profile implements WebhookProfile {
  readonly name: string;
  readonly log: Log;
  readonly ledger: Ledger;
  readonly intake: Intake;
  readonly monitor: Monitor;
  readonly listener: Listener;
  readonly #dispatchers: Dispatcher[];
  readonly #sender: Sender;
  readonly #upkeep: Upkeep;
  /** Names of the default profile's routes that have sent a turn here. */
  readonly #visitors = new Set<string>();
  #nextPrune = 0;

  constructor(
    readonly setup: Setup,
    private readonly lock: Lock,
    private readonly host: Host,
  ) {
    this.name = setup.home.profile;
    const mask: Mask = (text) => setup.settings.mask(text);
    const log = new Log(
      setup.home.log,
      () => logPolicyOf(setup.settings),
      (record) => host.echo(this.name, record),
    );
    this.log = log;
    this.ledger = new Ledger(host.store, this.name);
    this.intake = new Intake(this.ledger, () => setup.settings.config.gateway.max_backlog);
    this.monitor = new Monitor(this.ledger, mask, log);
    this.listener = new Listener({
      profile: this,
      findProfile: (name) => host.findProfile(name),
      problems: () => this.#problems(),
    });

    const runner = new TurnRunner(setup, this.monitor, log, (name, owner) => this.#routeOf(name, owner));
    const { ledger, intake, monitor } = this;
    this.#upkeep = new Upkeep({ setup, ledger, intake, monitor, log, guestRoutes: () => this.#guestRoutes() });
    const run: RunTurn = (claim, journal, signal) => {
      // An operator mends a file and retries at once, sooner than the next tick.
      if (claim.turn.retries > 0) this.refresh();
      return runner.run(claim, journal, signal);
    };
    const shared = { run, mask, log };
    this.#dispatchers = [
      new Dispatcher(this.ledger, {
        ...shared,
        kind: "agent",
        slots: () => setup.settings.config.gateway.max_concurrent_turns,
      }),
      // Slots of their own, so that an alert never queues behind slow models.
      new Dispatcher(this.ledger, { ...shared, kind: "deliver_only", slots: () => DELIVER_ONLY_SLOTS }),
    ];
    this.#sender = new Sender(this.ledger, createSend(setup, this.monitor, log), mask, log);
    this.ledger.on("parked", ({ id, route }, reason) => {
      log.always("error", `Turn parked: ${reason}`, {
        turn: id,
        route,
        incident: "turn.parked",
        remedy: `kerux inbox retry ${id}`,
      });
    });
  }

  get settings(): Settings {
    return this.setup.settings;
  }

  get routes(): ReadonlyMap<string, Route> {
    return this.setup.routes;
  }

  /** Takes over what the last process left. No turn runs until `work` is called. */
  async recover(): Promise<void> {
    this.log.always("info", "Gateway started", { profile: this.name, pid: process.pid, version: VERSION });
    await this.monitor.load();
    const resumed = await recoverTurns(this.ledger);
    if (resumed > 0)
      this.log.always("warn", `The last gateway did not stop cleanly. Resuming ${plural(resumed, "turn")}.`);
    this.monitor.reconcile({ findings: ["gateway.not_served"] });
    this.#upkeep.reviewSettings();
  }

  work({ everyTurn = false } = {}): void {
    this.#inBackground("resume waiting work", this.ledger.endWaits({ everyTurn }));
  }

  refresh(): void {
    const modelsBefore = describeChain(this.settings);
    if (!this.setup.refresh()) return;
    if (this.setup.brokenFiles.length === 0) this.log.always("info", "Settings reloaded");
    this.#upkeep.reviewSettings();
    this.#inBackground("move the webhook server", this.listener.sync());
    // What one provider asked us to wait for does not bind another.
    this.work({ everyTurn: describeChain(this.settings) !== modelsBefore });
  }

  /** Once a second. */
  async tick(): Promise<void> {
    this.refresh();
    await this.listener.sync();
    if (await this.#upkeep.check()) this.work();
    const now = Date.now();
    if (now >= this.#nextPrune) {
      this.#nextPrune = now + HOUR;
      this.#inBackground("forget old duplicate keys", pruneKeys(this.ledger));
    }
  }

  /** Another process has written: a command may have retried or cancelled something. */
  noticeOutsideChange(): void {
    this.ledger.wakeWorkers();
    for (const dispatcher of this.#dispatchers)
      this.#inBackground("look for cancelled turns", dispatcher.dropLostClaims());
  }

  /** What does not finish in time stays in the ledger, and resumes at the next start. */
  async stop(): Promise<void> {
    this.log.always("info", "Gateway stopping");
    await Promise.all([
      this.listener.close(TURN_GRACE),
      ...this.#dispatchers.map((dispatcher) => dispatcher.stop(TURN_GRACE)),
    ]);
    await this.#sender.stop(OUTBOX_GRACE, SEND_GRACE);
    this.log.always("info", "Gateway stopped");
    this.log.close();
    this.lock.release();
  }

  /** Loads the libraries that this profile's first turn will need. */
  async preload(): Promise<void> {
    const [main] = resolveModels(this.settings).chain;
    if (main.kind === "model") await loadWire(main.wire);
    for (const { deliver } of this.setup.openRoutes) await OUTLETS.get(deliver)?.preload?.();
  }

  /** With `multiplex_profiles`, a turn's route belongs to the profile whose server took it. */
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

  async #problems(): Promise<Problem[]> {
    this.refresh();
    const { fault, read } = this.host.store;
    const known = [
      ...this.monitor.open.filter(({ finding }) => finding !== "storage.unavailable"),
      ...this.host.problems(),
    ];
    if (fault) return [{ finding: "storage.unavailable", subject: "kerux.db", evidence: fault }, ...known];
    return [...known, ...(await openIncidents(read, this.name)).filter(({ finding }) => finding === "turn.parked")];
  }

  #inBackground(what: string, work: Promise<unknown>): void {
    work.catch((error: unknown) => {
      if (error instanceof StorageError) this.log.debug(`Could not ${what}: ${CATALOGUE["storage.unavailable"].title}`);
      else this.log.error(`Could not ${what}`, error);
    });
  }
}
