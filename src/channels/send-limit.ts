import { childAbort } from "../base/abort.ts";
import { Fault, messageOf, rootCause } from "../base/errors.ts";
import { formatDuration, SECOND } from "../base/time.ts";

const TIME_LIMIT = 30 * SECOND;

/** Runs one request to a platform under a time limit. Whatever fails without being classed is a network fault. */
export async function withinSendLimit<T>(
  platform: string,
  outer: AbortSignal,
  send: (signal: AbortSignal) => Promise<T>,
  limitMs = TIME_LIMIT,
): Promise<T> {
  const limit = childAbort(outer);
  const timer = setTimeout(() => limit.abort(), limitMs);
  try {
    outer.throwIfAborted();
    return await send(limit.signal);
  } catch (cause) {
    if (cause instanceof Fault) throw cause;
    const why = limit.signal.aborted ? `no answer within ${formatDuration(limitMs)}` : messageOf(rootCause(cause));
    throw new Fault("transient", `${platform} could not be reached: ${why}`, { cause });
  } finally {
    clearTimeout(timer);
    limit.release();
  }
}
