import { Fault, messageOf, rootCause } from "../base/errors.ts";
import { formatDuration, SECOND } from "../base/time.ts";

const TIME_LIMIT = 30 * SECOND;

/** Runs one request to a platform under a time limit. Whatever fails without being classed is a network fault. */
export async function withinSendLimit(
  platform: string,
  outer: AbortSignal,
  send: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const limit = new AbortController();
  const stop = (): void => limit.abort();
  const timer = setTimeout(stop, TIME_LIMIT);
  outer.addEventListener("abort", stop);
  try {
    outer.throwIfAborted();
    await send(limit.signal);
  } catch (cause) {
    if (cause instanceof Fault) throw cause;
    const why = limit.signal.aborted ? `no answer within ${formatDuration(TIME_LIMIT)}` : messageOf(rootCause(cause));
    throw new Fault("transient", `${platform} could not be reached: ${why}`, { cause });
  } finally {
    clearTimeout(timer);
    outer.removeEventListener("abort", stop);
  }
}
