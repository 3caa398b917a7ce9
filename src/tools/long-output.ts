import { randomUUID } from "node:crypto";
import { mkdir, readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasCode, isSystemError } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import { DAY } from "../base/time.ts";
import type { Settings } from "../home/settings.ts";

const KEPT = { ms: 7 * DAY, files: 500, bytes: 500_000_000 };
const HEAD_SHARE = 0.4;

/**
 * The text, masked. Past `limit` characters, its head and tail around a mark that names the file with all of it.
 * @param kind Starts the file's name, such as `terminal`.
 */
export async function keepLongOutput(settings: Settings, kind: string, text: string, limit: number): Promise<string> {
  // Before the cut, which could leave half of a secret that no mask would know.
  const masked = settings.mask(text);
  if (masked.length <= limit) return masked;
  return joinEnds(
    { head: masked, tail: masked, length: masked.length },
    limit,
    await saveWhole(settings, kind, masked),
  );
}

/** Saves a masked text in the cache, and says where it is or why it is not. */
export async function saveWhole(settings: Settings, kind: string, masked: string): Promise<string> {
  try {
    const path = await newOutputFile(settings, kind);
    await writeFile(path, masked, { mode: 0o600 });
    return `The whole text is in ${path}`;
  } catch (error) {
    if (!isSystemError(error)) throw error;
    return `The whole text could not be saved: ${error.message}`;
  }
}

/** The start and the end of a text of `length` characters, with the cut marked. */
export function joinEnds(text: { head: string; tail: string; length: number }, limit: number, where: string): string {
  const share = Math.floor(limit * HEAD_SHARE);
  const head = text.head.slice(0, share).replace(/[\uD800-\uDBFF]$/, "");
  const tail = text.tail.slice(share - limit).replace(/^[\uDC00-\uDFFF]/, "");
  const cut = plural(text.length - head.length - tail.length, "character");
  return `${head}\n\n[OUTPUT TRUNCATED: ${cut} cut here. ${where}]\n\n${tail}`;
}

/** A fresh path in the home's cache. */
export async function newOutputFile({ home }: Settings, kind: string): Promise<string> {
  const folder = join(home.dir, "cache", "tool-output");
  await tidyCache(folder);
  return join(folder, `${kind}-${randomUUID().slice(0, 13)}.txt`);
}

/** Makes a private folder, and drops its oldest files once they are too old, too many or too large. */
export async function tidyCache(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const found = await Promise.all((await readdir(folder)).map((name) => describeFile(join(folder, name))));
  const newestFirst = found.flat().sort((a, b) => b.changed - a.changed);
  let bytes = 0;
  for (const [rank, { path, size, changed }] of newestFirst.entries()) {
    bytes += size;
    if (rank >= KEPT.files || bytes > KEPT.bytes || Date.now() - changed > KEPT.ms) await rm(path, { force: true });
  }
}

async function describeFile(path: string): Promise<{ path: string; size: number; changed: number }[]> {
  try {
    const stats = await stat(path);
    return stats.isFile() ? [{ path, size: stats.size, changed: stats.mtimeMs }] : [];
  } catch (error) {
    // Another call has just pruned it.
    if (hasCode(error, "ENOENT")) return [];
    throw error;
  }
}
