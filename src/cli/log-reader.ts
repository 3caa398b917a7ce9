import { closeSync, existsSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { hasCode } from "../base/errors.ts";

const CHUNK = 1024 * 1024;
const NEWLINE = 0x0a;

/** Reads a log's lines from its oldest rotated file on, and then whatever is added, across rotations. */
export class LogReader {
  #fd: number | undefined;
  #partial = Buffer.alloc(0);
  readonly #older: string[] = [];

  constructor(private readonly path: string) {
    for (let generation = 1; existsSync(`${path}.${generation}`); generation++)
      this.#older.unshift(`${path}.${generation}`);
  }

  /** The whole lines that have not been read yet. */
  *read(): Generator<string> {
    for (;;) {
      const isLive = this.#older.length === 0;
      this.#fd ??= open(this.#older[0] ?? this.path);
      if (this.#fd === undefined && isLive) return;
      if (this.#fd !== undefined) {
        // Asked before reading, so that lines written just before a rotation are not missed.
        const isCurrent = isLive && statSync(this.path, { throwIfNoEntry: false })?.ino === fstatSync(this.#fd).ino;
        yield* this.#drain(this.#fd);
        if (isCurrent) return;
        closeSync(this.#fd);
        this.#fd = undefined;
      }
      this.#older.shift();
    }
  }

  *#drain(fd: number): Generator<string> {
    const chunk = Buffer.allocUnsafe(CHUNK);
    for (let size = readSync(fd, chunk); size > 0; size = readSync(fd, chunk)) {
      const bytes = Buffer.concat([this.#partial, chunk.subarray(0, size)]);
      const end = bytes.lastIndexOf(NEWLINE) + 1;
      this.#partial = bytes.subarray(end);
      yield* bytes.toString("utf8", 0, end).split("\n").filter(Boolean);
    }
  }
}

function open(path: string): number | undefined {
  try {
    return openSync(path, "r");
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  }
}
