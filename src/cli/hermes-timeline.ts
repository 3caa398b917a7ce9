import { basename } from "node:path";
import { UserError } from "../base/errors.ts";
import { isAtLeast, type Level } from "../base/log-record.ts";
import { DAY, formatLocalTime, SECOND, sleep } from "../base/time.ts";
import { Install } from "../doctor/evidence/install.ts";
import { orNoSystemd } from "../doctor/evidence/profile.ts";
import { type LogLine, logFiles, mergeLines, readLog } from "../hermes/log.ts";
import { gatewayUnit, NoSystemd, readJournal } from "../hermes/units.ts";
import { requireHome } from "./context.ts";
import { orHermesHome, scopeOf } from "./doctor/scope.ts";
import { type Options, print, remark } from "./output.ts";

/** How long after its time a record may reach its file, and still be followed. */
const LATEST_WRITE = 30 * SECOND;
/** Reading from a little earlier keeps a record's later twin from passing for a new one. */
const TWIN_MARGIN = 2 * SECOND;

interface TimelineOptions extends Options {
  follow?: boolean;
  level?: Level;
  since?: number;
  turn?: string;
}

/** Hermes's gateway.log, agent.log, errors.log and journal as one timeline of at most `limit` records. */
export async function showHermesTimeline(options: TimelineOptions, limit: number): Promise<void> {
  const home = requireHome(orHermesHome(options));
  const mask = new Install(scopeOf(options)).mask();
  const unit = await orNoSystemd(gatewayUnit(home));
  if (unit instanceof NoSystemd) remark(`The journal is left out: ${unit.message}`);
  if (logFiles(home, 0).length === 0 && (!unit || unit instanceof NoSystemd))
    throw new UserError(`${home.dir} has no Hermes logs.`);

  const { level = "debug", turn } = options;
  const isWanted = (line: LogLine): boolean =>
    isAtLeast(line.level ?? "info", level) && (!turn || line.session === turn || line.message.includes(turn));
  const read = async (since: number, most: number): Promise<LogLine[]> => {
    const sources = await Promise.all(logFiles(home, since).map((file) => readLog(file, since, most, isWanted)));
    const journal =
      unit && !(unit instanceof NoSystemd) ? await orNoSystemd(readJournal(unit, since || Date.now() - 7 * DAY)) : [];
    if (journal instanceof NoSystemd) remark(`The journal is left out: ${journal.message}`);
    return mergeLines([...sources, journal instanceof NoSystemd ? [] : journal.filter(isWanted)]).slice(-most);
  };
  const show = ({ time, level = "info", logger, session, message, source }: LogLine): void => {
    const origin = source.startsWith("journal") ? "journal" : basename(source).replace(/:\d+$/, "");
    const record = { time: new Date(time).toISOString(), level, source: origin, logger, session, msg: mask(message) };
    if (options.json) process.stdout.write(`${JSON.stringify(record)}\n`);
    else
      print(
        `${formatLocalTime(time)} ${level.toUpperCase().padEnd(5)} ${origin.padEnd(11)} ${logger && `${logger}: `}${record.msg.replaceAll("\n", "\n    ")}`,
      );
  };

  const startedAt = Date.now();
  const first = await read(options.since ?? 0, limit);
  first.forEach(show);
  if (!options.follow) return;

  // What the limit has cut off stays unshown.
  const start = first.length === limit ? (first[0]?.time ?? 0) : (options.since ?? 0);
  let shown = new Set(identify(first).keys());
  for (let lastRead = startedAt; process.stdout.writable; ) {
    await sleep(SECOND);
    const since = Math.max(start, lastRead - LATEST_WRITE);
    lastRead = Date.now();
    // The newest records are held back until their tracebacks and their twins in other sources have been written.
    const lines = [...identify(await read(since - TWIN_MARGIN, Number.POSITIVE_INFINITY))].filter(
      ([key, { time }]) => shown.has(key) || time <= lastRead - SECOND,
    );
    for (const [key, line] of lines) if (!shown.has(key) && line.time >= since) show(line);
    shown = new Set(lines.map(([key]) => key));
  }
}

/** Keys that stay the same when a file is rotated, and differ for a record that is repeated. */
function identify(lines: readonly LogLine[]): Map<string, LogLine> {
  const repeats = new Map<string, number>();
  return new Map(
    lines.map((line) => {
      const key = `${line.time} ${line.logger} ${line.message.split("\n")[0]}`;
      repeats.set(key, (repeats.get(key) ?? 0) + 1);
      return [`${repeats.get(key)} ${key}`, line];
    }),
  );
}
