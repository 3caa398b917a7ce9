import { sql } from "kysely";
import { describe, expect } from "vitest";
import { StorageError } from "../../src/base/errors.ts";
import { connect } from "../../src/base/sqlite.ts";
import { openSqliteStore } from "../../src/store/sqlite.ts";
import { accept, ids, test } from "../ledger/support.js";
import { range } from "../support/world.js";

describe("the SQLite store", () => {
  test("commits are synchronous=FULL", async ({ store }) => {
    expect((await store.write((tx) => sql`pragma synchronous`.execute(tx))).rows).toEqual([{ synchronous: 2 }]);
  });

  test("a full database rejects the whole batch, and recovers", async ({ store, ledger }) => {
    const limit = (pages) => store.write((tx) => sql.raw(`pragma max_page_count = ${pages}`).execute(tx));
    await limit(50);
    const results = await Promise.allSettled([
      accept(ledger, "small"),
      accept(ledger, "large", { payload: Buffer.alloc(1_000_000) }),
    ]);
    expect(results.map(({ reason }) => reason instanceof StorageError)).toEqual([true, true]);
    expect([await ids(store), store.fault]).toEqual([[], expect.stringContaining("full")]);
    await limit(1_000_000);
    await accept(ledger, "small");
    expect(store.fault).toBeUndefined();
  });

  test("a write waits for another connection's lock without blocking", async ({ home, store, ledger }) => {
    const other = connect(home.path("kerux.db"));
    other.exec("BEGIN IMMEDIATE");
    const accepting = accept(ledger, "a");
    // The store tries for the lock in its first tick.
    for (const _ of range(3)) await new Promise(setImmediate);
    other.close();
    await accepting;
    expect(await ids(store)).toEqual(["a"]);
  });

  test("a newer format and a damaged file are refused, and left as they are", async ({ home, store }) => {
    await store.write((tx) => sql`pragma user_version = 999`.execute(tx));
    await expect(openSqliteStore(home.path("kerux.db"))).rejects.toThrow(/format 999.*Upgrade Kerux/);
    home.write("other.db", "not a database ".repeat(100));
    await expect(openSqliteStore(home.path("other.db"))).rejects.toThrow(
      /other.db is damaged \(file is not a database\)/,
    );
    expect(home.read("other.db")).toBe("not a database ".repeat(100));
  });
});
