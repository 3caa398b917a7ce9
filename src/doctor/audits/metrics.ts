import * as z from "zod";
import { UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { parseJsonObject } from "../../base/json.ts";
import { replaceFile } from "../../home/edit.ts";

/** Lower is better for all of them. */
const metricSchema = z.object({
  name: z.string(),
  unit: z.enum(["characters", "bytes", "ms", "count"]),
  value: z.number(),
  /** For a timing, whose value is their median. */
  samples: z.array(z.number()).optional(),
});
const snapshotSchema = z.object({
  schemaVersion: z.literal(1),
  takenAt: z.iso.datetime(),
  metrics: z.array(metricSchema),
});

export type Metric = z.output<typeof metricSchema>;
export type Snapshot = z.output<typeof snapshotSchema>;

export interface Comparison {
  name: string;
  unit: Metric["unit"];
  before: number | undefined;
  after: number | undefined;
  verdict: "better" | "worse" | "no difference" | "too few samples" | "new" | "gone";
}

const FEWEST_SAMPLES = 8;
/** Two-sided, about 1 in 100. */
const SIGNIFICANT_Z = 2.58;
/** Files grow a little by themselves, and a timing that moves less than this helps nobody. */
const SMALLEST_CHANGE = { characters: 0, count: 0, bytes: 0.05, ms: 0.05 };

export function timing(name: string, samples: number[]): Metric {
  return { name, unit: "ms", value: samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? 0, samples };
}

export function saveSnapshot(file: string, metrics: Metric[]): void {
  const snapshot: Snapshot = { schemaVersion: 1, takenAt: new Date().toISOString(), metrics };
  replaceFile(file, `${JSON.stringify(snapshot)}\n`);
}

export function loadSnapshot(file: string): Snapshot {
  const text = readText(file);
  const parsed = snapshotSchema.safeParse(parseJsonObject(text ?? ""));
  if (parsed.success) return parsed.data;
  throw new UserError(
    `${file} ${text === undefined ? "does not exist" : "is not a saved audit"}. Make one with --save before the change.`,
  );
}

export function compare(before: readonly Metric[], after: readonly Metric[]): Comparison[] {
  const byName = new Map([...before, ...after].map((metric) => [metric.name, metric]));
  return Array.from(byName.values(), ({ name, unit }) => {
    const [old, now] = [before, after].map((metrics) => metrics.find((metric) => metric.name === name));
    return { name, unit, before: old?.value, after: now?.value, verdict: judge(old, now) };
  });
}

function judge(old: Metric | undefined, now: Metric | undefined): Comparison["verdict"] {
  if (!old) return "new";
  if (old.samples && Math.min(old.samples.length, now?.samples?.length ?? 0) < FEWEST_SAMPLES) return "too few samples";
  if (!now) return "gone";
  const isLarge = Math.abs(now.value - old.value) > old.value * SMALLEST_CHANGE[old.unit];
  const isReal = !old.samples || Math.abs(rankSumZ(old.samples, now.samples ?? [])) >= SIGNIFICANT_Z;
  return isLarge && isReal ? (now.value < old.value ? "better" : "worse") : "no difference";
}

/** The Mann-Whitney test, which the long tail of model timings does not mislead. */
function rankSumZ(a: readonly number[], b: readonly number[]): number {
  let wins = 0;
  for (const x of a) for (const y of b) wins += x > y ? 1 : x === y ? 0.5 : 0;
  const pairs = a.length * b.length;
  return (wins - pairs / 2) / Math.sqrt((pairs * (a.length + b.length + 1)) / 12);
}
