import { Hono } from "hono";
import * as z from "zod";
import { HOUR, MINUTE } from "../../base/time.ts";
import { readSamples } from "../../health/samples.ts";
import { type DashboardEnv, profilesOf, readQuery } from "../context.ts";
import type { Point, Range, Series } from "./overview.types.ts";

const RANGES: Record<Range, { step: number; count: number }> = {
  hour: { step: MINUTE, count: 60 },
  day: { step: 10 * MINUTE, count: 144 },
  week: { step: HOUR, count: 168 },
};

const query = z.object({ range: z.enum(["hour", "day", "week"]).default("hour") });

export const series = new Hono<DashboardEnv>().get("/series", async (c) => {
  const { range } = readQuery(c, query);
  const { step, count } = RANGES[range];
  const start = (Math.floor(Date.now() / step) - count + 1) * step;
  const store = await c.var.site.ledger.soundStore();
  const spans = store && (await readSamples(store.read, profilesOf(c), start, step));
  const points = Array.from({ length: count }, (_, at): Point | null => {
    const span = spans?.get(start + at * step);
    if (!span) return null;
    const { answered, failed, memory } = span;
    return {
      ...{ turns: answered + failed, failures: failed, queueAge: span.queue_age, memory },
      ...{ tokensIn: span.input_tokens, tokensOut: span.output_tokens },
      latencyMean: answered > 0 ? Math.round(span.latency_sum / answered) : null,
      latencyMax: answered > 0 ? span.latency_max : null,
    };
  });
  return c.json<Series>({ range, start, step, points });
});
