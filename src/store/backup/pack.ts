import { createHash } from "node:crypto";
import {
  closeSync,
  createReadStream,
  createWriteStream,
  existsSync,
  fstatSync,
  openSync,
  realpathSync,
  renameSync,
  rmSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { Header, type HeaderData, Pax } from "tar";
import { hasCode, isSystemError, messageOf, UserError } from "../../base/errors.ts";
import { copyLiveDatabase, finishClosing, isDamage, isSqliteError } from "../../base/sqlite.ts";
import { syncToDisk } from "../../base/swap.ts";
import { VERSION } from "../../base/version.ts";
import { findDamage } from "../damage.ts";
import { type Entry, FORMAT, HOME_PREFIX, MANIFEST, type Manifest } from "./manifest.ts";
import { databaseBytes, requireRoom, spareBytes, withScratch } from "./scratch.ts";
import { hasDatabaseName, type Item, isDatabase, LEDGER, selectFiles } from "./selection.ts";
import { type Checked, readArchive } from "./unpack.ts";

const BLOCK = 512;
const CHUNK = 256 * 1024;

export interface Packed extends Checked {
  /** Not the name that was asked for, if a flawed archive would have replaced an earlier one. */
  path: string;
  linksOut: string[];
}

/** Writes the archive, reads it back, and only then gives it its name. `ledgerIn` is for the manifest. */
export function writeArchive(root: string, archive: string, ledgerIn: string | undefined): Promise<Packed> {
  return withScratch(dirname(archive), async (scratch) => {
    const { items, linksOut, missing } = selectFiles(root, archive);
    const packer = new Packer(scratch, { root, missing, ledger_in: ledgerIn });
    const draft = join(scratch, "archive");
    await pipeline(
      packer.blocks(items),
      createGzip({ level: 4, chunkSize: CHUNK }),
      (chunks) => whileThereIsRoom(chunks, scratch, archive),
      createWriteStream(draft, { flags: "wx", mode: 0o600 }),
    );
    syncToDisk(draft);
    const manifest = await readArchive(draft);
    const { damaged } = packer;
    const stepsAside = damaged.length + missing.length > 0 && existsSync(archive);
    const path = stepsAside ? archive.replace(/(\.tar\.gz|\.tgz)?$/, ".flawed$&") : archive;
    renameSync(draft, path);
    syncToDisk(dirname(archive));
    return { path, manifest, damaged, linksOut };
  });
}

async function* whileThereIsRoom(
  chunks: AsyncIterable<Buffer>,
  folder: string,
  archive: string,
): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    if (chunk.length > spareBytes(folder))
      throw new UserError(
        `${archive} would fill its disk, so it was not written. Free some space, or give another -o.`,
      );
    yield chunk;
  }
}

function* headerOf(data: HeaderData): Generator<Buffer> {
  const header = new Header(data);
  const isTooLong = header.encode();
  if (isTooLong) yield new Pax(data).encode();
  yield header.block as Buffer;
}

const padding = (size: number): Buffer => Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);

/** Turns a home into tar blocks, and notes each checksum as the bytes pass. */
class Packer {
  readonly damaged: string[] = [];
  readonly #manifest: Manifest;

  constructor(
    private readonly scratch: string,
    known: Pick<Manifest, "root" | "missing" | "ledger_in">,
  ) {
    const origin = { format: FORMAT, kerux: VERSION, created_at: new Date().toISOString() } as const;
    this.#manifest = { ...origin, ...known, databases: [], entries: [] };
  }

  async *blocks(items: Item[]): AsyncGenerator<Buffer> {
    // The ledger goes last. Work enters it before a file such as jobs.json moves on, so no file is then ahead of it.
    const rank = ({ name, stats }: Item): number =>
      stats.isFile() ? Number(hasDatabaseName(name)) + Number(name === LEDGER) : 0;
    for (const item of items.toSorted((a, b) => rank(a) - rank(b))) {
      const { name, stats, target } = item;
      if (stats.isFile()) yield* this.#file(item);
      else if (target === undefined) yield* this.#begin({ name, type: "folder", mode: stats.mode & 0o777 }, item);
      else yield* this.#begin({ name, type: "link", mode: 0o777, target }, item);
    }
    const text = Buffer.from(`${JSON.stringify(this.#manifest)}\n`);
    yield* headerOf({ path: MANIFEST, type: "File", mode: 0o600, size: text.length, mtime: new Date() });
    yield* [text, padding(text.length), Buffer.alloc(2 * BLOCK)];
  }

  #begin(entry: Entry, { stats }: Item): Iterable<Buffer> {
    this.#manifest.entries.push(entry);
    const { name, mode, size = 0, target } = entry;
    const type = ({ file: "File", folder: "Directory", link: "SymbolicLink" } as const)[entry.type];
    const mtime = new Date(Math.max(0, stats.mtimeMs));
    return headerOf({ path: HOME_PREFIX + name, type, mode, size, mtime, ...(target && { linkpath: target }) });
  }

  async *#file(item: Item): AsyncGenerator<Buffer> {
    const { name, stats } = item;
    const fd = await this.#open(item);
    if (fd === undefined) return;
    // What is appended from here on, as to a log, is left for the next backup.
    const { size } = fstatSync(fd);
    const entry: Entry = { name, type: "file", mode: stats.mode & 0o777, size };
    const hash = createHash("sha256");
    let read = 0;
    yield* this.#begin(entry, item);
    if (size === 0) closeSync(fd);
    else {
      for await (const chunk of createReadStream("", { fd, end: size - 1, highWaterMark: CHUNK })) {
        read += chunk.length;
        hash.update(chunk);
        yield chunk;
      }
    }
    if (read < size) throw new UserError(`${item.path} shrank while it was read, so no backup was written. Try again.`);
    entry.sha256 = hash.digest("hex");
    yield padding(size);
  }

  /** Undefined for a file that cannot be read. It must not cost the others their backup. */
  async #open({ name, path }: Item): Promise<number | undefined> {
    try {
      return isDatabase(path) ? await this.#openCopy(name, realpathSync(path)) : openSync(path, "r");
    } catch (error) {
      if (!isSystemError(error) && !isSqliteError(error)) throw error;
      // An archive without a ledger that is sound would only mislead.
      if (name === LEDGER && !isDamage(error))
        throw new UserError(`Could not copy ${path}, so no backup was written: ${messageOf(error)}`, { cause: error });
      if (!hasCode(error, "ENOENT")) this.#manifest.missing.push(`${name}: ${messageOf(error)}`);
      return undefined;
    }
  }

  async #openCopy(name: string, path: string): Promise<number> {
    requireRoom(this.scratch, databaseBytes(path), `a copy of ${name} beside the archive`);
    const copy = join(this.scratch, `${this.#manifest.entries.length}.db`);
    await copyLiveDatabase(path, copy);
    const fault = findDamage(copy);
    await finishClosing();
    if (fault) this.damaged.push(`${name}: ${fault}`);
    this.#manifest.databases.push(name);
    const fd = openSync(copy, "r");
    // Its space is then free as soon as it has been read.
    rmSync(copy);
    return fd;
  }
}
