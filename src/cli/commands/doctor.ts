import { homedir } from "node:os";
import { UserError } from "../../base/errors.ts";
import { loadSnapshot } from "../../doctor/audits/metrics.ts";
import { measure } from "../../doctor/audits/performance.ts";
import { Install } from "../../doctor/evidence/install.ts";
import { examine, isProblem } from "../../doctor/examine.ts";
import { fix } from "../../doctor/fix.ts";
import type { Report, Scope } from "../../doctor/types.ts";
import { undo } from "../../doctor/undo.ts";
import { replaceFile } from "../../home/edit.ts";
import { type AuditOptions, presentMetrics } from "../doctor/metrics.ts";
import { reportJson, reportMarkdown, reportText, SCHEMA_VERSION } from "../doctor/render.ts";
import { aimAt, type ScopeOptions, scopeOf } from "../doctor/scope.ts";
import { type Options, print, printJson, remark } from "../output.ts";
import { painter, Questions, showProgress } from "../terminal.ts";

interface DoctorOptions extends Options, ScopeOptions, AuditOptions {
  fix?: boolean;
  yes?: boolean;
  dryRun?: boolean;
  restart?: boolean;
  undo?: boolean;
  performance?: boolean;
  report?: string;
  verbose?: boolean;
}

export async function doctor(options: DoctorOptions): Promise<void> {
  try {
    if (options.restart && !options.fix && !options.dryRun) throw new UserError("--restart goes with --fix.");
    const scope = scopeOf(options);
    if (options.undo) await undoLastRun(scope, options);
    else if (options.performance || options.save || options.compare) await showPerformance(scope, options);
    else await diagnose(scope, options);
  } catch (error) {
    // 1 says that the install has problems, so the doctor's own failure needs another status.
    process.exitCode = 2;
    throw error;
  } finally {
    showProgress("");
  }
}

async function diagnose(scope: Scope, options: DoctorOptions): Promise<void> {
  const report =
    options.fix || options.dryRun ? await repair(scope, options) : await examine(scope, { onProgress: showProgress });
  showProgress("");
  const aim = aimAt(scope, options);
  for (const finding of report.findings) finding.remedy = aim(finding.remedy, finding.profile);
  if (options.json) printJson(reportJson(report, scope, options.restart ?? false));
  else
    process.stdout.write(
      `${reportText(report, scope, { paint: painter(process.stdout), aim, verbose: options.verbose ?? false })}\n`,
    );
  if (options.report) {
    replaceFile(options.report, reportMarkdown(report, scope).replaceAll(`${homedir()}/`, "~/"));
    remark(`The report is in ${options.report}.`);
  }
  process.exitCode = report.skipped.some(({ crashed }) => crashed) ? 2 : report.findings.some(isProblem) ? 1 : 0;
}

async function repair(scope: Scope, options: DoctorOptions): Promise<Report> {
  const questions = new Questions();
  const dryRun = options.dryRun ?? false;
  try {
    const report = await fix(scope, {
      restart: options.restart ?? false,
      dryRun,
      asks: !options.yes,
      onProgress: showProgress,
      async confirm({ title, id }, summary, diff) {
        showProgress("");
        // Standard output is kept for the one JSON object.
        (options.json ? remark : print)(
          [`${title} [${id}]`, `  ${summary}`, diff?.replace(/^/gm, "    ") ?? [], ""].flat().join("\n"),
        );
        return !dryRun && (options.yes || (await questions.ask("Apply it?")));
      },
    });
    showProgress("");
    if (report.backups)
      remark(`Backups are in ${report.backups}. ${aimAt(scope, options)("`kerux doctor --undo`")} restores them.`);
    return report;
  } finally {
    questions.close();
  }
}

async function undoLastRun(scope: Scope, options: DoctorOptions): Promise<void> {
  if (options.fix || options.dryRun) throw new UserError("--undo goes with neither --fix nor --dry-run.");
  const { restored, kept } = await undo(scope, options.yes ?? false);
  if (options.json) printJson({ schemaVersion: SCHEMA_VERSION, restored, kept });
  else print(...restored.map((file) => `Restored ${file}`), `What they held until now is in ${kept}.`);
}

async function showPerformance(scope: Scope, options: DoctorOptions): Promise<void> {
  if (options.fix || options.dryRun) throw new UserError("--performance only measures. Run --fix on its own.");
  const before = options.compare ? loadSnapshot(options.compare) : undefined;
  // Only calls made since the saved run can show what a change did.
  const metrics = await measure(new Install(scope), before ? Date.parse(before.takenAt) : 0, remark);
  const { json, text } = presentMetrics(metrics, before, options);
  if (options.json) printJson({ schemaVersion: SCHEMA_VERSION, ...json });
  else print(text);
}
