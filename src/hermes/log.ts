import { createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Level, parseLevel } from "../base/log-record.ts";
import { escapeRegExp } from "../base/text.ts";
import { formatLocalTime, HOUR, SECOND } from "../base/time.ts";
import type { Home } from "../home/paths.ts";

/** One record of a Hermes log or of the journal. */
export interface LogLine {
  time: number;
  /** Undefined for a plain print in the journal. */
  level: Level | undefined;
  logger: string;
  session?: string | undefined;
  message: string;
  /** A file and line, or the journal's unit. */
  source: string;
}

export const LOG_NAMES: readonly string[] = ["agent.log", "gateway.log", "errors.log"];

const STAMP = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/;
const RECORD =
  /^(?:(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(?:[,.](\d{3}))? )?(DEBUG|INFO|WARNING|ERROR|CRITICAL) +(?:\[([^\]]*)\] )?(?:([\w.-]+): )?(.*)$/s;
/** What a crash left of a line, where the next record follows the NULs with no line break. */
const TORN_LINE = /^.*\0(?=\d{4}-\d\d-\d\d \d\d:)/gm;
const LONGEST_LINE = 8000;
const LONGEST_HEAD = 300;
/** The journal gets its copy of a record a moment after the files do. */
const SAME_RECORD_WITHIN = 2 * SECOND;

/** `time` is for the journal, whose lines have none of their own. Hermes writes local time with no zone. */
export function parseLogLine(text: string, source: string, time?: number): LogLine | undefined {
  const [, date, clock, ms = "000", level, session, logger = "", message = text] = RECORD.exec(text) ?? [];
  const at = time ?? Date.parse(`${date}T${clock}.${ms}`);
  return Number.isNaN(at)
    ? undefined
    : { time: at, level: level ? parseLevel(level) : undefined, logger, session, message: message.trimEnd(), source };
}

/** The home's Hermes logs that were written after `since`, rotated ones included, oldest first. */
export function logFiles(home: Home, since: number): string[] {
  const folder = join(home.dir, "logs");
  const generation = (name: string): number => Number(name.split(".")[2] ?? 0);
  const names = (existsSync(folder) ? readdirSync(folder) : []).filter((name) =>
    LOG_NAMES.includes(name.replace(/\.\d+$/, "")),
  );
  const isRecent = (name: string): boolean => {
    const stats = statSync(join(folder, name), { throwIfNoEntry: false });
    return !!stats?.isFile() && (generation(name) === 0 || stats.mtimeMs >= since);
  };
  return names
    .filter(isRecent)
    .sort((a, b) => generation(b) - generation(a))
    .map((name) => join(folder, name));
}

interface Block {
  /** Whole lines, one character for each byte, without NULs. Decoding only the lines that are kept is much quicker. */
  lines: string[];
  firstLine: number;
  nulBytes: number;
}

/** A log of any size, in constant memory. */
async function* readBlocks(path: string): AsyncGenerator<Block> {
  let rest = "";
  let firstLine = 1;
  for await (const chunk of createReadStream(path, {
    encoding: "latin1",
    highWaterMark: 96 * 1024,
  }) as AsyncIterable<string>) {
    const end = chunk.lastIndexOf("\n") + 1;
    const lines = end > 0 ? withoutNuls(rest + chunk.slice(0, end - 1)).split("\n") : [];
    // One NUL of each run stays until its line is whole, to show where that was torn.
    rest = ((end > 0 ? "" : rest) + chunk.slice(end)).replace(/\0+/g, "\0").slice(0, LONGEST_LINE);
    const nulBytes = chunk.includes("\0") ? chunk.length - chunk.replace(/\0+/g, "").length : 0;
    yield { lines, firstLine, nulBytes };
    firstLine += lines.length;
  }
  const text = withoutNuls(rest);
  if (text) yield { lines: [text], firstLine, nulBytes: 0 };
}

function withoutNuls(text: string): string {
  return text.includes("\0") ? text.replace(TORN_LINE, "").replace(/\0+/g, "") : text;
}

function decodeLine(line: string): string {
  return Buffer.from(line.slice(0, LONGEST_LINE), "latin1").toString();
}

export interface LogScan {
  /** The newest lines for each needle, and the file's last record. */
  lines: LogLine[];
  nulBytes: number;
  firstNulLine: number | undefined;
}

/** A line's number and its undecoded text. */
type RawLine = [number, string];

/** Keeps, for each of the plain words in `needles`, the last `limit` lines that hold it and are no older than `since`. */
export async function scanLog(
  path: string,
  needles: readonly string[],
  since: number,
  limit: number,
): Promise<LogScan> {
  // One pass for all of them is several times as quick as a pass for each.
  const anyNeedle = new RegExp(needles.map(escapeRegExp).join("|"), "g");
  const kept = new Map<string, RawLine[]>();
  const scan: LogScan = { lines: [], nulBytes: 0, firstNulLine: undefined };
  // Stamps sort as text. The hour allows for a change of the clocks.
  const oldest = formatLocalTime(since - HOUR);
  let head: RawLine = [0, ""];
  for await (const { lines, firstLine, nulBytes } of readBlocks(path)) {
    scan.nulBytes += nulBytes;
    if (nulBytes > 0) scan.firstNulLine ??= firstLine;
    const hits = new Map<string, RawLine[]>();
    for (const [at, line] of lines.entries()) {
      const isHead = STAMP.test(line);
      if (isHead) head = [firstLine + at, line];
      if (head[1] < oldest) continue;
      for (const needle of line.match(anyNeedle) ?? []) {
        if (!hits.has(needle)) hits.set(needle, []);
        // A traceback's lines have no time or level but their record's.
        hits.get(needle)?.push(isHead ? head : [firstLine + at, `${head[1].slice(0, LONGEST_HEAD)}\n${line}`]);
      }
    }
    for (const [needle, found] of hits) {
      // A slice keeps its whole block in memory, which matters where a few lines of many blocks are kept.
      const own = found.length < 20 ? structuredClone(found) : found;
      kept.set(needle, (kept.get(needle) ?? []).concat(own).slice(-limit));
    }
  }
  for (const [number, text] of new Map([...[...kept.values()].flat(), head].sort(([a], [b]) => a - b))) {
    const line = parseLogLine(decodeLine(text), `${path}:${number}`);
    if (line && line.time >= since) scan.lines.push(line);
  }
  return scan;
}

/** One timeline. A record that stands in several files and the journal is kept once. */
export function mergeLines(sources: readonly (readonly LogLine[])[]): LogLine[] {
  const all = sources
    .flatMap((lines, origin) => lines.map((line) => ({ line, origin })))
    .sort((a, b) => a.line.time - b.line.time);
  const recent = new Map<string, { time: number; origins: Set<number> }[]>();
  return all.flatMap(({ line, origin }) => {
    const key = `${line.logger} ${line.message.split("\n")[0]}`;
    const twins = (recent.get(key) ?? []).filter(({ time }) => line.time - time <= SAME_RECORD_WITHIN);
    const twin = twins.find(({ origins }) => !origins.has(origin));
    twin?.origins.add(origin);
    recent.set(key, twin ? twins : [...twins, { time: line.time, origins: new Set([origin]) }]);
    return twin ? [] : [line];
  });
}

/** Every record since `since`, with its traceback, up to the last `limit` that `wanted` accepts. */
export async function readLog(
  path: string,
  since: number,
  limit: number,
  wanted: (line: LogLine) => boolean,
): Promise<LogLine[]> {
  const records: LogLine[] = [];
  let current: LogLine | undefined;
  for await (const { lines, firstLine } of readBlocks(path)) {
    for (const [at, raw] of lines.entries()) {
      const line = STAMP.test(raw) ? parseLogLine(decodeLine(raw), `${path}:${firstLine + at}`) : undefined;
      if (line) {
        current = line.time >= since && wanted(line) ? line : undefined;
        if (current) records.push(current);
      } else if (current && raw.trim()) current.message += `\n${decodeLine(raw).trimEnd()}`;
    }
    records.splice(0, records.length - limit);
  }
  return records;
}
