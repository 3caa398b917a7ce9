import { messageOf } from "../base/errors.ts";
import type { Mask } from "../base/secrets.ts";
import { oneLine } from "../base/text.ts";
import { SECOND, sleep } from "../base/time.ts";
import { Install } from "./evidence/install.ts";
import { examine, isProblem, isSameFinding, worstFirst } from "./examine.ts";
import { type Backup, BackupRun, isDatabase, restore } from "./repairs/backups.ts";
import { otherHolders } from "./repairs/in-use.ts";
import type { Finding, Repair, Report, Scope } from "./types.ts";

/** How long a restarted service has to show that it works. */
const RESTART_PATIENCE = 10 * SECOND;

export interface FixOptions {
  restart: boolean;
  dryRun: boolean;
  /** Whether `confirm` waits for a person. */
  asks: boolean;
  /** Shows the change, and says whether to make it. Under `dryRun` the answer is not used. */
  confirm(finding: Finding, summary: string, diff: string | undefined): Promise<boolean>;
  onProgress?: ((label: string) => void) | undefined;
}

type Result = Pick<Finding, "fixed" | "repairNote">;

/** Repairs what it can. Repaired findings stay in the report, marked as fixed. */
export async function fix(scope: Scope, options: FixOptions): Promise<Report & { backups: string | undefined }> {
  const run = BackupRun.begin(scope.root);
  const tried: Finding[] = [];
  let report = await examine(scope, options);
  // One repair can uncover another fault, as a mended config.yaml does.
  for (;;) {
    const pending = report.findings.filter(
      (finding) => finding.repair && !tried.some((other) => isSameFinding(other, finding)),
    );
    if (pending.length === 0) break;
    const mask = new Install(scope).mask();
    // Restarts last, so that a service starts on mended files.
    for (const finding of pending.toSorted(
      (a, b) => Number(a.repair?.kind === "restart") - Number(b.repair?.kind === "restart"),
    )) {
      const { fixed, repairNote } = await attempt(finding, { scope, options, run, mask });
      tried.push({ ...finding, fixed, repairNote: repairNote && oneLine(mask(repairNote), Number.POSITIVE_INFINITY) });
    }
    if (tried.some(({ fixed }) => fixed)) report = await examine(scope, options);
  }
  await run.finish();

  for (const finding of report.findings)
    finding.repairNote = tried.find((other) => !other.fixed && isSameFinding(other, finding))?.repairNote;
  const findings = worstFirst([...tried.filter(({ fixed }) => fixed), ...report.findings]);
  return { ...report, findings, backups: run.manifest.backups.length > 0 ? run.folder : undefined };
}

interface Context {
  scope: Scope;
  options: FixOptions;
  run: BackupRun;
  mask: Mask;
}

/** The finding as it is now, or undefined if it has gone. A check that cannot run any more proves nothing. */
async function lookAgain(finding: Finding, scope: Scope): Promise<Finding | undefined> {
  const { findings, ran } = await examine(scope, { only: finding });
  return ran.length === 0 ? finding : findings.find((other) => isSameFinding(other, finding));
}

async function attempt(found: Finding, context: Context): Promise<Result> {
  const { scope, options, run, mask } = context;
  if (found.repair?.kind === "restart" && !options.restart)
    return { repairNote: "Services are restarted only with --fix --restart." };
  try {
    const finding = run.manifest.backups.length > 0 ? await lookAgain(found, scope) : found;
    if (!finding) return { fixed: true, repairNote: "An earlier repair mended this too." };
    const { repair } = finding;
    if (!repair) return {};
    const obstacle = await repair.obstacle?.();
    if (obstacle) return { repairNote: `Not repaired. ${obstacle}` };
    const diff = repair.diff?.();
    const isWanted = await options.confirm(finding, mask(repair.summary), diff && mask(diff));
    if (options.dryRun) return { repairNote: `Would do: ${repair.summary}.` };
    if (!isWanted) return { repairNote: "Not repaired, because it was not confirmed. --yes does not ask." };
    // The question may have stood for a long time.
    const latest = options.asks ? await lookAgain(finding, scope) : finding;
    if (latest?.repair?.summary !== repair.summary)
      return { repairNote: "Not repaired, because things have changed meanwhile. Run the doctor again." };
    const lateObstacle = options.asks && (await latest.repair.obstacle?.());
    if (lateObstacle) return { repairNote: `Not repaired. ${lateObstacle}` };
    return await carryOut(finding, latest.repair, context);
  } catch (error) {
    return { repairNote: `The repair failed: ${messageOf(error)}` };
  }
}

async function carryOut(finding: Finding, repair: Repair, { scope, options, run }: Context): Promise<Result> {
  options.onProgress?.(`repair of ${finding.id}`);
  const backups: Backup[] = [];
  for (const file of repair.files) backups.push(await run.keep(file));
  let note: string | undefined;
  try {
    note = await repair.apply();
  } catch (error) {
    run.forget(backups);
    throw error;
  }
  if (repair.kind === "salvage") {
    run.forget(backups);
    return { repairNote: note };
  }

  if (repair.kind === "restart") await waitForService(finding, scope);
  if (!(await lookAgain(finding, scope)))
    return { fixed: true, repairNote: [`${repair.summary}.`, note].filter(Boolean).join(" ") };
  if (repair.kind === "restart")
    return { repairNote: "The service was restarted, and the fault still shows. Run the doctor again in a minute." };
  // Putting a copy back under a live writer would lose what it has written since.
  if (backups.some(({ file }) => isDatabase(file) && otherHolders(file).length > 0)) {
    return {
      repairNote: `The repair did not help. The database is in use, so it was not rolled back; its backup is in ${run.folder}.`,
    };
  }
  for (const backup of backups) await restore(backup);
  run.forget(backups);
  return { repairNote: "The repair did not help, and was rolled back." };
}

/** A service that is still starting shows other faults, such as a port with nothing on it. */
async function waitForService(finding: Finding, scope: Scope): Promise<void> {
  for (const giveUpAt = Date.now() + RESTART_PATIENCE; Date.now() < giveUpAt; await sleep(SECOND)) {
    const { findings } = await examine(scope, { only: finding });
    if (!findings.some((other) => other.subject === finding.subject && isProblem(other))) return;
  }
}
