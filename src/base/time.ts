export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** `setTimeout` fires at once for anything longer. */
export const LONGEST_TIMER = 2 ** 31 - 1;

const UNITS: Record<string, number> = { "": SECOND, s: SECOND, m: MINUTE, h: HOUR, d: DAY };

/** Reads `90s`, `30m`, `2h`, `7d` or a bare number of seconds, as milliseconds. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([smhd]?)$/.exec(text.trim().toLowerCase()) ?? [];
  const scale = UNITS[unit];
  return amount && scale ? Math.round(Number(amount) * scale) : undefined;
}

export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${Math.round(ms)}ms`;
  if (ms < 10 * SECOND) return `${Number((ms / SECOND).toFixed(1))}s`;
  if (ms < 2 * MINUTE) return `${Math.round(ms / SECOND)}s`;
  if (ms < 2 * HOUR) return `${Math.round(ms / MINUTE)}m`;
  if (ms < 2 * DAY) return `${Math.round(ms / HOUR)}h`;
  return `${Math.round(ms / DAY)}d`;
}

/** `2026-05-01 08:00:00` in the machine's time zone. */
export function formatLocalTime(time: number): string {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * MINUTE);
  return shifted.toISOString().slice(0, 19).replace("T", " ");
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** The promise's value, or undefined once `ms` have passed. */
export async function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), ms);
  });
  try {
    return await Promise.race([promise, timeUp]);
  } finally {
    clearTimeout(timer);
  }
}

/** Time since its start, by whichever clock has moved more: one may stand while the machine sleeps, and one may be set. */
export class Stopwatch {
  readonly #wall = Date.now();
  readonly #steady = performance.now();

  get ms(): number {
    return Math.max(Date.now() - this.#wall, performance.now() - this.#steady);
  }
}
