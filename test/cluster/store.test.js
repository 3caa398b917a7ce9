import { once } from "node:events";
import { sql } from "kysely";
import { describe, expect, inject } from "vitest";
import { StorageError } from "../../src/base/errors.ts";
import { insertTurn } from "../../src/ledger/insert.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { readCursor, saveCursor } from "../../src/store/cursors.ts";
import { openStore } from "../../src/store/open.ts";
import { loads } from "../support/loaded.js";
import { freePort } from "../support/ports.js";
import { createDatabase, dropDatabase, PASSWORD, query } from "../support/postgres.js";
import { gate, Recording } from "../support/signals.js";
import { range } from "../support/world.js";
import { test } from "./support.js";

const countOne = (store) =>
  store.write(async (tx) => saveCursor(tx, "p", "n", ((await readCursor(tx, "p", "n"))?.value ?? 0) + 1));
const counted = async (store) => (await readCursor(store.read, "p", "n"))?.value ?? 0;

describe.concurrent("opening", () => {
  test("processes that start together on an empty database migrate it once", async ({ open, database }) => {
    const stores = await Promise.all(range(5).map(() => open()));
    await Promise.all(stores.map(countOne));
    expect(await counted(stores[0])).toBe(5);
    expect(await query(database, "select count(*)::int as rows from format")).toEqual([{ rows: 1 }]);
  });

  test("every table and column of the SQLite ledger is there", async ({ open, home }) => {
    home.write("config.yaml", {});
    const file = await openStore({ path: home.path("kerux.db") });
    const ofFile = await sql`select m.name || '.' || c.name as name from sqlite_master m, pragma_table_info(m.name) c
      where m.type = 'table'`.execute(file.read);
    await file.close();
    const ofServer = await sql`select table_name || '.' || column_name as name from information_schema.columns
      where table_schema = 'kerux'`.execute((await open()).read);
    expect(ofFile.rows.length).toBeGreaterThan(100);
    expect(ofServer.rows).toEqual(expect.arrayContaining(ofFile.rows));
  });

  test("a newer format is refused, and left as it is", async ({ open, database }) => {
    await open();
    await query(database, "update format set number = 999");
    await expect(open()).rejects.toThrow(/has format 999.*Upgrade Kerux/);
    expect(await query(database, "select number::int from format")).toEqual([{ number: 999 }]);
  });

  test("commits are synchronous, whatever the database's default", async ({ open, database }) => {
    await query(database, `alter database ${new URL(database).pathname.slice(1)} set synchronous_commit = off`);
    const { rows } = await (await open()).write((tx) => sql`show synchronous_commit`.execute(tx));
    expect(rows).toEqual([{ synchronous_commit: "on" }]);
  });

  test("no write is lost to a stricter isolation that the database has as its default", async ({ open, database }) => {
    const name = new URL(database).pathname.slice(1);
    await query(database, `alter database ${name} set default_transaction_isolation = 'repeatable read'`);
    const stores = await Promise.all([open(), open()]);
    await Promise.all(
      stores.map(async (store) => {
        for (const _ of range(20)) await countOne(store);
      }),
    );
    expect(await counted(stores[0])).toBe(40);
  });

  test("each way of not getting in names its cause, and never the password", async ({ home, configure, database }) => {
    configure();
    const latin = await createDatabase(inject("postgres"), "template template0 encoding 'LATIN1' locale 'C'");
    const cases = [
      [database.replace(PASSWORD, "wrong-password-77"), /password authentication failed.*Check the user and password/],
      [`${database}_gone`, /does not exist\. Create that database/],
      [Object.assign(new URL(database), { port: await freePort() }).href, /ECONNREFUSED.*Check that the server runs/],
      [latin, /encoding LATIN1.*ENCODING 'UTF8'/],
      [`mysql://kerux:${PASSWORD}@127.0.0.1/kerux`, /KERUX_DATABASE_URL: expected an address such as postgres:/],
      [`postgres://127.0.0.1:1/${PASSWORD}@127.0.0.1/kerux`, /Write a \/ \? or # in the password as/],
      [database.replace(PASSWORD, `%ff${PASSWORD}`), /Write a % in database.url as %25/],
      [`${database}?sslmode=require`, /^kerux: .*does not support SSL connections\. Check sslmode/],
      [`postgres://kerux:${PASSWORD}/#x@127.0.0.1/kerux`, /Write a \/ \? or # in the password as/],
    ];
    for (const [url, cause] of cases) {
      const { code, stderr } = await home.run("gateway", "run", { env: { KERUX_DATABASE_URL: url } });
      expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
      expect(stderr).not.toMatch(new RegExp(`${PASSWORD}|wrong-password-77`));
    }
    await dropDatabase(inject("postgres"), latin);
  });
});

describe.concurrent("a commit", () => {
  const cutOnce = (link, where) => {
    link.cut = (bytes) => {
      if (!bytes.includes("mark_commit")) return undefined;
      link.cut = () => undefined;
      return where;
    };
  };

  test("whose answer is lost succeeds, once", async ({ open, link }) => {
    const store = await open(link.url);
    cutOnce(link, "after");
    await Promise.all([countOne(store), countOne(store)]);
    expect(await counted(store)).toBe(2);
  });

  test("that never arrived fails, and the next one works", async ({ open, link }) => {
    const store = await open(link.url);
    cutOnce(link, "before");
    await expect(countOne(store)).rejects.toThrow(StorageError);
    expect([await counted(store), store.fault]).toEqual([0, expect.stringContaining("is unusable")]);
    await countOne(store);
    expect([await counted(store), store.fault]).toEqual([1, undefined]);
  });

  test("of a process that stands still in the middle is lost, and holds up no other for long", async ({ open }) => {
    const [paused, other] = await Promise.all([open(), open()]);
    const [inside, pause] = [gate(), gate()];
    const late = paused.write(async (tx) => {
      await saveCursor(tx, "p", "n", 100);
      inside.open();
      await pause.opened;
    });
    await inside.opened;
    await countOne(other);
    pause.open();
    await expect(late).rejects.toThrow(StorageError);
    expect(await counted(other)).toBe(1);
  });

  test("evicts a holder of the write lock that the server's own limit misses", async ({ open, database }) => {
    const store = await open();
    const { Client } = await import("pg");
    const holder = new Client({ connectionString: database });
    await holder.connect();
    const evicted = once(holder, "error");
    holder.on("error", () => undefined);
    await holder.query("begin; select pg_advisory_xact_lock(hashtextextended('kerux:write', 0))");
    await countOne(store);
    expect([(await evicted)[0].code, await counted(store)]).toEqual(["57P01", 1]);
  });
});

test("a commit may add to more queues than one notification can name", async ({ open }) => {
  const [store, other] = await Promise.all([open(), open()]);
  const profiles = range(130).map((n) => String(n).padStart(60, "p"));
  const turn = { source: "test", route: "r", kind: "agent", deliveryId: "d", maxAgeMs: 60_000 };
  await store.write(async (tx) => {
    for (const id of profiles) {
      const contents = { id, conversation: id, payload: Buffer.alloc(0), request: {} };
      await insertTurn(tx, new Ledger(store, id), { ...turn, ...contents });
    }
  });
  expect(await other.cluster.jobs.fetch(`${profiles.at(-1)}/agent`, 5)).toHaveLength(1);
});

test("a store closes, and fails its writes, though the server has stopped answering", async ({ open, link }) => {
  const [idle, busy] = await Promise.all([open(link.url), open(link.url)]);
  for (const store of [idle, busy]) await Promise.all([countOne(store), counted(store), store.cluster.isLocked("a")]);
  const lock = await idle.cluster.seek("a");
  link.freeze();
  const failing = expect(countOne(busy)).rejects.toThrow(StorageError);
  await Promise.all([idle.close(), busy.close(), failing]);
  expect(lock.isHeld).toBe(false);
});

test("a rate limit is shared, exact, and by key", async ({ open }) => {
  const stores = await Promise.all([open(), open()]);
  const waits = await Promise.all(range(30).map((n) => stores[n % 2].cluster.admit("a", 10, 60_000)));
  expect(waits.filter((wait) => wait === 0)).toHaveLength(10);
  expect(waits.filter((wait) => wait > 30_000 && wait <= 60_000)).toHaveLength(20);
  expect(await stores[0].cluster.admit("b", 10, 60_000)).toBe(0);
  expect(await Promise.all(range(5).map(() => stores[0].cluster.admit("over at once", 1, 0)))).toEqual(
    Array(5).fill(0),
  );
});

test("broadcasts of any length arrive whole and in order, at the others only", async ({ open }) => {
  const [from, to] = (await Promise.all([open(), open()])).map(({ cluster }) => cluster);
  const [heard, echo] = [new Recording(), []];
  to.onBroadcast("t", (data) => heard.add(data));
  from.onBroadcast("t", (data) => echo.push(data));
  await Promise.all([from.seek("a"), to.seek("b")]);
  const messages = ["same", "same", { long: '😀"\0\\'.repeat(20_000) }, "last"];
  for (const message of messages) from.broadcast("t", message);
  await heard.nth(4);
  expect([heard.items, echo]).toEqual([messages, []]);
});

test("a broadcast that is cut off halfway is dropped, and does not spoil the next", async ({ open, link }) => {
  const [from, to] = (await Promise.all([open(), open(link.url)])).map(({ cluster }) => cluster);
  const [heard, cut] = [new Recording(), gate()];
  to.onBroadcast("t", (data) => heard.add(data));
  await Promise.all([from.seek("a"), to.seek("b")]);
  link.cutAnswer = (bytes) => {
    if (!bytes.includes("x".repeat(1200))) return undefined;
    link.cutAnswer = () => undefined;
    cut.open();
    return 3000;
  };
  from.broadcast("t", "x".repeat(20_000));
  await cut.opened;
  const next = setInterval(() => from.broadcast("t", "next"), 100);
  await heard.nth(1).finally(() => clearInterval(next));
  expect(heard.items[0]).toBe("next");
});

test("an SQLite user never loads the PostgreSQL libraries", async ({ home, start, telegram, database }) => {
  const theirs = /SCRAM-SHA-256|pgboss/;
  const onSqlite = await loads(home, theirs, async () => {
    const gateway = await start();
    await gateway.post("r");
    await telegram.messages.nth(1);
    for (const command of ["status", "doctor --offline", "inbox list", "config set agent.max_turns 5"])
      await home.run(...command.split(" "));
    await gateway.stop();
  });
  const onServer = await loads(home, theirs, () =>
    home.run("inbox", "list", { env: { KERUX_DATABASE_URL: database } }),
  );
  expect([onSqlite, onServer]).toEqual([false, true]);
});
