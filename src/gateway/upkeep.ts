import type { Problem } from "../base/findings.ts";
import type { Log } from "../base/log.ts";
import { SECOND } from "../base/time.ts";
import { describeShut } from "../channels/webhook/route-review.ts";
import type { OpenRoute } from "../channels/webhook/routes.ts";
import type { Intake } from "../ledger/intake.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Monitor } from "../ledger/monitor.ts";
import { failingChannels } from "../ledger/outbox.ts";
import { SKILL_FINDINGS } from "../skills/render.ts";
import { DELIVERY_FINDINGS } from "./delivery.ts";
import { reviewModels } from "./model-health.ts";
import type { Setup } from "./setup.ts";

const SKILL_AUDIT_INTERVAL = 10 * SECOND;

interface Parts {
  setup: Setup;
  ledger: Ledger;
  intake: Intake;
  monitor: Monitor;
  log: Log;
  /** Another profile's routes whose turns run here. */
  guestRoutes(): OpenRoute[];
}

/** Keeps a profile's incidents true where no message passes by to show that a fault has come or gone. */
export class Upkeep {
  #told = new Set<string>();
  #nextSkillAudit = 0;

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
    reviewModels(monitor, setup.settings);
  }

  /** Returns whether something was mended that turns may be waiting for. */
  async check(): Promise<boolean> {
    const { ledger, intake, monitor } = this.parts;
    const { fault, read } = ledger.store;
    if (fault) {
      // Raising it writes, which is also the test of whether storage is back.
      monitor.raise({ finding: "storage.unavailable", subject: "kerux.db", evidence: fault });
      return false;
    }
    const isStorageBack = monitor.reconcile({ findings: ["storage.unavailable"] });

    const backlog = { findings: ["storage.backlog_full"] };
    if (monitor.has(backlog) && (await intake.hasRoom(read))) monitor.reconcile(backlog);

    // One chat's success does not show that another's is over, so the outbox decides.
    const channels = { findings: DELIVERY_FINDINGS };
    if (monitor.has(channels)) {
      const failing = await failingChannels(read, ledger.profile);
      monitor.reconcile(
        channels,
        monitor.within(channels).filter(({ subject }) => failing.includes(subject)),
      );
    }

    const isAuditDue = Date.now() >= this.#nextSkillAudit || monitor.has({ findings: SKILL_FINDINGS });
    return (isAuditDue && this.#auditSkills()) || isStorageBack;
  }

  #auditSkills(): boolean {
    const { setup, monitor, guestRoutes } = this.parts;
    this.#nextSkillAudit = Date.now() + SKILL_AUDIT_INTERVAL;
    return monitor.reconcile({ findings: SKILL_FINDINGS }, setup.skillProblems(guestRoutes()));
  }
}
