import { UserError } from "../base/errors.ts";
import type { FindingId, Problem } from "../base/findings.ts";
import { MINUTE, SECOND } from "../base/time.ts";
import type { ChannelProfile } from "../channels/inlet.ts";
import { milliseconds } from "../home/fields.ts";
import type { Settings } from "../home/settings.ts";
import { BY_DOCTOR } from "../ledger/monitor.ts";
import { type Diagnosis, runDoctor } from "./self.ts";

/** What the doctor finds in small files and /proc, and no message would show before it is too late. */
const CHEAP: readonly FindingId[] = [
  ...(["config.unset_variable", "config.duplicate_key", "config.misplaced_key", "config.misspelt_key"] as const),
  ...(["env.invalid_line", "skills.invalid", "memory.over_limit", "memory.unreadable", "memory.blocked"] as const),
  ...(["cron.skill_missing", "disk.low", "gateway.crashing", "gateway.resources"] as const),
];
const SCOPE = { findings: [""], byDoctor: true };

/** A start has better things to do. */
const FIRST_AFTER = MINUTE;
/** So that a mended fault does not stay on for long. */
const WHILE_OPEN = MINUTE;
const AFTER_A_CHANGE = 5 * SECOND;

/** One at a time, however many profiles this process serves. */
let queue: Promise<unknown> = Promise.resolve();

/** Runs the doctor's cheap checks on a timer, and keeps what they find as incidents. */
export class Checkup {
  #ranAt: number | undefined;
  #ranWith: Settings | undefined;
  #isRunning = false;

  constructor(
    private readonly profile: ChannelProfile,
    private readonly stopped: AbortSignal,
  ) {}

  /** @param isLead it keeps what the profiles share. */
  check(now: number, isLead: boolean): void {
    const { settings, monitor, log } = this.profile;
    const every = milliseconds(settings.config.alerts.doctor_every);
    if (every === 0) return void monitor.reconcile(SCOPE);
    const soon = settings === this.#ranWith ? WHILE_OPEN : AFTER_A_CHANGE;
    const pause = monitor.has(SCOPE) ? Math.min(every, soon) : every;
    if (this.#isRunning || now < (this.#ranAt === undefined ? FIRST_AFTER : this.#ranAt + pause)) return;
    [this.#ranAt, this.#ranWith, this.#isRunning] = [now, settings, true];
    queue = queue
      .then(() => this.#run(isLead))
      .catch((error: unknown) => {
        if (this.stopped.aborted) return;
        if (error instanceof UserError) log.always("warn", `The periodic check-up is skipped. ${error.message}`);
        else log.error("The periodic check-up failed", error);
      })
      .finally(() => {
        this.#isRunning = false;
      });
  }

  async #run(isLead: boolean): Promise<void> {
    const { settings, monitor, log } = this.profile;
    const { findings, checks } = await runDoctor(settings.home, ["--offline", "--only", CHEAP.join()], this.stopped);
    const isOurs = ({ id, severity, profile }: Diagnosis["findings"][number]): boolean =>
      severity !== "info" &&
      (isLead || (!!profile && !id.startsWith("gateway."))) &&
      // The gateway has met it itself, and knows sooner when it is over.
      !monitor.has({ findings: [id] });
    const problems = findings
      .filter(isOurs)
      .map(({ id, subject, evidence }): Problem => ({ finding: id, subject, evidence: BY_DOCTOR + evidence[0] }));
    for (const { check, reason } of checks.skipped.filter(({ crashed }) => crashed))
      log.always("warn", `The check "${check}" could not run: ${reason}`);
    // The lead may have moved meanwhile.
    if (this.profile.leads) monitor.reconcile(SCOPE, problems);
    log.debug("Check-up done", { checks: checks.run.length, problems: problems.length });
  }
}
