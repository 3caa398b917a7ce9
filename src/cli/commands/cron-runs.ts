import { UserError } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import { follow, seeThrough, startRun } from "../../cron/by-hand.ts";
import { NoSuchJob } from "../../cron/job.ts";
import { lookUp } from "../../cron/manage.ts";
import { listRuns, type Run, trackedRuns } from "../../cron/runs.ts";
import { Timetable } from "../../cron/timetable.ts";
import { viewRun } from "../../cron/view.ts";
import { formatClock } from "../../cron/zone.ts";
import { runningGateway } from "../../home/owner.ts";
import { loadSettings, type Settings } from "../../home/settings.ts";
import { requireHome, withStore } from "../context.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";
import { visit } from "../visit.ts";

const DEFAULT_LIMIT = 20;

export async function runs(options: Options & { limit?: number }, reference: string | undefined): Promise<void> {
  const settings = loadSettings(requireHome(options));
  const limit = (options.limit ?? DEFAULT_LIMIT) || Number.MAX_SAFE_INTEGER;
  const found = await withStore(settings.home, async (store) => {
    const read = async (job?: string): Promise<Run[]> =>
      store ? listRuns(store.read, settings.home.profile, job, limit) : [];
    try {
      return await read(reference && lookUp(settings, reference).id);
    } catch (error) {
      // The runs of a job that has been removed are still found by its id.
      const kept = error instanceof NoSuchJob ? await read(reference) : [];
      if (kept.length === 0) throw error;
      return kept;
    }
  });
  if (options.json) printJson(found.map((run) => viewRun(run, settings)));
  else print(found.length > 0 ? formatRuns(found, settings) : "No runs yet.");
}

function formatRuns(found: readonly Run[], { config }: Settings): string {
  const rows = found.map(({ turn, plan, status, reason, delivery, deliveryError }) => [
    turn.id,
    oneLine(plan.name ?? turn.route, 30),
    formatClock(turn.received_at, config.timezone),
    status,
    delivery ?? "-",
    oneLine([reason, deliveryError, plan.missed].filter(Boolean).join(" | "), 300),
  ]);
  return table([["TURN", "JOB", "TIME", "RUN", "DELIVERY", "NOTE"], ...rows]);
}

export async function run(options: Options & { wait?: boolean }, reference: string): Promise<void> {
  await visit(requireHome(options), async ({ guest, ledger, hasGateway }) => {
    const { settings } = guest;
    const { id, job } = await startRun(ledger, settings, reference);
    const [result] = hasGateway
      ? await follow(ledger.store.read, options.wait ? [id] : [])
      : await seeThrough(guest, id);
    if (result) conclude([result], options, settings);
    else if (options.json) printJson({ turn_id: id, job_id: job.id, name: job.name, status: "queued" });
    else print(`The gateway runs "${job.name}" as ${id}. See: kerux cron runs ${job.id}`);
  });
}

export async function tick(options: Options): Promise<void> {
  const home = requireHome(options);
  if (runningGateway(home)) return print("The gateway is running, and fires the jobs itself.");
  await visit(home, async ({ guest, ledger }) => {
    const db = ledger.store.read;
    const timetable = new Timetable(guest);
    const fault = await timetable.round();
    if (fault) throw new UserError(fault);
    const own = (await trackedRuns(db, ledger.profile)).filter(({ turn }) => turn?.runner === ledger.runner);
    const ids = own.map(({ id }) => id);
    const results = await follow(db, ids, () => timetable.round({ fires: false }));
    if (results.length > 0) conclude(results, options, guest.settings);
    else print("No job was started.");
  });
}

function conclude(results: Run[], { json }: Options, settings: Settings): void {
  const [first] = results;
  if (json && first) printJson(viewRun(first, settings));
  else print(formatRuns(results, settings));
  const isOpen = ({ turn, isSending }: Run): boolean => turn.finished_at === null || isSending;
  if (results.some(isOpen)) remark("What has not finished is stored, and a gateway goes on with it.");
  if (results.some((run) => run.status !== "ok" || run.deliveryError || isOpen(run))) process.exitCode = 1;
}
