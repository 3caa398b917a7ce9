import { oneLine, printable } from "./text.ts";
import { formatLocalTime } from "./time.ts";

export const LEVELS = ["debug", "info", "warn", "error"] as const;
export type Level = (typeof LEVELS)[number];
export type Fields = Record<string, string | number | boolean | undefined>;

/** One line of `kerux.log`. */
export interface LogRecord extends Fields {
  time: string;
  level: Level;
  msg: string;
}

const SPELLINGS = new Map<string, Level>([
  ...LEVELS.map((level) => [level, level] as const),
  ["warning", "warn"],
  ["critical", "error"],
]);

/** Also takes Python's names, in any case. */
export function parseLevel(word: string): Level | undefined {
  return SPELLINGS.get(word.toLowerCase());
}

export function isAtLeast(level: Level, floor: Level): boolean {
  return LEVELS.indexOf(level) >= LEVELS.indexOf(floor);
}

/** The record for people. A delivered `reply` follows on lines of its own. */
export function formatRecord({ time, level, msg, reply, ...fields }: LogRecord): string {
  const pairs = Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${/\s/.test(String(value)) ? JSON.stringify(value) : value}`);
  const text = oneLine([msg, ...pairs].join(" "), Number.POSITIVE_INFINITY);
  const line = `${formatLocalTime(Date.parse(time))} ${level.toUpperCase().padEnd(5)} ${text}`;
  return reply === undefined ? line : `${line}\n${printable(String(reply)).replace(/^/gm, "    ")}`;
}
