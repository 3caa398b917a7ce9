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
import { describeShut } from "../channels/webhook/route-review.ts";
import type { Route } from "../channels/webhook/routes.ts";
import type { WebhookProfile } from "../channels/webhook/types.ts";
import type { Settings } from "../home/settings.ts";
import { recoverTurns } from "../ledger/claims.ts";
import { Dispatcher, type RunTurn } from "../ledger/dispatcher.ts";
import { countBacklog } from "../ledger/inbox.ts";
import { openIncidents } from "../ledger/incidents.ts";
import { Intake } from "../ledger/intake.ts";
import { Ledger } from "../ledger/ledger.ts";
import { Monitor } from "../ledger/monitor.ts";
import { pruneKeys } from "../ledger/prune.ts";
import { Sender } from "../ledger/sender.ts";
import { loadWire } from "../models/call.ts";
import { resolveModels } from "../models/resolve.ts";
import { SKILL_FINDINGS } from "../skills/render.ts";
import type { Store } from "../store/store.ts";
import { createSend, DELIVERY_FINDINGS } from "./delivery.ts";
import { Listener } from "./listener.ts";
import { reviewModels } from "./model-health.ts";
import type { Setup } from "./setup.ts";
import { TurnRunner } from "./turns.ts";

// A stop takes at most their sum, 7 s.
const TURN_GRACE = 3 * SECOND;
const OUTBOX_GRACE = SECOND;
const SEND_GRACE = 3 * SECOND;

const DELIVER_ONLY_SLOTS = 32;
const SKILL_AUDIT_INTERVAL = 10 * SECOND;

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
  #told = new Set<string>();
  #nextSkillAudit = 0;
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

    const runner = new TurnRunner(setup, this.monitor, log);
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
    this.#review();
  }

  work(): void {
    this.#inBackground("resume waiting work", this.ledger.wakeSetupWaits());
  }

  refresh(): void {
    if (!this.setup.refresh()) return;
    if (this.setup.brokenFiles.length === 0) this.log.always("info", "Settings reloaded");
    this.#review();
    this.#inBackground("move the webhook server", this.listener.sync());
    this.work();
  }

  /** Once a second. */
  async tick(): Promise<void> {
    this.refresh();
    await this.listener.sync();
    const { fault } = this.host.store;
    // Raising it writes, which is also the test of whether storage is back.
    if (fault) return this.monitor.raise({ finding: "storage.unavailable", subject: "kerux.db", evidence: fault });
    if (this.monitor.reconcile({ findings: ["storage.unavailable"] })) this.work();

    const now = Date.now();
    if (now >= this.#nextSkillAudit || this.monitor.has({ findings: SKILL_FINDINGS })) {
      this.#nextSkillAudit = now + SKILL_AUDIT_INTERVAL;
      if (this.monitor.reconcile({ findings: SKILL_FINDINGS }, this.setup.skillProblems())) this.work();
    }
    // With nothing left to send, no success could ever show that a channel works again.
    const channels = { findings: DELIVERY_FINDINGS };
    if (this.monitor.has(channels) && (await countBacklog(this.host.store.read, this.name)).owed === 0)
      this.monitor.reconcile(channels);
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

  #review(): void {
    const { settings, setup, monitor } = this;
    const notices = setup.notices();
    for (const { level, message } of notices.filter((notice) => !this.#told.has(notice.message))) {
      this.log[level === "info" ? "info" : "warn"](message);
    }
    this.#told = new Set(notices.map(({ message }) => message));

    const shut = [...setup.routes.values()].flatMap((route): Problem[] => {
      if (route.state === "open" || route.state === "disabled") return [];
      return [{ finding: "webhook.route_invalid", subject: route.name, evidence: describeShut(route, settings) }];
    });
    const scriptFaults = monitor.open.filter(
      ({ finding, subject }) => finding === "webhook.script_failed" && setup.routes.has(subject.split("/")[0] ?? ""),
    );
    const findings = [
      "config.",
      "webhook.subscriptions_invalid",
      "webhook.route_invalid",
      "webhook.script_failed",
      ...SKILL_FINDINGS,
    ];
    monitor.reconcile({ findings }, [...setup.brokenFiles, ...shut, ...scriptFaults, ...setup.skillProblems()]);
    reviewModels(monitor, settings);
  }

  /** Loads the libraries that this profile's first turn will need. */
  async preload(): Promise<void> {
    const [main] = resolveModels(this.settings).chain;
    if (main.kind === "model") await loadWire(main.wire);
    for (const { deliver } of this.setup.openRoutes) await OUTLETS.get(deliver)?.preload?.();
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
