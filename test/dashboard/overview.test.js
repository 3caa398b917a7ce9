import { EventEmitter } from "node:events";
import { readFileSync, renameSync, rmSync } from "node:fs";
import { afterEach, expect, vi } from "vitest";
import { holdersOf } from "../../src/base/processes.ts";
import { readSamples, Sampler } from "../../src/health/samples.ts";
import { openStore } from "../../src/store/open.ts";
import { startDashboard } from "../support/dashboard.js";
import { addTurns } from "../support/many-turns.js";
import { onPostgres, test } from "../support/world.js";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const PATIENT = { timeout: 40_000, interval: 100 };

const storeOf = (home, file = "kerux.db") => openStore({ path: home.path(file), url: home.env.KERUX_DATABASE_URL });
const sum = (points, name) => points.reduce((total, point) => total + (point?.[name] ?? 0), 0);

afterEach(() => vi.useRealTimers());

test("the verdict is that of kerux status, and the plots count what the gateway did", async ({
  home,
  configure,
  model,
  telegram,
}) => {
  configure();
  const dashboard = await startDashboard(home);
  const look = async () => {
    const [{ body }, status] = await Promise.all([dashboard.get("/api/overview"), home.json("status")]);
    expect(body.verdict.ok).toBe(status.ok);
    expect(body.profiles[0].incidents.map(({ id }) => id)).toEqual(status.profiles[0].incidents.map(({ id }) => id));
    return { ...body.verdict, ...body.profiles[0] };
  };
  expect(await look()).toMatchObject({ state: "stopped", running: false, lastSuccess: null });
  expect((await dashboard.get("/api/series?range=week")).body.points).toEqual(Array(168).fill(null));

  const usage = { prompt_tokens: 100, completion_tokens: 7 };
  model.respond = ({ user }) => (user.includes("bad") ? { status: 400, message: "refused" } : { text: "ok", usage });
  const gateway = await home.start();
  await Promise.all([gateway.post("r"), gateway.post("r"), telegram.messages.nth(2)]);
  await vi.waitUntil(
    async () => (await dashboard.get("/api/overview")).body.profiles[0].providers[0].lastSuccess,
    PATIENT,
  );
  const working = await look();
  expect(working).toMatchObject({
    state: "working",
    lastSuccess: expect.any(Number),
    providers: [{ name: "custom/test-model", fault: null }],
  });
  expect(working.channels).toContainEqual(
    expect.objectContaining({ name: "webhook", lastReceived: expect.any(Number) }),
  );

  await gateway.post("r", { message: "bad" });
  await gateway.logged(/parked/i);
  await gateway.stop();
  const parked = await look();
  expect(parked).toMatchObject({
    state: "trouble",
    stranded: true,
    detail: expect.stringContaining("kerux gateway run"),
  });
  expect(parked.incidents).toContainEqual(
    expect.objectContaining({ id: "turn.parked", remedy: expect.stringContaining(` --home ${home.dir}`) }),
  );

  for (const [range, count] of Object.entries({ hour: 60, day: 144, week: 168 })) {
    const { points } = (await dashboard.get(`/api/series?range=${range}`)).body;
    expect([points.length, points[0]]).toEqual([count, null]);
    expect(["turns", "failures", "tokensIn", "tokensOut"].map((name) => sum(points, name))).toEqual([3, 1, 200, 14]);
    expect(Math.min(sum(points, "memory"), sum(points, "latencyMean"))).toBeGreaterThan(0);
  }
  expect((await dashboard.get("/api/series?range=year")).status).toBe(400);
});

test("samples add up over restarts, profiles and nodes, leave gaps, and are pruned", async ({ home }) => {
  home.write("config.yaml", {});
  const store = await storeOf(home);
  const start = Math.floor(Date.now() / HOUR) * HOUR;
  const writes = [];
  const sampler = (profile, node) => {
    const ledger = Object.assign(new EventEmitter(), { profile, store });
    return Object.assign(new Sampler(ledger, { inBackground: (_, work) => writes.push(work) }, node), {
      signals: ledger,
    });
  };
  vi.useFakeTimers({ toFake: ["Date"] });
  const rss = vi.spyOn(process.memoryUsage, "rss").mockReturnValue(3e9);
  const work = async (at, who, latency, queueAge = 0) => {
    vi.setSystemTime(start + at);
    if (latency) who.signals.emit("answered", { received_at: Date.now() - latency });
    who.note(queueAge);
    await Promise.all(writes);
  };
  await work(-8 * DAY, sampler("a"), 1);
  await work(0, sampler("a"), 100, 5000);
  await work(1000, sampler("a"), 300, 10);
  await work(2000, sampler("b"), 200);
  await work(3000, sampler("a", "second node"), 400);
  const idle = sampler("a");
  const before = writes.length;
  for (let second = 0; second < 61; second++) await work(3 * MINUTE + second * 1000, idle);
  expect(writes.length - before).toBe(2);
  rss.mockRestore();

  const minutes = await readSamples(store.read, ["a", "b"], 0, MINUTE);
  expect([...minutes.keys()].sort()).toEqual([0, 3, 4].map((minute) => start + minute * MINUTE));
  const busy = { answered: 4, latency_sum: 1000, latency_max: 400, queue_age: 5000, memory: 6e9 };
  expect(minutes.get(start)).toMatchObject(busy);
  expect([...(await readSamples(store.read, ["a", "b"], 0, HOUR))]).toMatchObject([[start, busy]]);
  expect((await readSamples(store.read, ["b"], 0, HOUR)).get(start)).toMatchObject({ answered: 1, memory: 3e9 });
  await store.close();
});

test.skipIf(onPostgres)(
  "a damaged ledger is the verdict, is let go of for its repair, and is followed when it is replaced",
  async ({ home }) => {
    home.write("kerux.db", "This is no database. ".repeat(500));
    const dashboard = await startDashboard(home);
    const overview = async () => (await dashboard.get("/api/overview")).body;
    const events = await dashboard.events("/api/events");
    await events.nth(1);
    expect(await overview()).toMatchObject({
      verdict: { state: "trouble" },
      profiles: [{ incidents: [{ id: "storage.corrupt" }] }],
    });
    expect(await dashboard.get("/api/inbox")).toMatchObject({
      status: 503,
      body: { error: { message: expect.stringContaining("kerux doctor --fix") } },
    });
    expect((await dashboard.get("/api/status")).status).toBe(200);

    const source = await storeOf(home, "source.db");
    await addTurns(source, 3000);
    await source.close();
    const sound = readFileSync(home.path("source.db"));
    const replaceWith = (bytes) => {
      home.write("new.db", bytes);
      for (const suffix of ["-wal", "-shm"]) rmSync(home.path(`kerux.db${suffix}`), { force: true });
      renameSync(home.path("new.db"), home.path("kerux.db"));
    };
    replaceWith(Buffer.from(sound).fill(0xff, sound.length >> 1));
    await events.nth(2);
    expect((await dashboard.get("/api/inbox")).status).toBe(503);
    expect((await overview()).profiles[0].incidents[0].evidence).toContain("is damaged");
    await vi.waitUntil(() => !holdersOf([home.path("kerux.db")]).includes(dashboard.child.pid), PATIENT);

    const told = events.items.length;
    replaceWith(sound);
    await events.nth(told + 1);
    expect((await overview()).verdict.ok).toBe(true);
    expect((await dashboard.get("/api/inbox")).body.turns[0].id).toBe("t3000");
  },
);
