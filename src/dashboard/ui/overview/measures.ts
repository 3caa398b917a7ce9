import type { Point, Range } from "../../api/overview.types.ts";
import { bytes, duration, shortNumber, timeFormat } from "../lib/format.ts";
import type { Unit } from "./scale.ts";

export interface Measure {
  title: string;
  unit: Unit;
  shape: "bars" | "line";
  tone?: "bad";
  of(point: Point): number | null;
  /** More about one point. */
  more?(point: Point): string;
  /** One figure for the whole range, and what it is. */
  sum(points: Point[]): [number | null, string];
}

const total = (values: number[]): number => values.reduce((sum, value) => sum + value, 0);

function meanLatency(points: Point[]): number | null {
  const timed = points.filter(({ latencyMean }) => latencyMean !== null);
  const answered = ({ turns, failures }: Point) => Math.max(1, turns - failures);
  if (timed.length === 0) return null;
  return total(timed.map((point) => (point.latencyMean ?? 0) * answered(point))) / total(timed.map(answered));
}

export const MEASURES: Measure[] = [
  {
    title: "Turns",
    unit: "count",
    shape: "bars",
    of: ({ turns }) => turns,
    sum: (points) => [total(points.map(({ turns }) => turns)), "finished"],
  },
  {
    title: "Failures",
    unit: "count",
    shape: "bars",
    tone: "bad",
    of: ({ failures }) => failures,
    sum: (points) => [total(points.map(({ failures }) => failures)), "parked or failed"],
  },
  {
    title: "Queue age",
    unit: "time",
    shape: "line",
    of: ({ queueAge }) => queueAge,
    sum: (points) => [Math.max(0, ...points.map(({ queueAge }) => queueAge)), "at its longest"],
  },
  {
    title: "Latency",
    unit: "time",
    shape: "line",
    of: ({ latencyMean }) => latencyMean,
    more: ({ latencyMax }) => (latencyMax === null ? "" : `up to ${duration(latencyMax)}`),
    sum: (points) => [meanLatency(points), "on average"],
  },
  {
    title: "Tokens",
    unit: "count",
    shape: "bars",
    of: ({ tokensIn, tokensOut }) => tokensIn + tokensOut,
    more: ({ tokensOut }) => `${shortNumber(tokensOut)} out`,
    sum: (points) => [total(points.map(({ tokensIn, tokensOut }) => tokensIn + tokensOut)), "in and out"],
  },
  {
    title: "Memory",
    unit: "bytes",
    shape: "line",
    of: ({ memory }) => memory,
    sum: (points) => [points.at(-1)?.memory ?? null, "when last measured"],
  },
];

export function show(value: number | null, unit: Unit): string {
  if (value === null) return "–";
  return value === 0 ? "0" : { count: shortNumber, time: duration, bytes }[unit](value);
}

const clock = timeFormat({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const weekday = timeFormat({ weekday: "short" }, "en");

export const tickLabel = (at: number, range: Range): string => (range === "week" ? weekday : clock)(at);

export const pointLabel = (at: number, range: Range): string =>
  range === "hour" ? clock(at) : `${weekday(at)} ${clock(at)}`;
