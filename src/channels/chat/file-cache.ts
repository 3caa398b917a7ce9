import { mkdir, readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hasCode } from "../../base/errors.ts";
import { DAY } from "../../base/time.ts";
import { milliseconds } from "../../home/fields.ts";
import type { Settings } from "../../home/settings.ts";

const FOLDERS = ["images", "documents", "outgoing"] as const;
/** Hermes keeps files in the same folders, and those are not ours to remove. */
const OURS = "kerux-";

/** Saves a chat's file in the home's cache, and returns its path. */
export async function cacheFile(
  { home }: Settings,
  kind: (typeof FOLDERS)[number],
  id: string,
  name: string,
  bytes: Uint8Array,
): Promise<string> {
  const folder = join(home.dir, "cache", kind);
  const safeName = Array.from(name.replace(/[^\p{L}\p{N}._-]+/gu, "_"))
    .slice(-50)
    .join("");
  const path = join(folder, `${OURS}${id}-${safeName}`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(path, bytes, { mode: 0o600, flush: true });
  return path;
}

/** A file stays for a day longer than its turn or reply can be unfinished. */
export async function purgeCache(
  { home, config }: Settings,
  shared?: { purge(profile: string, before: number): Promise<void> },
): Promise<void> {
  const oldest = Date.now() - milliseconds(config.gateway.max_age) - DAY;
  await shared?.purge(home.profile, oldest);
  for (const folder of FOLDERS.map((kind) => join(home.dir, "cache", kind))) {
    for (const name of (await unlessGone(readdir(folder))) ?? []) {
      const stats = name.startsWith(OURS) ? await unlessGone(stat(join(folder, name))) : undefined;
      if (stats?.isFile() && stats.mtimeMs < oldest) await rm(join(folder, name), { force: true });
    }
  }
}

async function unlessGone<T>(looking: Promise<T>): Promise<T | undefined> {
  try {
    return await looking;
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}
