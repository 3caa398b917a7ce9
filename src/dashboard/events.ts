import { Hono } from "hono";
import { streamSSE } from "hono/streaming";
import { UserError } from "../base/errors.ts";
import { SECOND, sleep } from "../base/time.ts";
import { type DashboardEnv, HttpError } from "./context.ts";

const PACE = SECOND / 2;
/** Proxies drop a connection that is silent for long. */
const KEEP_ALIVE = 20 * SECOND;
const MOST_STREAMS = 100;

/**
 * `GET /api/events` says that the ledger has changed, and no more. A client that reads slowly is owed one event
 * however much has happened, so nothing piles up for it.
 */
export function events(): Hono<DashboardEnv> {
  let streams = 0;
  return new Hono<DashboardEnv>().get("/events", (c) => {
    const { signal, site } = c.var;
    if (streams >= MOST_STREAMS) throw new HttpError(429, `${MOST_STREAMS} pages are open already. Close some.`);
    c.header("x-accel-buffering", "no");
    return streamSSE(c, async (stream) => {
      let isOwed = true;
      let wroteAt = 0;
      const owe = (): void => {
        isOwed = true;
      };
      streams++;
      site.ledger.on("change", owe);
      try {
        for (; !signal.aborted; await sleep(PACE)) {
          // This keeps the ledger watched, and finds one that has been created, replaced or mended.
          await site.ledger.soundStore().catch(unlessShown);
          if (!isOwed && performance.now() - wroteAt < KEEP_ALIVE) continue;
          const text = isOwed ? "event: change\ndata: {}\n\n" : ": alive\n\n";
          isOwed = false;
          await stream.write(text);
          wroteAt = performance.now();
        }
      } catch (error) {
        site.log.error("The dashboard could not watch the ledger", error);
      } finally {
        streams--;
        site.ledger.off("change", owe);
      }
    });
  });
}

/** The page's own requests meet a fault of the ledger too, and show it. */
function unlessShown(error: unknown): void {
  if (!(error instanceof UserError)) throw error;
}
