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
  const read = async (since: number): Promise<LogLine[]> => {
    const sources = await Promise.all(logFiles(home, since).map((file) => readLog(file, since, limit, isWanted)));
    const journal =
      unit && !(unit instanceof NoSystemd) ? await orNoSystemd(readJournal(unit, since || Date.now() - 7 * DAY)) : [];
    if (journal instanceof NoSystemd) remark(`The journal is left out: ${journal.message}`);
    return mergeLines([...sources, journal instanceof NoSystemd ? [] : journal.filter(isWanted)]).slice(-limit);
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

  // While following, the newest records are held back until the journal has had time for its copy of them.
  const settled = (): number => (options.follow ? Date.now() - SECOND : Number.POSITIVE_INFINITY);
  let shownUntil = (options.since ?? 1) - 1;
  do {
    const until = settled();
    for (const line of await read(Math.max(0, shownUntil - 2 * SECOND)))
      if (line.time > shownUntil && line.time <= until) show(line);
    shownUntil = until;
    if (options.follow) await sleep(SECOND);
  } while (options.follow && process.stdout.writable);
}
