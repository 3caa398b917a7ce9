import { areaOf, CATALOGUE } from "../../base/findings.ts";
import { plural, printable } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import type { Aim } from "../../doctor/aim.ts";
import { isProblem } from "../../doctor/examine.ts";
import { foldedUnder, notChecked, passed, verdict } from "../../doctor/summary.ts";
import type { Finding, Report, Scope } from "../../doctor/types.ts";
import type { Paint } from "../terminal.ts";

export const SCHEMA_VERSION = 1;

const COLOURS = { error: "red", warning: "yellow", info: "dim" } as const;

function isFixable({ repair }: Finding, restart: boolean): boolean {
  return !!repair && (repair.kind === undefined || (repair.kind === "restart" && restart));
}

export function reportJson(report: Report, { root }: Scope, restart: boolean): object {
  const findings = report.findings.map((finding) => {
    const { id, severity, title, profile, subject, remedy, fixed = false, repairNote } = finding;
    const related = foldedUnder(finding, report).flatMap((other) =>
      other.evidence.map((line) => `Related (${other.id}): ${line}`),
    );
    const evidence = [...finding.evidence, ...related];
    return {
      id,
      severity,
      title,
      profile,
      subject,
      evidence,
      remedy,
      fixable: isFixable(finding, restart),
      fixed,
      repair: repairNote,
      foldedUnder: finding.foldedUnder?.id,
    };
  });
  return {
    schemaVersion: SCHEMA_VERSION,
    home: root,
    ok: !report.findings.some(isProblem),
    findings,
    checks: { run: report.ran, skipped: report.skipped },
  };
}

/** Areas in the order of their worst finding. */
function byArea({ findings }: Report): [string, Finding[]][] {
  const shown = findings.filter((finding) => !finding.foldedUnder);
  return [...new Set(shown.map(({ id }) => areaOf(id)))].map((area) => [
    area,
    shown.filter(({ id }) => areaOf(id) === area),
  ]);
}

/** The lines under a finding's title. */
function details(finding: Finding, report: Report): [label: string, text: string][] {
  const related = foldedUnder(finding, report).map((other): [string, string] => [
    "Related",
    `${other.title} [${other.id}]: ${other.evidence.join("; ")}`,
  ]);
  return [
    ...(isProblem(finding) ? [["Cause", CATALOGUE[finding.id].cause] as [string, string]] : []),
    ...finding.evidence.map((line): [string, string] => ["Evidence", line]),
    ...related,
    ...(finding.repairNote ? [["Repair", finding.repairNote] as [string, string]] : []),
    ...(finding.fixed ? [] : [["Next", finding.remedy] as [string, string]]),
  ];
}

interface TextStyle {
  paint: Paint;
  aim: Aim;
  verbose: boolean;
}

export function reportText(report: Report, scope: Scope, { paint, aim, verbose }: TextStyle): string {
  const isBrief = (finding: Finding): boolean => finding.severity === "info" && !finding.repairNote && !verbose;
  const describe = (finding: Finding): string => {
    const label = finding.fixed
      ? paint("green", "fixed  ")
      : paint(COLOURS[finding.severity], finding.severity.padEnd(7));
    const lines = details(finding, report).map(
      ([name, text]) => `           ${paint("dim", `${name}:`.padEnd(9))} ${text}`,
    );
    return [`  ${label}  ${finding.title} ${paint("dim", `[${finding.id}]`)}`, ...lines].join("\n");
  };
  const areas = byArea(report).map(([area, findings]): [string, Finding[]] => [
    area,
    findings.filter((finding) => !isBrief(finding)),
  ]);
  const notes = report.findings.filter((finding) => isBrief(finding) && !finding.foldedUnder);
  const noteLines = [...new Set(notes.map(({ id }) => id))].map((id) => {
    const profiles = [...new Set(notes.flatMap((note) => (note.id === id && note.profile) || []))].join(", ");
    return `  ${CATALOGUE[id].title}${profiles && profiles !== "default" ? ` (${profiles})` : ""} ${paint("dim", `[${id}]`)}`;
  });
  const unchecked = notChecked(report).map((line) => `  ${line}`);
  const fixable = report.findings.filter(
    (finding) => isFixable(finding, false) && !finding.fixed && !finding.repairNote,
  ).length;
  return [
    `Examined ${printable(scope.root)}`,
    ...areas
      .filter(([, findings]) => findings.length > 0)
      .map(([area, findings]) => [paint("bold", area), ...findings.map(describe)].join("\n")),
    noteLines.length > 0 && [`${paint("bold", "For information")} (-v shows the evidence)`, ...noteLines].join("\n"),
    unchecked.length > 0 && [paint("bold", "Not checked"), ...unchecked].join("\n"),
    `${passed(report)}\n${paint(report.findings.some(isProblem) ? "red" : "green", verdict(report))}${fixable > 0 ? ` ${aim("`kerux doctor --fix`", scope.profile)} can repair ${plural(fixable, "finding")}.` : ""}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export function reportMarkdown(report: Report, scope: Scope): string {
  // An indented block, so that nothing in a quoted line is read as Markdown.
  const describe = (finding: Finding): string =>
    `### ${finding.fixed ? "Fixed" : finding.severity}: ${finding.title} (\`${finding.id}\`)\n\n${details(
      finding,
      report,
    )
      .map(([name, text]) => `    ${name}: ${text}`)
      .join("\n")}`;
  return `${[
    "# Kerux doctor report",
    `Kerux ${VERSION}, Node ${process.version}, ${process.platform} ${process.arch}, ${new Date().toISOString()}. Secrets are masked.`,
    `Home: \`${scope.root}\`. ${verdict(report)} ${passed(report)}`,
    ...byArea(report).flatMap(([area, findings]) => [`## ${area}`, ...findings.map(describe)]),
    "## Not checked",
    notChecked(report)
      .map((line) => `    ${line}`)
      .join("\n") || "Nothing.",
  ].join("\n\n")}\n`;
}
