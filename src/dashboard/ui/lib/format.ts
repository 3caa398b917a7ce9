/** Making a formatter is slow enough to delay the first paint, so each is made when it is first used. */
export function timeFormat(options: Intl.DateTimeFormatOptions, locale?: string): (at: number) => string {
  let format: Intl.DateTimeFormat | undefined;
  return (at) => {
    format ??= new Intl.DateTimeFormat(locale, options);
    return format.format(at);
  };
}

let compact: Intl.NumberFormat | undefined;

const trim = (value: number): string => String(Number(value.toFixed(value < 10 ? 1 : 0)));

/** 950, 1.2K, 3M */
export function shortNumber(value: number): string {
  compact ??= new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
  return compact.format(value);
}

/** 12,345 */
export const wholeNumber = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export const plural = (count: number, noun: string): string => `${wholeNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_500) return `${trim(ms / 1000)} s`;
  if (ms < 3_570_000) return `${trim(ms / 60_000)} min`;
  if (ms < 172_800_000) return `${trim(ms / 3_600_000)} h`;
  return `${trim(ms / 86_400_000)} d`;
}

export function bytes(count: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return `${trim(count / 1024 ** power)} ${["B", "KB", "MB", "GB"][power]}`;
}

export function relative(at: number, now: number): string {
  const seconds = Math.abs(now - at) / 1000;
  if (seconds < 10) return at > now + 2000 ? "in a moment" : "just now";
  const units = [
    [86_400, "d"],
    [3600, "h"],
    [60, "min"],
  ] as const;
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  const span = `${Math[at > now ? "round" : "floor"](seconds / size)} ${unit}`;
  return at > now ? `in ${span}` : `${span} ago`;
}

export const dateAndTime = timeFormat({ dateStyle: "medium", timeStyle: "medium" });
