import type { Db } from "./store.ts";

/** One caller's part of a commit. */
export interface Write {
  /** Does the work, and returns what to call once it is committed. */
  run(tx: Db): Promise<() => void>;
  reject(error: unknown): void;
}

/** Adds `work` to those that wait for the next commit. */
export function enlist<T>(pending: Write[], work: (tx: Db) => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const run = async (tx: Db): Promise<() => void> => {
      const result = await work(tx);
      return () => resolve(result);
    };
    pending.push({ run, reject });
  });
}
