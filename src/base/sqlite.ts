import { closeSync, existsSync, openSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";
import { hasCode, messageOf } from "./errors.ts";

export type Connection = InstanceType<typeof DatabaseSync>;
export type Statement = ReturnType<Connection["prepare"]>;

// SQLite's fixed texts for its result codes. The driver leaves the code itself off the errors of `all()`.
const BUSY = /^database is locked/;
const DAMAGED = /^(database disk image is malformed|malformed database schema|file is not a database)/;
const UNAVAILABLE =
  /^(access permission denied|attempt to write a readonly|disk I\/O error|database or disk is full|unable to open|locking protocol)/;

/** Opens the file, creating it for its owner only. SQLite waits up to `busyMs` for a lock, blocking the thread. */
export function connect(path: string, busyMs = 0): Connection {
  // Only when absent: closing a descriptor on a live database drops this process's locks.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  return new DatabaseSync(path, { timeout: busyMs });
}

function says(error: unknown, pattern: RegExp): boolean {
  return hasCode(error, "ERR_SQLITE_ERROR") && pattern.test(messageOf(error).replace(/^Failed to open database: /, ""));
}

export function isBusy(error: unknown): boolean {
  return says(error, BUSY);
}

/** Whether the error blames the file or the disk, and not the query. */
export function isStorageFault(error: unknown): boolean {
  return [BUSY, DAMAGED, UNAVAILABLE].some((pattern) => says(error, pattern));
}
