import { existsSync } from "node:fs";
import { LogReader } from "../../base/log-reader.ts";
import { formatRecord, type Level, type LogRecord } from "../../base/log-record.ts";
import { createSelector } from "../../base/log-select.ts";
import { sleep } from "../../base/time.ts";
import { requireHome } from "../context.ts";
import { type Options, print, remark } from "../output.ts";

const DEFAULT_LINES = 100;
const FOLLOW_INTERVAL = 200;

interface LogsOptions extends Options {
  hermes?: boolean;
  follow?: boolean;
  lines?: number;
  level?: Level;
  since?: number;
  turn?: string;
}

export async function logs(options: LogsOptions): Promise<void> {
  const isFiltered = options.level || options.since !== undefined || options.turn;
  const limit = (options.lines ?? (isFiltered ? 0 : DEFAULT_LINES)) || Number.POSITIVE_INFINITY;
  if (options.hermes) return (await import("../hermes-timeline.ts")).showHermesTimeline(options, limit);

  const { log: path } = requireHome(options);
  if (!existsSync(path)) remark(`${path} does not exist yet. A gateway writes it.`);
  const reader = new LogReader(path);
  const select = createSelector(options);
  const show = (record: LogRecord): unknown =>
    options.json ? process.stdout.write(`${JSON.stringify(record)}\n`) : print(formatRecord(record));

  const tail: LogRecord[] = [];
  for (const record of select(reader.read())) if (tail.push(record) > limit) tail.shift();
  tail.forEach(show);

  while (options.follow && process.stdout.writable) {
    await sleep(FOLLOW_INTERVAL);
    for (const record of select(reader.read())) show(record);
  }
}
