import { LONGEST_TIMER } from "./time.ts";

export interface ChildAbort extends AbortController {
  /** Lets go of the parents without aborting. */
  release(): void;
}

/**
 * A controller that is also aborted by any of `parents`, with that one's reason. Abort or release it once its work is
 * over. `AbortSignal.any` has no such end on Node 20, so a long-lived parent would keep every child. It also lets a
 * parent from `AbortSignal.timeout` be collected before it fires.
 */
export function childAbort(...parents: AbortSignal[]): ChildAbort {
  const child = new AbortController();
  const follow = (): void => child.abort(parents.find((parent) => parent.aborted)?.reason);
  const release = (): void => {
    for (const parent of parents) parent.removeEventListener("abort", follow);
  };
  for (const parent of parents) parent.addEventListener("abort", follow);
  child.signal.addEventListener("abort", release);
  if (parents.some((parent) => parent.aborted)) follow();
  return Object.assign(child, { release });
}

/**
 * The result of `work`, or undefined once `ms` have passed. It does not wait for work that ignores its signal, which is
 * aborted however this ends.
 * @throws what `work` throws, or the reason of `outer`.
 */
export async function withinLimit<T>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  outer.throwIfAborted();
  const stop = childAbort(outer);
  const timer = setTimeout(() => stop.abort(), Math.min(ms, LONGEST_TIMER));
  const stopped = new Promise<undefined>((resolve) => stop.signal.addEventListener("abort", () => resolve(undefined)));
  try {
    const result = await Promise.race([stopped, work(stop.signal)]);
    outer.throwIfAborted();
    return result;
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}
