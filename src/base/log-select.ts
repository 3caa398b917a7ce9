import { parseJsonObject } from "./json.ts";
import { isAtLeast, type Level, type LogRecord, parseLevel } from "./log-record.ts";

export interface LogFilter {
  level?: Level | undefined;
  since?: number | undefined;
  /** A turn's id, or a sender's delivery id. */
  turn?: string | undefined;
}

/** Turns a log's lines, given oldest first, into the records that are wanted. */
export function createSelector({
  level = "debug",
  since = 0,
  turn,
}: LogFilter): (lines: Iterable<string>) => Generator<LogRecord> {
  const turns = new Set([turn]);
  let lastTime = new Date(0).toISOString();
  return function* (lines) {
    for (const line of lines) {
      const fields = parseJsonObject(line);
      const isWhole = fields && parseLevel(String(fields.level)) && !Number.isNaN(Date.parse(String(fields.time)));
      // A line that a crash or a full disk tore is shown, not hidden.
      const record = isWhole
        ? (fields as LogRecord)
        : { time: lastTime, level: "warn" as const, msg: `Damaged log line: ${line}` };
      lastTime = record.time;
      const { delivery, turn: ofTurn } = record as LogRecord;
      if (turn && delivery === turn && ofTurn) turns.add(String(ofTurn));
      const isOfTurn = !turn || delivery === turn || (ofTurn !== undefined && turns.has(String(ofTurn)));
      if (isOfTurn && isAtLeast(record.level, level) && Date.parse(record.time) >= since) yield record;
    }
  };
}
