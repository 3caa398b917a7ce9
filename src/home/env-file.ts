import type { Env } from "../base/fetch.ts";
import { MAX_TEXT_FILE_BYTES } from "../base/files.ts";
import { lineEndingOf } from "./edit.ts";
import { FileError } from "./file-error.ts";

// `.env` as python-dotenv reads it. The `dotenv` package cuts `a#b`, expands nothing and skips bad lines unseen.

const BLANK = /[^\S\n]*(?:#[^\n]*)?(?:\n|$)/y;
const NAME = /[^\S\n]*(?:export[^\S\n]+)?([^=#\s]+)[^\S\n]*=[^\S\n]*/y;
const QUOTED = /(?:'((?:\\'|[^'])*)'|"((?:\\"|[^"])*)")[^\S\n]*(?:#[^\n]*)?(?=\n|$)/y;
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const CREDENTIAL = /_(KEY|TOKEN|SECRET)$/;
/** It also matches one that is never closed, so that a long value is searched only once. */
const REFERENCE = /\$\{([^}:]*)(?::-([^}]*))?(\})?/g;
const MAX_LINES = 10_000;

interface Binding {
  name: string;
  value: string;
  line: number;
  /** Offsets of the whole entry with its line break, and of its value with any quotes. */
  entry: [number, number];
  valueSpan: [number, number];
}

export interface EnvFile {
  values: Record<string, string>;
  lines: Map<string, number>;
  /** Never quotes the line, which may hold a secret. */
  warnings: { line: number; message: string }[];
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

function scan(text: string): { bindings: Binding[]; badLines: number[] } {
  const bindings: Binding[] = [];
  const badLines: number[] = [];
  const endOfLine = (from: number): number => text.indexOf("\n", from) + 1 || text.length;
  for (let at = 0, line = 1; at < text.length; ) {
    const blank = matchAt(BLANK, text, at);
    const name = blank ? null : matchAt(NAME, text, at);
    const start = at + (name?.[0].length ?? 0);
    const found = name && readValue(text, start, endOfLine(start));
    const end = endOfLine(found ? start + found.length : at);
    if (found) {
      const valueSpan: Binding["valueSpan"] = [start, start + found.length];
      bindings.push({ name: name[1] ?? "", value: found.value, line, entry: [at, end], valueSpan });
    } else if (!blank) badLines.push(line);
    line += text.slice(at, end).split("\n").length - 1;
    at = end;
  }
  return { bindings, badLines };
}

function readValue(text: string, start: number, lineEnd: number): { value: string; length: number } | undefined {
  if (text[start] !== '"' && text[start] !== "'") {
    // From one character back, so that `KEY= # note` is empty and `KEY=#tag` is not.
    const [before = ""] = text.slice(start - 1, lineEnd).split(/\s#/);
    const value = before.slice(1).trimEnd();
    return { value, length: value.length };
  }
  const [whole, single, double] = matchAt(QUOTED, text, start) ?? [];
  if (whole === undefined) return undefined;
  const value =
    single?.replace(/\\([\\'])/g, "$1") ??
    (double ?? "").replace(/\\([\\'"abfnrtv])/g, (_, char: string) => ESCAPES[char] ?? char);
  return { value: value.replaceAll("\r\n", "\n"), length: (single ?? double ?? "").length + 2 };
}

/** @throws FileError past a limit. */
export function parseEnvFile(text: string, outer: Env, file = ".env"): EnvFile {
  if (text.trimEnd().split("\n", MAX_LINES + 1).length > MAX_LINES)
    throw new FileError(file, { line: MAX_LINES + 1, column: 1 }, "it has more than 10,000 lines");
  let added = 0;
  const { bindings, badLines } = scan(text.replaceAll("\0", ""));
  const values = new Map<string, string>();
  const lines = new Map<string, number>();
  const warnings = badLines.map((line) => ({ line, message: "this line is not NAME=value, so it is skipped" }));
  for (const { name, value, line } of bindings) {
    const warn = (message: string): number => warnings.push({ line, message: `${name} ${message}` });
    if (/\uFFFD/.test(name + value)) {
      warnings.push({ line, message: "this line is not UTF-8 text, so it is skipped; save the file as UTF-8" });
      continue;
    }
    let expanded = value.replace(REFERENCE, (whole, other: string, fallback?: string, close?: string) => {
      if (!close) return whole;
      const found = values.get(other) ?? (Object.hasOwn(outer, other) ? outer[other] : undefined) ?? fallback ?? "";
      added += found.length;
      if (added > MAX_TEXT_FILE_BYTES)
        throw new FileError(file, { line, column: 1 }, "its variables expand to more than 4 MiB");
      return found;
    });
    if (/\p{Cf}/u.test(name)) warn("has an invisible character in its name, usually from pasting; type the name again");
    if (CREDENTIAL.test(name) && /\P{ASCII}/u.test(expanded)) {
      warn("holds characters that are not ASCII, usually from pasting; they are dropped");
      expanded = expanded.replace(/\P{ASCII}/gu, "");
    }
    if (/^[“‘„].*[”’“]$/s.test(expanded))
      warn("is in curly quotes, which count as part of the value; use straight ones");
    if (/[A-Z]_(API_KEY|TOKEN|SECRET)=./.test(value))
      warn("seems to run into a second setting; put each on its own line");
    values.set(name, expanded);
    lines.set(name, line);
  }
  return { values: Object.fromEntries(values), lines, warnings };
}

/** Changes the value that counts, or adds a line. Everything else keeps its bytes. */
export function setEnvValue(text: string, name: string, value: string): string {
  const written = /^[\w@%+=:,./-]*$/.test(value) ? value : JSON.stringify(value);
  const binding = scan(text).bindings.findLast((candidate) => candidate.name === name);
  if (binding) {
    const rest = text.slice(binding.valueSpan[1]);
    return text.slice(0, binding.valueSpan[0]) + written + (rest.startsWith("#") ? " " : "") + rest;
  }
  const eol = lineEndingOf(text);
  return `${text}${text === "" || text.endsWith("\n") ? "" : eol}${name}=${written}${eol}`;
}

export function unsetEnvValue(text: string, name: string): string {
  const entries = scan(text).bindings.filter((binding) => binding.name === name);
  return entries.reduceRight((rest, { entry }) => rest.slice(0, entry[0]) + rest.slice(entry[1]), text);
}
