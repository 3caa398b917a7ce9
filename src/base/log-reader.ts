import { closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { hasCode } from "./errors.ts";

const CHUNK = 1024 * 1024;
const NEWLINE = 0x0a;

/** Reads a log's lines from its oldest rotated file on, and then whatever is added, across rotations. */
export class LogReader {
  #fd: number | undefined;
  #partial = Buffer.alloc(0);

  constructor(private readonly path: string) {}

  /** The whole lines that have not been read yet. */
  *read(): Generator<string> {
    for (;;) {
      // Opened before reading on, so that lines written just before a rotation are not missed.
      const next = this.#openNext();
      if (this.#fd !== undefined) yield* this.#drain(this.#fd);
      if (next === undefined) return;
      if (this.#fd !== undefined) closeSync(this.#fd);
      this.#fd = next;
    }
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  /** The file that was written after the open one, found by inode because rotation renames them all. */
  #openNext(): number | undefined {
    const current = this.#fd === undefined ? undefined : fstatSync(this.#fd).ino;
    for (;;) {
      const files = this.#newestFirst();
      const at = files.findIndex(({ ino }) => ino === current);
      const next = at < 0 ? files.at(-1) : files[at - 1];
      if (!next) return undefined;
      try {
        const fd = openSync(next.path, "r");
        if (fstatSync(fd).ino === next.ino) return fd;
        closeSync(fd);
      } catch (error) {
        // Rotated since it was listed.
        if (!hasCode(error, "ENOENT")) throw error;
      }
    }
  }

  #newestFirst(): { path: string; ino: number }[] {
    const files: { path: string; ino: number }[] = [];
    // In the middle of a rotation, one generation is absent.
    for (let generation = 0, absent = 0; absent < 2; generation++) {
      const path = generation === 0 ? this.path : `${this.path}.${generation}`;
      const ino = statSync(path, { throwIfNoEntry: false })?.ino;
      if (ino === undefined) absent++;
      else files.push({ path, ino });
    }
    return files;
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
