import { loadSnapshot } from "../../doctor/audits/metrics.ts";
import { auditSkills } from "../../doctor/audits/skills.ts";
import { Install } from "../../doctor/evidence/install.ts";
import type { ProfileEvidence } from "../../doctor/evidence/profile.ts";
import { requireHome } from "../context.ts";
import { type AuditOptions, presentMetrics } from "../doctor/metrics.ts";
import { orHermesHome, scopeOf } from "../doctor/scope.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";

export async function audit(options: Options & AuditOptions): Promise<void> {
  const before = options.compare ? loadSnapshot(options.compare) : undefined;
  const install = new Install(scopeOf({ ...options, profile: requireHome(orHermesHome(options)).profile }));
  const profile = install.examined[0] as ProfileEvidence;
  const reading = profile.reading();
  if ("fault" in reading) throw reading.fault;

  const { issues, metrics } = await auditSkills(profile, remark);
  const { json, text } = presentMetrics(metrics, before, options);
  const rows = issues.map(({ severity, kind, skill, path, detail }) => [
    severity,
    kind.replaceAll("_", " "),
    skill,
    path && severity === "warning" && !detail.includes(path) ? `${detail} (${path})` : detail,
  ]);
  if (options.json) printJson({ issues, ...json });
  else print(rows.length > 0 ? table(rows) : "Nothing to report.", "", text);
  process.exitCode = issues.some(({ severity }) => severity === "warning") ? 1 : 0;
}
