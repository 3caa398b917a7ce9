import { getEventListeners } from "node:events";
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
