import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { hasCode } from "../../base/errors.ts";
import { DAY } from "../../base/time.ts";
import { milliseconds } from "../../home/fields.ts";
import type { Home } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import type { Cluster, Turn } from "../../ledger/types.ts";

// In a cluster each file is in the store as well, since the next node's cache may be another folder.

const FOLDERS = ["images", "documents", "outgoing"] as const;
/** Hermes keeps files in the same folders, and those are not ours to remove. */
const OURS = "kerux-";

type SharedFiles = Cluster["files"];

export interface NewFile {
  kind: (typeof FOLDERS)[number];
  /** Of one that came with a message, it starts with the turn's id and a dash. */
  id: string;
  name: string;
  bytes: Uint8Array;
  /** That in which it came. */
  conversation?: string;
}

export interface CachedFile {
  path: string;
  /** Below the cache folder. */
  name: string;
  savedAt: number;
  /** The turn whose message it came with. */
  turnId: string | undefined;
}

const pathOf = (home: Home, name: string): string => join(home.dir, "cache", name);

/** Saves a chat's file in the home's cache, and returns its path. */
export async function cacheFile({ home }: Settings, file: NewFile, shared: SharedFiles | undefined): Promise<string> {
  const safeName = Array.from(file.name.replace(/[^\p{L}\p{N}._-]+/gu, "_"))
    .slice(-50)
    .join("");
  const name = `${file.kind}/${OURS}${file.id}-${safeName}`;
  await write(pathOf(home, name), file.bytes);
  await shared?.save({ profile: home.profile, name }, file.bytes, file.conversation);
  return pathOf(home, name);
}

/** The store's copy of a file that any node has cached. */
export function readShared({ home }: Settings, path: string, shared: SharedFiles): Promise<Buffer | undefined> {
  return shared.read({ profile: home.profile, name: `${basename(dirname(path))}/${basename(path)}` });
}

/** Puts into this node's cache what came with the messages that the turn may refer to. */
export async function fetchShared({ home }: Settings, turn: Turn, shared: SharedFiles): Promise<void> {
  for (const { name, at } of await shared.listFor(turn)) {
    const path = pathOf(home, name);
    const bytes = existsSync(path) ? undefined : await shared.read({ profile: home.profile, name });
    if (bytes) await write(path, bytes, new Date(at));
  }
}

/** A file that has its name is whole. */
async function write(path: string, bytes: Uint8Array, savedAt?: Date): Promise<void> {
  const draft = join(dirname(path), `${OURS}${randomUUID()}.tmp`);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  try {
    await writeFile(draft, bytes, { mode: 0o600, flush: true });
    if (savedAt) await utimes(draft, savedAt, savedAt);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

export async function listCache(home: Home): Promise<CachedFile[]> {
  const files: CachedFile[] = [];
  for (const kind of FOLDERS) {
    for (const base of (await unlessGone(readdir(pathOf(home, kind)))) ?? []) {
      const name = `${kind}/${base}`;
      const stats = base.startsWith(OURS) ? await unlessGone(stat(pathOf(home, name))) : undefined;
      const turnId = kind === "outgoing" ? undefined : base.split("-")[1];
      if (stats?.isFile()) files.push({ path: pathOf(home, name), name, savedAt: Math.floor(stats.mtimeMs), turnId });
    }
  }
  return files;
}

/** A file stays for a day longer than its turn or reply can be unfinished. */
export async function purgeCache({ home, config }: Settings, shared?: SharedFiles): Promise<void> {
  const oldest = Date.now() - milliseconds(config.gateway.max_age) - DAY;
  for (const { path, savedAt } of await listCache(home)) if (savedAt < oldest) await rm(path, { force: true });
  await shared?.purge(home.profile, oldest);
}

async function unlessGone<T>(looking: Promise<T>): Promise<T | undefined> {
  try {
    return await looking;
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}
