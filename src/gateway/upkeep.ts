import type { Problem } from "../base/findings.ts";
import type { Log } from "../base/log.ts";
import { HOUR, SECOND } from "../base/time.ts";
import { purgeCache } from "../channels/chat/file-cache.ts";
import { pairingProblems } from "../channels/chat/pairing-files.ts";
import { describeShut } from "../channels/webhook/route-review.ts";
import type { OpenRoute } from "../channels/webhook/routes.ts";
import { STORAGE_FINDINGS, storageProblem } from "../health/storage.ts";
import { changeOfLedger } from "../home/ledger-review.ts";
import { saveCursor } from "../ledger/cursors.ts";
import type { Intake } from "../ledger/intake.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Monitor } from "../ledger/monitor.ts";
import { failingChannels } from "../ledger/outbox.ts";
import { readStandingContext } from "../memory/context.ts";
import { mainWindow } from "../models/window.ts";
import { SKILL_FINDINGS } from "../skills/render.ts";
import { DELIVERY_FINDINGS } from "./delivery.ts";
import { reviewModels } from "./model-health.ts";
import type { Setup } from "./setup.ts";

const SKILL_AUDIT_INTERVAL = 10 * SECOND;
const PAIRING = { findings: ["pairing."] };

interface Parts {
  setup: Setup;
  ledger: Ledger;
  intake: Intake;
  monitor: Monitor;
  log: Log;
  /** The one in use. */
  databaseUrl: string | undefined;
  /** Another profile's routes whose turns run here. */
  guestRoutes(): OpenRoute[];
}

/** Keeps a profile's incidents true where no message passes by to show that a fault has come or gone. */
export class Upkeep {
  #told = new Set<string>();
  #nextSkillAudit = 0;
  #nextPurge = 0;
  #trying: Promise<void> | undefined;

  constructor(private readonly parts: Parts) {}

  /** At the start, and after each change of the settings. */
  reviewSettings(): void {
    const { setup, monitor, log } = this.parts;
    const notices = setup.notices();
    for (const { level, message } of notices.filter((notice) => !this.#told.has(notice.message))) {
      log[level === "info" ? "info" : "warn"](message);
    }
    this.#told = new Set(notices.map(({ message }) => message));

    const shut = [...setup.routes.values()].flatMap((route): Problem[] => {
      if (route.state === "open" || route.state === "disabled") return [];
      return [{ finding: "webhook.route_invalid", subject: route.name, evidence: describeShut(route, setup.settings) }];
    });
    const hooks = setup.openRoutes.flatMap(({ name, script, filters }) => [
      script && `${name}/script`,
      filters && `${name}/filter`,
    ]);
    const scriptFaults = monitor
      .within({ findings: ["webhook.script_failed"] })
      .filter(({ subject }) => hooks.includes(subject));
    const findings = ["config.", "webhook.subscriptions_invalid", "webhook.route_invalid", "webhook.script_failed"];
    monitor.reconcile({ findings }, [...setup.brokenFiles, ...shut, ...scriptFaults]);
    this.#auditSkills();
    this.#reviewDatabase();
    reviewModels(monitor, setup.settings);
    monitor.reconcile(PAIRING, pairingProblems(setup.home));
  }

  /** Returns whether something was mended that turns may be waiting for. */
  async check(): Promise<boolean> {
    const { setup, ledger, intake, monitor, log } = this.parts;
    const { read } = ledger.store;
    const storage = { findings: STORAGE_FINDINGS };
    const fault = storageProblem(ledger.store);
    if (fault) {
      // Raising it writes, which is also the test of whether storage is back.
      monitor.replace(storage, fault);
      if (ledger.store.cluster) this.#tryAWrite();
      return false;
    }
    const isStorageBack = monitor.reconcile(storage);

    const backlog = { findings: ["storage.backlog_full"] };
    if (monitor.has(backlog) && (await intake.hasRoom(read))) monitor.reconcile(backlog);

    // One chat's success does not show that another's is over, so the outbox decides.
    const channels = { findings: DELIVERY_FINDINGS };
    if (monitor.has(channels)) {
      const failing = await failingChannels(read, ledger.profile);
      // A token that polls are refused for is no better for there being nothing to send.
      const isStillRefused = ({ finding }: Problem): boolean =>
        finding === "telegram.token_invalid" && monitor.has({ findings: ["telegram.not_receiving"] });
      monitor.reconcile(
        channels,
        monitor.within(channels).filter((open) => failing.includes(open.subject) || isStillRefused(open)),
      );
    }

    if (monitor.has(PAIRING)) monitor.reconcile(PAIRING, pairingProblems(setup.home));
    if (Date.now() >= this.#nextPurge) {
      this.#nextPurge = Date.now() + HOUR;
      log.inBackground("remove old files from the cache", purgeCache(setup.settings, ledger.store.cluster?.files));
    }

    // Otherwise a mended file would count only once a new session began.
    const memory = { findings: ["memory."] };
    const { settings } = setup;
    if (monitor.has(memory)) monitor.reconcile(memory, readStandingContext(settings, mainWindow(settings)).problems);

    // Only the root's files count, and a named profile's settings do not show a change of those.
    if (Date.now() >= this.#nextSkillAudit && setup.home.dir !== setup.home.root) this.#reviewDatabase();
    const isAuditDue = Date.now() >= this.#nextSkillAudit || monitor.has({ findings: SKILL_FINDINGS });
    return (isAuditDue && this.#auditSkills()) || isStorageBack;
  }

  /** A node's incidents do not go through the ledger's writer, so they cannot show that it works again. */
  #tryAWrite(): void {
    const { ledger, log } = this.parts;
    this.#trying ??= ledger.store
      .write((tx) => saveCursor(tx, ledger.profile, "storage_back", Date.now()))
      .catch((error: unknown) => log.couldNot("write to the ledger", error))
      .finally(() => {
        this.#trying = undefined;
      });
  }

  #reviewDatabase(): void {
    const { setup, monitor, databaseUrl } = this.parts;
    const evidence = setup.brokenFiles.length === 0 && changeOfLedger(setup.home, databaseUrl)?.message;
    const finding = "cluster.url_changed";
    monitor.reconcile({ findings: [finding] }, evidence ? [{ finding, subject: "database.url", evidence }] : []);
  }

  #auditSkills(): boolean {
    const { setup, monitor, guestRoutes } = this.parts;
    this.#nextSkillAudit = Date.now() + SKILL_AUDIT_INTERVAL;
    return monitor.reconcile({ findings: SKILL_FINDINGS }, setup.skillProblems(guestRoutes()));
  }
}
