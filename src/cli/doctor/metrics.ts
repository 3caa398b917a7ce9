import { formatBytes } from "../../base/text.ts";
import { formatDuration } from "../../base/time.ts";
import { type Comparison, compare, type Metric, type Snapshot, saveSnapshot } from "../../doctor/audits/metrics.ts";
import { remark, table } from "../output.ts";

export interface AuditOptions {
  save?: string;
  compare?: string;
}

function format(value: number | undefined, unit: Metric["unit"]): string {
  if (value === undefined) return "-";
  if (unit === "bytes") return formatBytes(value);
  return unit === "ms"
    ? formatDuration(value)
    : `${value.toLocaleString("en-US")}${unit === "count" ? "" : ` ${unit}`}`;
}

/** Saves and compares as the options ask, and gives both forms of the output. */
export function presentMetrics(
  metrics: Metric[],
  before: Snapshot | undefined,
  { save }: AuditOptions,
): { json: { metrics: Metric[]; comparison: Comparison[] | undefined }; text: string } {
  if (save) {
    saveSnapshot(save, metrics);
    remark(`Saved in ${save}. After a change, run the same command with --compare ${save}.`);
  }
  const comparison = before && compare(before.metrics, metrics);
  const rows = comparison
    ? [
        ["MEASURE", "BEFORE", "NOW", "VERDICT"],
        ...comparison.map((row) => [row.name, format(row.before, row.unit), format(row.after, row.unit), row.verdict]),
      ]
    : metrics.map(({ name, unit, value, samples }) => [
        name,
        format(value, unit),
        samples ? `median of ${samples.length}, slowest ${format(Math.max(...samples), unit)}` : "",
      ]);
  return { json: { metrics, comparison }, text: table(rows) };
}
