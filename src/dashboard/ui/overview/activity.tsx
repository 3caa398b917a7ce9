import type { Point, Range, Series } from "../../api/overview.types.ts";
import { Card, type Column, Disclosure, Empty, Loaded, setQuery, Table, Tabs, useApi } from "../kit/index.ts";
import { MEASURES, pointLabel, show } from "./measures.ts";
import { Plot } from "./plot.tsx";

const RANGES: { value: Range; label: string }[] = [
  { value: "hour", label: "Hour" },
  { value: "day", label: "Day" },
  { value: "week", label: "Week" },
];

function Figures({ series: { points, start, step, range } }: { series: Series }) {
  const rows = points.flatMap((point, at) => (point ? [{ ...point, at: start + at * step }] : [])).reverse();
  const columns: Column<Point & { at: number }>[] = [
    { title: "From", kind: "main", cell: ({ at }) => pointLabel(at, range) },
    ...MEASURES.map(
      ({ title, unit, of }): Column<Point> => ({ title, kind: "number", cell: (point) => show(of(point), unit) }),
    ),
  ];
  return <Table label={`Activity over the last ${range}`} columns={columns} rows={rows} keyOf={({ at }) => at} />;
}

function Plots({ series }: { series: Series }) {
  if (series.points.every((point) => point === null)) {
    return (
      <Empty icon="overview" title={`Nothing was measured in the last ${series.range}`}>
        A running gateway records these figures. Start one with `kerux gateway run`, or choose a longer range.
      </Empty>
    );
  }
  return (
    <>
      <div class="plots">
        {MEASURES.map((measure) => (
          <Plot key={`${series.range} ${measure.title}`} measure={measure} series={series} />
        ))}
      </div>
      <footer class="plots-footer">
        {series.points.includes(null) && <span class="legend muted small">Shaded where no gateway ran</span>}
        <Disclosure summary="Show as a table">
          <Figures series={series} />
        </Disclosure>
      </footer>
    </>
  );
}

export function Activity({ query }: { query: Record<string, string> }) {
  const range = RANGES.find(({ value }) => value === query.range)?.value ?? "hour";
  const series = useApi<Series>("/api/series", { query: { range, profile: query.profile }, every: 15_000 });
  const ranges = (
    <Tabs
      small
      label="Range"
      value={range}
      choices={RANGES}
      onChange={(chosen) => setQuery({ range: chosen }, { replace: true })}
    />
  );
  return (
    <Card flush title="Activity" actions={ranges}>
      <Loaded from={series}>{(data) => <Plots series={data} />}</Loaded>
    </Card>
  );
}
