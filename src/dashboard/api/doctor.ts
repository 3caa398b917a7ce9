import { Hono } from "hono";
import * as z from "zod";
import { childAbort } from "../../base/abort.ts";
import { messageOf } from "../../base/errors.ts";
import { FINDING_IDS } from "../../base/findings.ts";
import { memoize } from "../../base/records.ts";
import { finishClosing } from "../../base/sqlite.ts";
import { MINUTE } from "../../base/time.ts";
import { askDoctor } from "../../doctor/worker/client.ts";
import type { Outcome } from "../../doctor/worker/protocol.ts";
import { searchIndexOf } from "../../sessions/search/index.ts";
import { type DashboardEnv, HttpError, readBody } from "../context.ts";
import type { Site } from "../site.ts";
import { aimed } from "./aim.ts";
import { guestsOf } from "./chat/guests.ts";
import type { DoctorState, FindingKey, Proposal, RepairOutcome } from "./doctor.types.ts";

const TIME_LIMIT = 2 * MINUTE;
const DEEP_TIME_LIMIT = 30 * MINUTE;

const finding = z.object({ id: z.enum(FINDING_IDS), subject: z.string(), profile: z.string().optional() });

/** The doctor's work for one dashboard: one examination and one repair at a time, whoever asks. */
class Surgery {
  state: DoctorState = {};
  #examining: AbortController | undefined;
  #treating: Promise<unknown> | undefined;

  constructor(private readonly site: Site) {
    site.onClose(() => {
      this.#examining?.abort();
      return Promise.allSettled([this.#treating]);
    });
  }

  /** An examination that is under way stands in for a new one, unless that is to be deeper. */
  examine(deep: boolean): void {
    const { running, report } = this.state;
    if (this.#treating || (running && (running.deep || !deep))) return;
    this.#examining?.abort();
    const own = new AbortController();
    this.#examining = own;
    const update = (state: DoctorState): void => {
      if (!own.signal.aborted) this.state = state;
    };
    const onProgress = (progress: string): void => update({ report, running: { deep, progress } });
    const { signal, release } = childAbort(own.signal, AbortSignal.timeout(deep ? DEEP_TIME_LIMIT : TIME_LIMIT));
    onProgress("");
    askDoctor(this.site.home.root, "examine", { deep }, { onProgress, signal })
      .finally(release)
      .then(
        (found) => update({ report: { ...found, deep, at: Date.now() } }),
        (error: unknown) => update({ report, error: messageOf(error) }),
      );
  }

  propose(finding: FindingKey, signal: AbortSignal): Promise<Proposal> {
    return this.#treat(finding, (deep) => askDoctor(this.site.home.root, "propose", { finding, deep }, { signal }));
  }

  async repair(finding: FindingKey, seal: string): Promise<Outcome> {
    const outcome = await this.#treat(finding, (deep) =>
      askDoctor(this.site.home.root, "repair", { finding, deep, seal }),
    );
    const fields = { finding: finding.id, subject: finding.subject, fixed: outcome.fixed };
    this.site.log.info(`Repair from the dashboard: ${outcome.note}`, fields);
    this.#stopExamining();
    this.examine(false);
    return outcome;
  }

  #stopExamining(): void {
    this.#examining?.abort();
    this.state = { report: this.state.report };
  }

  /** `work` is told whether the finding needs a deep look to show. No check that pays has a repair. */
  async #treat<T>({ id, subject }: FindingKey, work: (deep: boolean) => Promise<T>): Promise<T> {
    if (this.#treating) throw new HttpError(409, "Another repair is under way. Try again when it has ended.");
    const { site } = this;
    const { findings = [], deep = false } = this.state.report ?? {};
    const { repair } = findings.find((each) => each.id === id && each.subject === subject) ?? {};
    // The doctor replaces no database that is open, also not in this process.
    const withLedgerClosed = async (): Promise<T> => {
      this.#stopExamining();
      await Promise.all([guestsOf(site).closeIdle(), searchIndexOf(site.home).close()]);
      return site.withoutStore(() => finishClosing().then(() => work(deep)));
    };
    const treating = repair?.files.includes(site.home.database) ? withLedgerClosed() : work(deep);
    this.#treating = treating;
    try {
      return await treating;
    } finally {
      this.#treating = undefined;
    }
  }
}

const surgeryOf = memoize((site: Site) => new Surgery(site));

export const doctor = new Hono<DashboardEnv>()
  .get("/", (c) => c.json(surgeryOf(c.var.site).state))
  .post("/examine", async (c) => {
    const { deep } = await readBody(c, z.object({ deep: z.boolean().default(false) }));
    const surgery = surgeryOf(c.var.site);
    surgery.examine(deep);
    return c.json(surgery.state, 202);
  })
  .post("/proposal", async (c) => {
    const asked = await readBody(c, z.object({ finding }));
    return c.json(await surgeryOf(c.var.site).propose(asked.finding, c.var.signal));
  })
  .post("/repair", async (c) => {
    const asked = await readBody(c, z.object({ finding, seal: z.string().min(1) }));
    const { site } = c.var;
    const outcome = await surgeryOf(site).repair(asked.finding, asked.seal);
    return c.json<RepairOutcome>({ ...outcome, undoCommand: aimed(site, undefined, "`kerux doctor --undo`") });
  });
