import { chmodSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { messageOf, UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { waitForLock } from "../base/lock.ts";
import { SECOND } from "../base/time.ts";
import { besideOtherNodes } from "./edit-lock.ts";

const LOCK_PATIENCE = 10 * SECOND;
const BOM = "\uFEFF";

/**
 * The one way to change a home's text file: lock, read afresh, change, replace atomically.
 * `change` sees the text without its byte-order mark, or "" for a missing file. If it throws, nothing is written.
 */
export function editFile(path: string, change: (text: string) => string): Promise<boolean> {
  return whileLocked(path, dirname(path), () => {
    const before = readText(path, { keepBom: true }) ?? "";
    const bom = before.startsWith(BOM) ? BOM : "";
    const after = bom + change(before.slice(bom.length));
    if (after !== before) replaceFile(path, after);
    return after !== before;
  });
}

/** Holds a folder's edit lock, for a change that is more than one file's text. */
export function whileEditing<T>(folder: string, work: () => T): Promise<T> {
  return whileLocked(folder, folder, work);
}

function whileLocked<T>(path: string, folder: string, work: () => T): Promise<T> {
  return besideOtherNodes(path, () => inFolderLock(folder, work));
}

async function inFolderLock<T>(folder: string, work: () => T): Promise<T> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = await waitForLock(join(folder, ".kerux-edit.lock"), LOCK_PATIENCE);
  if (!lock) throw new UserError(`Another process has been editing ${folder} for 10 s. Try again.`);
  try {
    return work();
  } finally {
    lock.release();
  }
}

/** A file that exists keeps its mode, owner and any symlink to it. A new one is for its owner only. */
export function replaceFile(path: string, text: string, { durable = true } = {}): void {
  // The library writes once and ignores the count, so on a full disk it would put a cut file in place.
  const tmpfileCreated = (temporary: string): void => {
    chmodSync(temporary, 0o600);
    writeFileSync(temporary, text);
  };
  try {
    writeFileAtomic.sync(path, "", { tmpfileCreated, fsync: durable, ...(existsSync(path) ? {} : { mode: 0o600 }) });
  } catch (cause) {
    throw new UserError(`Could not write ${path}, which is unchanged: ${messageOf(cause)}`, { cause });
  }
}

export function lineEndingOf(text: string): string {
  return text.includes("\r\n") ? "\r\n" : "\n";
}
