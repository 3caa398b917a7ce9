import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { tryLock } from "./lock.ts";

export interface Rotation {
  maxBytes: number;
  backups: number;
}

/**
 * An append-only file that rotates to `.1`, `.2` and so on.
 * Writes are synchronous: a reply counts as delivered to the log only once a kill can no longer lose it.
 */
export class LogFile {
  #fd: number | undefined;
  #inode = 0;

  constructor(
    readonly path: string,
    private readonly rotation: () => Rotation,
  ) {}

  write(line: string): void {
    const { maxBytes, backups } = this.rotation();
    if (this.#fd !== undefined) {
      // By its name: another process may have rotated it, and a file that another host removed cannot even be asked.
      const current = statSync(this.path, { throwIfNoEntry: false });
      if (current?.ino !== this.#inode) this.close();
      else if (current.size >= maxBytes) this.#rotate(this.#inode, backups);
    }
    let start = "";
    if (this.#fd === undefined) {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      this.#fd = openSync(this.path, "a+", 0o600);
      this.#inode = fstatSync(this.#fd).ino;
      if (endsMidLine(this.#fd)) start = "\n";
    }
    try {
      appendFileSync(this.#fd, start + line);
    } catch (error) {
      // A full disk may have taken half of the line. Opening the file anew finds that out.
      this.close();
      throw error;
    }
  }

  close(): void {
    const fd = this.#fd;
    this.#fd = undefined;
    if (fd !== undefined) closeSync(fd);
  }

  /** Terminal chats and other nodes write to the same file. One may have rotated it already, or be doing so now. */
  #rotate(inode: number, backups: number): void {
    const lock = tryLock(join(dirname(this.path), ".rotation.lock"));
    if (!lock) return;
    try {
      const isCurrent = statSync(this.path, { throwIfNoEntry: false })?.ino === inode;
      this.close();
      if (!isCurrent) return;
      if (backups === 0) rmSync(this.path);
      for (let generation = backups; generation > 0; generation--) {
        const newer = generation === 1 ? this.path : `${this.path}.${generation - 1}`;
        if (existsSync(newer)) renameSync(newer, `${this.path}.${generation}`);
      }
    } finally {
      lock.release();
    }
  }
}

function endsMidLine(fd: number): boolean {
  const last = Buffer.from("\n");
  const { size } = fstatSync(fd);
  if (size > 0) readSync(fd, last, 0, 1, size - 1);
  return last.toString() !== "\n";
}
