import type { Range } from "../../api/overview.types.ts";

export type Unit = "count" | "time" | "bytes";

const SIZES: Record<Unit, number[]> = {
  count: [1],
  time: [1, 1000, 60_000, 3_600_000, 86_400_000],
  bytes: [1, 1024, 1024 ** 2, 1024 ** 3],
};

/** The top of an axis: at least `highest`, and such that it and its half are round in the unit they are shown in. */
export function ceiling(highest: number, unit: Unit): number {
  if (highest <= 0) return unit === "count" ? 2 : 2 * (SIZES[unit][unit === "time" ? 1 : 2] ?? 1);
  const size = SIZES[unit].findLast((one) => one <= highest / 2) ?? 1;
  const half = Math.max(1, highest / size / 2);
  const power = 10 ** Math.floor(Math.log10(half));
  const round = [1, 1.5, 2, 3, 4, 5, 6, 8]
    .map((step) => step * power)
    .find((one) => one >= half && Number.isInteger(one));
  const top = 2 * (round ?? 10 * power) * size;
  // A top that is shown in the next unit is a whole number of those.
  const larger = SIZES[unit].findLast((one) => one <= top) ?? 1;
  return Math.ceil(top / larger) * larger;
}

const QUARTER_HOUR = 900_000;

const IS_ROUND: Record<Range, (date: Date) => boolean> = {
  hour: () => true,
  day: (date) => date.getMinutes() === 0 && date.getHours() % 6 === 0,
  week: (date) => date.getMinutes() === 0 && date.getHours() === 0,
};

/** The round times between two moments, by the viewer's clock. Every zone's offset is in quarter hours. */
export function timeTicks(from: number, to: number, range: Range): number[] {
  const ticks: number[] = [];
  for (let at = Math.ceil(from / QUARTER_HOUR) * QUARTER_HOUR; at <= to; at += QUARTER_HOUR) {
    if (IS_ROUND[range](new Date(at))) ticks.push(at);
  }
  return ticks;
}

/** Stretches of neighbouring values, each as `[index, value]` pairs. A line is not drawn across a gap. */
export function stretches(values: (number | null)[]): [number, number][][] {
  const found: [number, number][][] = [];
  values.forEach((value, at) => {
    if (value === null) return;
    if ((values[at - 1] ?? null) === null) found.push([]);
    found.at(-1)?.push([at, value]);
  });
  return found;
}
