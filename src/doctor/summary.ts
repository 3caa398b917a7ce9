import { plural } from "../base/text.ts";
import { isProblem } from "./examine.ts";
import type { Finding, Report } from "./types.ts";

// What the command and the dashboard both say of a report.

export function foldedUnder(cause: Finding, { findings }: Report): Finding[] {
  return findings.filter((finding) => finding.foldedUnder === cause);
}

/** The same reason for several checks or profiles is said once. */
export function notChecked({ skipped }: Report): string[] {
  return [...new Set(skipped.map(({ reason }) => reason))].map((reason) => {
    const same = skipped.filter((entry) => entry.reason === reason);
    const profiles = [...new Set(same.flatMap(({ profile }) => profile ?? []))].join(", ");
    return `${[...new Set(same.map(({ check }) => check))].join(", ")}${profiles && profiles !== "default" ? ` (${profiles})` : ""}: ${reason}`;
  });
}

export function passed({ ran, findings }: Report): string {
  const clean = ran.filter(
    ({ check, profile }) =>
      !findings.some(
        (finding) =>
          finding.check === check && finding.profile === profile && (isProblem(finding) || finding.foldedUnder),
      ),
  );
  return `${clean.length} of ${plural(ran.length, "check")} passed.`;
}

export function verdict({ findings }: Report): string {
  const count = (severity: string): number =>
    findings.filter((finding) => isProblem(finding) && finding.severity === severity).length;
  const fixed = findings.filter((finding) => finding.fixed).length;
  const problems = findings.some(isProblem)
    ? `${plural(count("error"), "error")} and ${plural(count("warning"), "warning")}.`
    : "No problems.";
  return fixed > 0 ? `${fixed} repaired. ${problems}` : problems;
}
