import { connect, isBusy } from "./sqlite.ts";
import { sleep } from "./time.ts";

export interface Lock {
  release(): void;
}

/**
 * An exclusive SQLite lock on an empty file, or undefined when someone else holds it.
 * The kernel frees it when its holder dies, so a reused process id means nothing.
 */
export function tryLock(path: string): Lock | undefined {
  const connection = connect(path);
  try {
    connection.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { release: () => connection.close() };
  } catch (error) {
    connection.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
}

export async function waitForLock(path: string, patienceMs: number): Promise<Lock | undefined> {
  const giveUpAt = performance.now() + patienceMs;
  for (;;) {
    const lock = tryLock(path);
    if (lock || performance.now() >= giveUpAt) return lock;
    await sleep(5 + Math.random() * 20);
  }
}
