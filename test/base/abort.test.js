import { getEventListeners, once } from "node:events";
import { setImmediate as nextTick } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { childAbort, withinLimit } from "../../src/base/abort.ts";

const listeners = ({ signal }) => getEventListeners(signal, "abort").length;

test("a child takes its parent's reason, and lets go of every parent however it ends", () => {
  const [lasting, brief] = [new AbortController(), new AbortController()];
  const [followed, aborted, released] = [1, 2, 3].map(() => childAbort(lasting.signal, brief.signal));
  aborted.abort();
  released.release();
  brief.abort("why");
  const late = childAbort(lasting.signal, brief.signal);
  expect([followed, late, released].map(({ signal }) => signal.reason)).toEqual(["why", "why", undefined]);
  expect([listeners(lasting), listeners(brief)]).toEqual([0, 0]);
});

test("a limit gives the result, undefined or the outer reason, and stops the work", async () => {
  const outer = new AbortController();
  const failsOnAbort = (signal) => new Promise((_, reject) => signal.addEventListener("abort", reject));
  expect(await withinLimit(1e12, outer.signal, async () => "done")).toBe("done");
  expect(await withinLimit(1, outer.signal, failsOnAbort)).toBeUndefined();
  expect(listeners(outer)).toBe(0);
  const deaf = withinLimit(1e12, outer.signal, () => new Promise(() => undefined));
  outer.abort(new Error("Stopped."));
  await expect(deaf).rejects.toThrow("Stopped.");
});

test("a parent's time limit that nothing else refers to outlives a collection", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const { signal } = childAbort(AbortSignal.timeout(200));
  const fired = once(signal, "abort");
  await nextTick();
  collect();
  await fired;
  expect(signal.reason.name).toBe("TimeoutError");
});
