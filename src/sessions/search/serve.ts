import { setImmediate as nextTick } from "node:timers/promises";
import { UserError } from "../../base/errors.ts";
import { sleep } from "../../base/time.ts";
import type { Reply, Request } from "./protocol.ts";
import type { Found, Query } from "./types.ts";

const BUSY_POLL = 20;

/** One database's index, in the process that SearchProcess starts. No two calls overlap. */
export interface Engine {
  /** The ledger's newest step. */
  lastId(): Promise<number>;
  /** Commits once, unless the step `target` is reached or another process is at it. Returns the last step indexed. */
  advance(target: number): Promise<number>;
  find(query: Query): Promise<Found>;
  /** Removes the cause if it can, and says whether to try again. `mended` counts how often it has for this request. */
  recover(error: unknown, mended: number): Promise<"mended" | "busy" | undefined>;
  explain(error: unknown): string;
}

/** Answers the parent's requests. They take turns between batches, so none waits for a whole rebuild. */
export function serve(engine: Engine): void {
  let queue: Promise<unknown> = Promise.resolve();
  let isFinishing = false;

  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = queue.then(work);
    queue = Promise.allSettled([done]);
    return done;
  }

  /** Indexes what was committed before the request, or until the deadline, and then answers. */
  async function answer({ query, patienceMs }: Omit<Request, "id">): Promise<Found> {
    const deadline = performance.now() + patienceMs;
    let [target, cursor, mended] = [Number.POSITIVE_INFINITY, -1, 0];
    for (; ; await nextTick()) {
      try {
        // A ledger that is restored meanwhile may never reach the first target.
        target = Math.min(target, await inTurn(() => engine.lastId()));
        const before = cursor;
        cursor = await inTurn(() => engine.advance(target));
        const share = cursor / target;
        if (cursor < target) send({ share });
        if (cursor < target && performance.now() < deadline) {
          if (cursor === before) await sleep(BUSY_POLL);
          continue;
        }
        const found = query ? await inTurn(() => engine.find(query)) : { hits: [], caveats: [] };
        if (cursor >= target) return found;
        void finish();
        const caveat = `The search index is still catching up, and holds ${Math.floor(share * 100)}% of the history. Search again in a minute.`;
        return { ...found, caveats: [caveat, ...found.caveats] };
      } catch (error) {
        const outcome = await inTurn(() => engine.recover(error, mended));
        if (outcome === "mended") mended++;
        else if (outcome === "busy" && performance.now() < deadline) await sleep(BUSY_POLL);
        else throw error;
      }
    }
  }

  /** Goes on after a search has stopped waiting. */
  async function finish(): Promise<void> {
    if (isFinishing) return;
    isFinishing = true;
    // Nobody waits for this. The next request meets the same fault, and reports it.
    await Promise.allSettled([answer({ patienceMs: Number.POSITIVE_INFINITY })]);
    isFinishing = false;
  }

  process.on("message", ({ id, ...request }: Request) => {
    answer(request).then(
      (found) => send({ id, found }),
      (error: unknown) => send({ id, error: error instanceof UserError ? error.message : engine.explain(error) }),
    );
  });
  process.on("disconnect", () => process.exit());
  // Ctrl-C reaches the whole process group, and a terminal chat outlives it.
  process.on("SIGINT", () => undefined);
}

function send(reply: Reply): void {
  if (process.connected) process.send?.(reply);
}
