import { setImmediate } from "node:timers/promises";
import { Hono } from "hono";
import * as z from "zod";
import { LogReader } from "../../base/log-reader.ts";
import { LEVELS, type LogRecord } from "../../base/log-record.ts";
import { createSelector } from "../../base/log-select.ts";
import type { Mask } from "../../base/secrets.ts";
import { sleep } from "../../base/time.ts";
import { type Call, type DashboardEnv, readQuery } from "../context.ts";
import { hasWords } from "./lists.ts";
import type { LogLine, LogUpdate } from "./logs.types.ts";
import { streamUpdates } from "./stream.ts";

const FOLLOW_INTERVAL = 300;
/** Other requests get their turn after so many lines. */
const BATCH = 1000;
const LONGEST_VALUE = 4000;

const filter = z.object({
  level: z.enum(LEVELS).optional(),
  text: z.string().default(""),
  turn: z.string().trim().optional(),
  lines: z.coerce.number().int().min(1).max(2000).default(200),
});

function* inBatches(lines: Iterable<string>): Generator<string[]> {
  let batch: string[] = [];
  for (const line of lines) {
    if (batch.push(line) < BATCH) continue;
    yield batch;
    batch = [];
  }
  yield batch;
}

function toLine({ time, level, msg, turn, ...rest }: LogRecord, id: number, mask: Mask): LogLine {
  const shown = (value: unknown): string => {
    const text = mask(typeof value === "object" ? JSON.stringify(value) : String(value));
    return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
  };
  const fields = Object.entries(rest).map(([name, value]): [string, string] => [name, shown(value)]);
  return { id, time, level, msg: shown(msg ?? ""), turn: turn === undefined ? turn : shown(turn), fields };
}

async function* follow(c: Call, { text, lines, ...wanted }: z.output<typeof filter>): AsyncGenerator<LogUpdate> {
  const { site, home, signal } = c.var;
  const reader = new LogReader(home.log);
  const select = createSelector(wanted);
  let sent = 0;
  try {
    for (let isFirst = true; !signal.aborted; isFirst = false) {
      let found: LogRecord[] = [];
      for (const batch of inBatches(reader.read())) {
        const matching = [...select(batch)].filter((record) => !text || hasWords(text, ...Object.values(record)));
        found = [...found, ...matching].slice(-lines - 1);
        await setImmediate();
        if (signal.aborted) return;
      }
      if (isFirst || found.length > 0) {
        // A secret that was set only later is not masked in the file.
        const mask = site.mask();
        const shown = found.slice(-lines).map((record) => toLine(record, ++sent, mask));
        yield { lines: shown, ...(isFirst && { hasEarlier: found.length > lines }) };
      }
      await sleep(FOLLOW_INTERVAL);
    }
  } finally {
    reader.close();
  }
}

export const logs = new Hono<DashboardEnv>().get("/", (c) => streamUpdates(c, follow(c, readQuery(c, filter))));
