import { existsSync, statSync } from "node:fs";
import { expect } from "vitest";
import { finishClosing } from "../../src/base/sqlite.ts";
import { insertTurn } from "../../src/ledger/insert.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { prunePayloads, pruneRecords } from "../../src/ledger/prune.ts";
import { openStore } from "../../src/store/open.ts";
import { placeOf } from "../support/ledger.js";
import { onPostgres, range, test } from "../support/world.js";
import { canMount, DAY, HOUR, query, reasonsOf, ruin, smallDisk, snapshotsOf } from "./support.js";

const TAKEN = "Snapshot taken and verified";

async function serveOne(start, config) {
  const gateway = await start(config);
  await gateway.post("r", { message: "first" }, { id: "first" });
  await gateway.logged("Reply sent");
  await gateway.stop();
}

test("old payloads are pruned, but not those of parked or owed work, and the inbox says so", async ({
  home,
  start,
  model,
  telegram,
}) => {
  model.respond = ({ user }) => (user.endsWith("!") ? { status: 400, message: "no" } : "reply");
  telegram.intercept = ({ chat_id }) =>
    chat_id === 7 ? { status: 429, description: "wait", parameters: { retry_after: 9e6 } } : undefined;
  const config = {
    route: { deliver_extra: { chat_id: "{chat}" } },
    gateway: { max_age: "365d" },
    storage: { keep_snapshots: 0 },
  };
  const first = await start(config);
  for (const id of ["done", "owed", "parked!", "cancelled!"])
    await first.post("r", { message: id, chat: id === "owed" ? 7 : 1 }, { id });
  await Promise.all([first.logged("Reply sent"), first.logged("Send failed"), first.logged(/parked/i, 2)]);
  await first.stop();
  await home.run("inbox", "cancel", "cancelled!");

  const later = await home.start({ clock: { ahead: 31 * DAY } });
  await later.logged("Pruned the payloads of 2 messages that ended over 30d ago");
  await later.stop();
  const kept = "SELECT delivery_id FROM turns JOIN contents ON turn_id = id WHERE length(payload) > 0 ORDER BY 1";
  expect(await query(home.path("kerux.db"), kept)).toEqual([{ delivery_id: "owed" }, { delivery_id: "parked!" }]);
  expect((await home.run("inbox", "show", "done")).stdout).toMatch(
    /Its payload \(27 bytes\) was pruned on .*\n\nReply/,
  );
  expect(await home.run("inbox", "retry", "cancelled!")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/cannot run again.*pruned/),
  });
  expect(existsSync(home.path("backups"))).toBe(false);
});

test("pruning goes in small commits, comes back for what had to stay, and frees pages for reuse", async ({ home }) => {
  home.write("config.yaml", "");
  const store = await openStore(placeOf(home));
  const [ledger, other] = ["default", "other"].map((profile) => new Ledger(store, profile));
  const { signal } = new AbortController();
  const add = (tx, id, more, to = ledger) => {
    const turn = { id, source: "webhook", route: "r", kind: "agent", conversation: id, deliveryId: id, maxAgeMs: DAY };
    return insertTurn(tx, to, { ...turn, payload: Buffer.alloc(20_000), request: { text: "t", origin: {} }, ...more });
  };
  const set = (id, values) =>
    store.write((tx) => tx.updateTable("turns").set(values).where("id", "like", id).execute());
  const pages = async () => (await query(home.path("kerux.db"), "PRAGMA page_count"))[0].page_count;
  await store.write(async (tx) => {
    for (const n of range(250)) await add(tx, `a${n}`);
    await add(tx, "child", { parentId: "a5" });
    await add(tx, "theirs", {}, other);
    const question = {
      profile: "default",
      conversation: "c",
      kind: "clarify",
      content: "{}",
      asked_at: 1,
      expires_at: 2,
    };
    const asked = [
      ["old", "a1", 2],
      ["open", "a1", null],
      ["parked", "a5", 2],
    ];
    await tx
      .insertInto("questions")
      .values(asked.map(([id, turn_id, closed_at]) => ({ ...question, id, turn_id, closed_at })))
      .execute();
    const incident = { profile: "default", finding: "f", evidence: "", count: 1, first_seen: 1, last_seen: 1 };
    const seen = [
      ["old", 2],
      ["recent", 200],
      ["open", null],
    ];
    await tx
      .insertInto("incidents")
      .values(seen.map(([subject, resolved_at]) => ({ ...incident, subject, resolved_at })))
      .execute();
  });
  await set("%", { state: "answered", received_at: 1, finished_at: 2 });
  await set("a5", { state: "parked" });
  await set("a6", { finished_at: 200 });

  let commits = 0;
  const write = (work) => {
    commits++;
    return store.write(work);
  };
  expect(await prunePayloads({ store: { read: store.read, write }, profile: "default" }, 100, signal)).toBe(248);
  expect(commits).toBeGreaterThan(2);
  await pruneRecords(ledger, 100, signal);
  expect(await store.read.selectFrom("questions").select("id").orderBy("id").execute()).toEqual([
    { id: "open" },
    { id: "parked" },
  ]);
  expect(await store.read.selectFrom("incidents").select("subject").orderBy("id").execute()).toEqual([
    { subject: "recent" },
    { subject: "open" },
  ]);
  await set("a5", { state: "cancelled" });
  expect(await prunePayloads(ledger, 300, signal)).toBe(3);
  expect(await prunePayloads(ledger, 300, signal)).toBe(0);

  // PostgreSQL frees them when it next vacuums.
  if (!onPostgres) {
    const before = await pages();
    await store.write(async (tx) => {
      for (const n of range(150)) await add(tx, `b${n}`);
    });
    expect(await pages()).toBe(before);
  }
  await store.close();
  await finishClosing();
});

test("a bare number is no lifetime", async ({ home, configure }) => {
  configure({ storage: { keep_payloads: 30 } });
  const { code, stdout, stderr } = await home.run("config", "check");
  expect([code, stdout + stderr]).toEqual([1, expect.stringContaining("such as 30d, or forever")]);
});

test.skipIf(onPostgres)(
  "two processes take one snapshot a day, keep the newest, and it can be restored",
  async ({ home, start }) => {
    await serveOne(start, { storage: { keep_snapshots: 2, keep_payloads: "forever" } });
    home.write("profiles/work/config.yaml", {
      model: { provider: "echo", default: "dry-run" },
      storage: { keep_snapshots: 9 },
    });
    for (const day of [1, 2, 3]) home.write(`backups/snapshots/kerux-2020010${day}T000000Z.db`, "old");
    const clock = { ahead: 2 * HOUR };
    const gateways = await Promise.all([home.start({ clock }), home.start({ clock, args: ["-p", "work"] })]);
    await Promise.any(gateways.map((gateway) => gateway.logged(TAKEN)));
    await gateways[1].logged("storage.keep_snapshots counts only in");
    await gateways[0].post("r", undefined, { id: "second" });
    await Promise.all(gateways.map((gateway) => gateway.stop()));
    expect(gateways.flatMap(({ lines }) => lines.items).filter((line) => line.includes(TAKEN))).toHaveLength(1);

    const [{ path }, older] = await home.json("backup", "list");
    expect([snapshotsOf(home).length, older.taken_at, statSync(path).mode & 0o777]).toEqual([
      2,
      "2020-01-03T00:00:00.000Z",
      0o600,
    ]);
    expect((await home.run("backup", "verify", path)).code).toBe(0);
    home.write("kerux-search.db", "stale");
    const { replaced } = await home.json("restore", path);
    const ids = (folder) => query(`${folder}/kerux.db`, "SELECT group_concat(delivery_id) AS ids FROM turns");
    expect([await ids(home.dir), await ids(replaced)]).toEqual([[{ ids: "first" }], [{ ids: "first,second" }]]);
    expect(["config.yaml", "kerux-search.db"].map((name) => existsSync(home.path(name)))).toEqual([true, false]);
  },
);

test.skipIf(onPostgres)(
  "a snapshot that meets damage replaces no good one, and stops the writing",
  async ({ home, start }) => {
    await serveOne(start, { storage: { keep_snapshots: 1 } });
    home.write("backups/snapshots/kerux-20200101T000000Z.db", "old");
    await ruin(home.path("kerux.db"), { name: "sessions_recent" });
    const gateway = await home.start({ clock: { ahead: 2 * HOUR } });
    await gateway.logged("so no snapshot was taken");
    expect((await gateway.post("r")).status).toBe(503);
    expect(snapshotsOf(home)).toEqual(["kerux-20200101T000000Z.db"]);
  },
);

test.skipIf(!canMount || onPostgres)("a snapshot never fills the disk", async ({ home, configure, onTestFinished }) => {
  configure();
  const disk = await smallDisk(home, "8m");
  onTestFinished(disk.close);
  await serveOne(() => home.start());
  disk.fill(450_000);
  const gateway = await home.start({ clock: { ahead: 2 * HOUR, speed: 1800 } });
  expect(await gateway.logged("The daily snapshot of kerux.db failed")).toContain("There is no room for a snapshot");
  expect(await reasonsOf(gateway)).not.toContain("storage.unavailable");
  expect(snapshotsOf(home)).toEqual([]);
  expect((await home.run("backup", "-o", home.dir)).stderr).toContain("would fill its disk");

  // The only room that there is now is an old snapshot's.
  disk.free();
  for (const day of [1, 2]) home.write(`backups/snapshots/kerux-2020010${day}T000000Z.db`, Buffer.alloc(2_000_000));
  disk.fill(450_000);
  await gateway.logged(TAKEN);
  await gateway.logged(/Incident resolved.*snapshot_failed/);
});
