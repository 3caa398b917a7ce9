import { existsSync } from "node:fs";
import { tryLock } from "../base/lock.ts";

/** Whether a live process holds the lock file. It creates none. */
export function isHeld(path: string): boolean {
  if (!existsSync(path)) return false;
  const lock = tryLock(path);
  lock?.release();
  return !lock;
}
