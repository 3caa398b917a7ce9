import { isSystemError, messageOf, UserError } from "../base/errors.ts";
import { CATALOGUE, type Severity } from "../base/findings.ts";
import { isSqliteError } from "../base/sqlite.ts";
import { oneLine } from "../base/text.ts";
import { INSTALL_CHECKS, PROFILE_CHECKS } from "./checks/index.ts";
import { Install } from "./evidence/install.ts";
import type { ProfileEvidence } from "./evidence/profile.ts";
import type { Check, Finding, InstallCheck, Observation, Report, Scope } from "./types.ts";

const SEVERITIES: readonly Severity[] = ["error", "warning", "info"];
const LONGEST_EVIDENCE = 600;

/** One check for one profile, or for the install. */
interface Task {
  check: Check | InstallCheck;
  profile: ProfileEvidence | undefined;
  run(skip: (why: string) => void): Observation[] | Promise<Observation[]>;
}

export interface ExamineOptions {
  /** Run only the check that gave this finding. */
  only?: Finding;
  onProgress?: ((label: string) => void) | undefined;
}

/** Runs the checks on fresh evidence. It changes nothing. */
export async function examine(scope: Scope, { only, onProgress }: ExamineOptions = {}): Promise<Report> {
  const install = new Install(scope);
  const tasks: Task[] = [
    ...install.examined.flatMap((profile) =>
      PROFILE_CHECKS.map((check): Task => ({ check, profile, run: (skip) => check.run(profile, skip) })),
    ),
    ...INSTALL_CHECKS.map((check): Task => ({ check, profile: undefined, run: (skip) => check.run(install, skip) })),
  ].filter(({ check, profile }) =>
    only ? check.name === only.check && profile?.name === only.profile : check.ids.some(scope.wants),
  );

  const reports = new Map<Task, Report>();
  const perform = async (task: Task): Promise<unknown> => reports.set(task, await runTask(task, install));
  onProgress?.("settings, logs, services and servers");
  await Promise.all(tasks.filter(({ check }) => !check.blocking).map(perform));
  for (const task of tasks.filter(({ check }) => check.blocking)) {
    onProgress?.(task.profile ? `${task.check.name} of profile ${task.profile.name}` : task.check.name);
    await perform(task);
  }

  const parts = tasks.flatMap((task) => reports.get(task) ?? []);
  const findings = mergeTwins(parts.flatMap((part) => part.findings).filter(({ id }) => scope.wants(id)));
  fold(findings);
  return {
    findings: worstFirst(findings),
    ran: parts.flatMap((part) => part.ran),
    skipped: parts.flatMap((part) => part.skipped),
  };
}

export function worstFirst(findings: readonly Finding[]): Finding[] {
  return findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

export function isSameFinding(a: Finding, b: Finding): boolean {
  return a.id === b.id && a.profile === b.profile && a.subject === b.subject;
}

export function isProblem({ severity, fixed }: Finding): boolean {
  return severity !== "info" && !fixed;
}

/** A check that fails is reported, and the others finish. */
async function runTask({ check, profile, run }: Task, install: Install): Promise<Report> {
  const where = { check: check.name, profile: profile?.name };
  const report: Report = { findings: [], ran: [], skipped: [] };
  const clean = (text: string): string => oneLine(install.mask()(text), LONGEST_EVIDENCE);
  try {
    const observations = await run((why) => report.skipped.push({ ...where, reason: clean(why) }));
    report.ran.push(where);
    report.findings = observations.map((observation): Finding => {
      const entry = CATALOGUE[observation.id];
      const harmsNobody = entry.hermesOnly && !(profile ?? install.main).usedByHermes();
      return {
        ...observation,
        ...where,
        severity: harmsNobody ? "info" : (observation.severity ?? entry.level),
        title: profile && install.profiles.length > 1 ? `${entry.title} (profile ${profile.name})` : entry.title,
        subject: clean(observation.subject),
        evidence: observation.evidence.map(clean),
        remedy: clean(observation.remedy ?? entry.remedy),
      };
    });
  } catch (error) {
    const isExpected = error instanceof UserError || isSqliteError(error) || isSystemError(error);
    const reason = isExpected
      ? messageOf(error)
      : `the check failed, which is a bug in Kerux: ${error instanceof Error ? error.stack : error}`;
    report.skipped.push({ ...where, reason: clean(reason), ...(isExpected ? {} : { crashed: true }) });
  }
  return report;
}

/** A log, a probe and an incident may all show the same fault. */
function mergeTwins(findings: Finding[]): Finding[] {
  return findings.filter((finding) => {
    const first = findings.find((other) => isSameFinding(other, finding));
    if (first !== finding) first?.evidence.push(...finding.evidence.filter((line) => !first.evidence.includes(line)));
    return first === finding;
  });
}

function fold(findings: Finding[]): void {
  const problems = findings.filter(isProblem);
  for (const finding of problems) {
    const isRelated = (other: Finding): boolean =>
      !finding.profile || !other.profile || other.profile === finding.profile;
    const cause = problems.find((other) => CATALOGUE[finding.id].yieldsTo?.includes(other.id) && isRelated(other));
    if (cause) Object.assign(finding, { foldedUnder: cause, severity: "info" });
  }
  for (const finding of problems) {
    while (finding.foldedUnder?.foldedUnder) finding.foldedUnder = finding.foldedUnder.foldedUnder;
  }
}
