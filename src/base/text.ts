import { closest, distance } from "fastest-levenshtein";

/** Length in code points, as Hermes counts characters. */
export function countCharacters(text: string): number {
  return text.length - (text.match(/[\uD800-\uDBFF][\uDC00-\uDFFF]/g)?.length ?? 0);
}

/** Drops any pile of accents that no writing has, since `normalize` takes quadratic time in one. */
export function withoutPiledMarks(text: string): string {
  // The half-width voicing marks are letters until they are normalised.
  return text.replace(/[\p{M}\uFF9E\uFF9F]{30,}/gu, "");
}

/** Makes outside text safe for a terminal by spelling out control characters. Line breaks and tabs stay. */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(/[^\P{Cc}\n\t]/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

/** One printable line, with any cut marked. */
export function oneLine(text: string, limit = 1000): string {
  const line = printable(text.replace(/\s+/g, " ").trim());
  return line.length > limit ? `${line.slice(0, limit - 1)}…` : line;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** ` Did you mean "x"?` when a known name is a slip of the hand away, else nothing. */
export function didYouMean(typed: string, known: readonly string[]): string {
  if (known.length === 0) return "";
  const best = closest(typed, known);
  return best !== typed && distance(typed, best) <= Math.min(2, Math.round(typed.length / 3))
    ? ` Did you mean "${best}"?`
    : "";
}

export function lineAndColumn(text: string, offset: number): { line: number; column: number } {
  const lines = text.slice(0, offset).split("\n");
  return { line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
}

/** Where to end a piece of at most `limit` UTF-16 units: at a paragraph, else a line, else a word, else a character. */
export function findBreak(text: string, start: number, limit: number): number {
  if (text.length - start <= limit) return text.length;
  const window = text.slice(start, start + limit);
  for (const separator of ["\n\n", "\n", " "]) {
    const at = window.lastIndexOf(separator);
    if (at >= limit / 2) return start + at + separator.length;
  }
  return start + limit - (limit > 1 && /[\uD800-\uDBFF]$/.test(window) ? 1 : 0);
}

/** One word for a POSIX shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** As part of a regular expression, it matches only itself. */
export function escapeRegExp(text: string): string {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}
