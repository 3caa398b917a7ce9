import type { TargetedPointerEvent } from "preact";
import { useState } from "preact/hooks";
import type { Series } from "../../api/overview.types.ts";
import { type Measure, pointLabel, show, tickLabel } from "./measures.ts";
import { ceiling, stretches, timeTicks } from "./scale.ts";

interface PlotProps {
  measure: Measure;
  series: Series;
}

/** In a box one unit wide for each point, and 100 high. */
function Marks({ values, top, shape }: { values: (number | null)[]; top: number; shape: Measure["shape"] }) {
  const y = (value: number) => 100 - (value / top) * 100;
  if (shape === "bars") {
    const bars = values.map((value, at) => (value ? `M${at + 0.12} 100V${Math.min(98, y(value))}h.76V100Z` : ""));
    return <path class="bars" d={bars.join("")} />;
  }
  return stretches(values).map((run) => {
    const [first = 0, last = 0] = [run[0]?.[0], run.at(-1)?.[0]];
    const points = run.map(([at, value]) => `${at + 0.5} ${y(value)}`).join("L");
    return (
      <g key={first}>
        <path class="area" d={`M${first + 0.5} 100L${points}L${last + 0.5} 100Z`} />
        <path class={run.length > 1 ? "line" : "line dot"} d={`M${points}h0`} />
      </g>
    );
  });
}

function reading({ measure, series }: PlotProps, at: number): [string, string] {
  const point = series.points[at];
  const time = pointLabel(series.start + at * series.step, series.range);
  if (!point) return ["–", `${time}, no gateway ran`];
  return [show(measure.of(point), measure.unit), [time, measure.more?.(point)].filter(Boolean).join(", ")];
}

/** The figure at its head is the whole range's, or that of the point under the pointer or chosen with the arrow keys. */
export function Plot({ measure, series }: PlotProps) {
  const { points, start, step, range } = series;
  const [cursor, setCursor] = useState<number>();
  const values = points.map((point) => point && measure.of(point));
  const top = ceiling(Math.max(0, ...values.map((value) => value ?? 0)), measure.unit);
  const [sum, meaning] = measure.sum(points.filter((point) => point !== null));
  const [figure, caption] =
    cursor === undefined ? [show(sum, measure.unit), meaning] : reading({ measure, series }, cursor);
  const last = points.length - 1;
  const across = (index: number) => `${(index / points.length) * 100}%`;

  function follow({ currentTarget, clientX }: TargetedPointerEvent<HTMLElement>): void {
    const { left, width } = currentTarget.getBoundingClientRect();
    setCursor(Math.max(0, Math.min(last, Math.floor(((clientX - left) / width) * points.length))));
  }

  return (
    <figure class={`plot ${measure.tone ?? "busy"}`}>
      <figcaption>
        <h3>{measure.title}</h3>
        <strong>{figure}</strong> <span class="muted small">{caption}</span>
      </figcaption>
      <div
        class="plot-area"
        onPointerMove={follow}
        onPointerDown={follow}
        onPointerLeave={({ pointerType }) => pointerType === "mouse" && setCursor(undefined)}
      >
        <svg aria-hidden="true">
          {stretches(points.map((point) => (point ? null : 0))).map((run) => (
            <rect key={run[0]?.[0]} class="gap" x={across(run[0]?.[0] ?? 0)} width={across(run.length)} height="100%" />
          ))}
          {[0, 50, 100].map((share) => (
            <g key={share}>
              <line x2="100%" y1={`${100 - share}%`} y2={`${100 - share}%`} />
              <text class="value" x="-8" y={`${100 - share}%`} dy="4">
                {show((top * share) / 100, measure.unit)}
              </text>
            </g>
          ))}
          {timeTicks(start, start + points.length * step, range).map((at) => (
            <text key={at} x={across((at - start) / step)} y="100%" dy="17">
              {tickLabel(at, range)}
            </text>
          ))}
          <svg viewBox={`0 0 ${points.length} 100`} preserveAspectRatio="none" aria-hidden="true">
            <Marks values={values} top={top} shape={measure.shape} />
          </svg>
          {cursor !== undefined && (
            <line class="cursor" x1={across(cursor + 0.5)} x2={across(cursor + 0.5)} y2="100%" />
          )}
        </svg>
        <input
          type="range"
          class="unseen"
          aria-label={`${measure.title} over the last ${range}`}
          aria-valuetext={reading({ measure, series }, cursor ?? last).join(", ")}
          max={last}
          value={cursor ?? last}
          onInput={({ currentTarget }) => setCursor(currentTarget.valueAsNumber)}
          onFocus={() => setCursor(last)}
          onBlur={() => setCursor(undefined)}
        />
      </div>
    </figure>
  );
}
