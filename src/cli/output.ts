import { printable } from "../base/text.ts";
import type { Notice } from "../home/layers.ts";
import type { HomeChoice } from "../home/paths.ts";

export interface Options extends HomeChoice {
  json?: boolean;
}

/** Control characters in outside text are spelt out, so that they cannot drive the terminal. */
export function print(...lines: (string | false | undefined)[]): void {
  process.stdout.write(`${printable(lines.filter((line) => typeof line === "string").join("\n"))}\n`);
}

/** Remarks go to standard error, so that the output can be piped. */
export function remark(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, (_, item) => item ?? null, 2)}\n`);
}

/** Columns padded to their widest cell. The last one runs free. */
export function table(rows: readonly (readonly string[])[], indent = ""): string {
  const widths: number[] = [];
  for (const row of rows) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length);
  const pad = (cell: string, at: number, row: readonly string[]): string =>
    at < row.length - 1 ? cell.padEnd(widths[at] ?? 0) : cell;
  return rows.map((row) => (indent + row.map(pad).join("  ")).trimEnd()).join("\n");
}

export function formatNotices(notices: readonly Notice[], indent = ""): string {
  return table(
    notices.map(({ level, message }) => [level, message]),
    indent,
  );
}

export function isoTime(time: number | null): string | null {
  return time === null ? null : new Date(time).toISOString();
}
