import { closeSync, existsSync, openSync } from "node:fs";
import { DatabaseSync } from "@photostructure/sqlite";

export type Connection = InstanceType<typeof DatabaseSync>;
export type Statement = ReturnType<Connection["prepare"]>;

const BUSY = 5;
/** Result codes that blame the file or the disk, not the query. */
const STORAGE_FAULTS = new Set([3, BUSY, 8, 10, 11, 13, 14, 15, 26]);

/** Opens the file, creating it for its owner only. SQLite waits up to `busyMs` for a lock, blocking the thread. */
export function connect(path: string, busyMs = 0): Connection {
  // Only when absent: closing a descriptor on a live database drops this process's locks.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
  return new DatabaseSync(path, { timeout: busyMs });
}

function primaryCode(error: unknown): number {
  return error instanceof Error && "errcode" in error ? Number(error.errcode) & 0xff : 0;
}

export function isBusy(error: unknown): boolean {
  return primaryCode(error) === BUSY;
}

export function isStorageFault(error: unknown): boolean {
  return STORAGE_FAULTS.has(primaryCode(error));
}
