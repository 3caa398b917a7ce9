import fc from "fast-check";
import { describe, expect } from "vitest";
import { Fault } from "../../src/base/errors.ts";
import { waitAfter } from "../../src/ledger/backoff.ts";
import { cancelTurn, readEntry, readStory, retryTurn } from "../../src/ledger/inbox.ts";
import { ClaimLost } from "../../src/ledger/journal.ts";
import { pruneKeys } from "../../src/ledger/prune.ts";
import { readCursor, saveCursor } from "../../src/store/cursors.ts";
import { range } from "../support/world.js";
import { accept, claim, crash, HOUR, ids, test } from "./support.js";

describe("the store", () => {
  test("a write that throws is undone alone", async ({ store, ledger }) => {
    const failing = (tx) =>
      tx
        .deleteFrom("turns")
        .execute()
        .then(() => Promise.reject(new Error("no")));
    const results = await Promise.allSettled([accept(ledger, "a"), store.write(failing), accept(ledger, "b")]);
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect(await ids(store)).toEqual(["a", "b"]);
  });

  test("a write whose statement is refused is undone alone, first in its batch or not", async ({ store, ledger }) => {
    await accept(ledger, "a");
    const clash = () => accept(ledger, "a", { key: "another" });
    const results = await Promise.allSettled([clash(), accept(ledger, "b"), clash(), accept(ledger, "c")]);
    expect(results.map(({ status }) => status)).toEqual(["rejected", "fulfilled", "rejected", "fulfilled"]);
    expect([await ids(store), store.fault]).toEqual([["a", "b", "c"], undefined]);
  });

  test("writes of several processes never see each other halfway", async ({ open }) => {
    const stores = await Promise.all(range(3).map(open));
    const countOne = (store) =>
      store.write(async (tx) => saveCursor(tx, "p", "n", ((await readCursor(tx, "p", "n"))?.value ?? 0) + 1));
    await Promise.all(stores.flatMap((store) => range(50).map(() => countOne(store))));
    expect((await readCursor(stores[0].read, "p", "n")).value).toBe(150);
  });

  test("a payload and a request come back as they were, whatever they hold", async ({ store, ledger }) => {
    const payload = Buffer.from(range(256));
    const request = { text: "a\0b \ud83d '; drop table turns; -- $1 日本語" };
    await accept(ledger, "a", { payload, request });
    const story = await readStory(store.read, await readEntry(store.read, "a"));
    expect([Buffer.from(story.payload), story.request]).toEqual([payload, request]);
  });
});

describe("order", () => {
  test("a conversation's turns run one at a time, and a waiting one holds it", async ({ store, ledger }) => {
    for (const id of ["a1", "a2", "b1"]) await accept(ledger, id, { conversation: id[0] });
    const first = await claim(ledger);
    expect(Object.keys(first)).toEqual(["a1", "b1"]);
    await first.a1.wait(new Fault("transient", "down", { retryAfterMs: 60_000 }));
    expect(await claim(ledger)).toEqual({});
    await retryTurn(store, "a1", HOUR);
    await (await claim(ledger)).a1.answer({ kind: "silent" });
    expect(Object.keys(await claim(ledger))).toEqual(["a2"]);
  });

  test("a parked turn frees its conversation, and a retry puts it last", async ({ store, ledger }) => {
    for (const id of ["1", "2", "3"]) await accept(ledger, id, { conversation: "c" });
    await (await claim(ledger))[1].park("no");
    await retryTurn(store, "1", HOUR);
    for (const id of ["2", "3", "1"]) {
      const claimed = await claim(ledger);
      expect(Object.keys(claimed)).toEqual([id]);
      await claimed[id].answer({ kind: "silent" });
    }
  });
});

test("a run whose turn was cancelled or recovered can write nothing more", async ({ store, ledger }) => {
  await Promise.all([accept(ledger, "cancelled"), accept(ledger, "recovered")]);
  const old = await claim(ledger);
  await cancelTurn(store, "cancelled");
  expect(Object.keys(await crash(ledger).then(() => claim(ledger)))).toEqual(["recovered"]);
  for (const journal of Object.values(old)) {
    await expect(journal.append({ type: "nudge", text: "x" })).rejects.toThrow(ClaimLost);
    await expect(journal.answer({ kind: "silent" })).rejects.toThrow(ClaimLost);
  }
});

test("expired keys are pruned, but never an unfinished or parked turn's", async ({ store, ledger }) => {
  for (const id of ["done", "parked", "running"]) await accept(ledger, id, { keyLifeMs: 0 });
  const runs = await claim(ledger);
  await Promise.all([runs.done.answer({ kind: "silent" }), runs.parked.park("no")]);
  await pruneKeys(ledger);
  expect(await store.read.selectFrom("turn_keys").select("key").orderBy("key").execute()).toEqual([
    { key: "parked" },
    { key: "running" },
  ]);
});

test("a wait is Retry-After, or at most half the fault's time, from 1 s to 5 min", () => {
  fc.assert(
    fc.property(
      fc.oneof(fc.nat(10_000), fc.nat(48 * HOUR)),
      fc.integer({ min: 1000, max: HOUR }),
      (lasted, retryAfterMs) => {
        const wait = waitAfter(new Fault("transient", "down"), lasted);
        expect(wait).toBeGreaterThanOrEqual(1000);
        expect(wait).toBeLessThanOrEqual(Math.max(1000, Math.min(300_000, lasted / 2)));
        expect(waitAfter(new Fault("transient", "slow", { retryAfterMs }), lasted)).toBe(retryAfterMs);
      },
    ),
    { seed: 1 },
  );
});
