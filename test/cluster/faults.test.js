import pg from "pg";
import { describe, expect } from "vitest";
import { besideOtherNodes, lockEditsIn } from "../../src/home/edit-lock.ts";
import { query } from "../support/postgres.js";
import { gate, never } from "../support/signals.js";
import { range, texts } from "../support/world.js";
import { test } from "./support.js";

const PATIENT = { timeout: 40_000 };

const stepsLike = (database, words) => query(database, "select data from steps where data like $1", [`%${words}%`]);

describe.concurrent("a live node keeps its jobs", () => {
  test("when the server stands still in the middle of a look for abandoned ones", async ({ open, link, expect }) => {
    const { cluster } = await open(link.url);
    await Promise.all([cluster.seek("a"), cluster.jobs.fetch("p/agent", 1)]);
    const [frozen, reaped] = [gate(), gate()];
    link.cut = (bytes) => {
      if (!bytes.includes("job timed out")) return;
      link.cut = (later) => void (later.includes("job heartbeat timeout") && reaped.open(performance.now()));
      link.freeze();
      frozen.open();
    };
    cluster.jobs.supervise({ couldNot: () => undefined });
    await frozen.opened;
    await expect.poll(() => cluster.isSettled, PATIENT).toBe(false);
    const thawedAt = performance.now();
    link.thaw();
    // The time that the nodes are given to renew theirs.
    expect((await reaped.opened) - thawedAt).toBeGreaterThan(4000);
  });

  test("when its connections die unnoticed, as in a failover", async ({ open, link, database }) => {
    const { jobs } = (await open(link.url)).cluster;
    await jobs.fetch("p/agent", 1);
    await query(database, "insert into kerux_jobs.job (name) values ('p/agent')");
    const [[job]] = await Promise.all([jobs.fetch("p/agent", 1), ...range(3).map(() => jobs.fetch("p/other", 1))]);
    await jobs.renew("p/agent", [job]);
    link.deafen();
    const stuck = Promise.allSettled(range(3).map(() => jobs.fetch("p/other", 1)));
    const renew = () => jobs.renew("p/agent", [job]).catch(renew);
    expect(await Promise.race([renew(), stuck])).toEqual([job.id]);
    link.thaw();
  });
});

describe.concurrent("work that was fetched", () => {
  test("and waits long for the write lock fails no other write", async ({
    share,
    node,
    model,
    telegram,
    database,
    expect,
  }) => {
    share({ agent: { api_max_retries: 0 } });
    model.respond = (_, n) => (n === 1 ? { status: 429, headers: { "retry-after": "3600" } } : "ok");
    const a = await node("a");
    await a.post("r");
    await a.logged("Turn waits");
    const holder = new pg.Client({ connectionString: database });
    await holder.connect();
    await holder.query("select pg_advisory_lock(hashtextextended('kerux:write', 0))");
    await holder.query("update kerux_jobs.job set start_after = now(), priority = 1 where start_after > now()");
    const waiting = "select 1 from kerux_jobs.job where state = 'active' and priority = 1";
    await expect.poll(() => query(database, waiting), PATIENT).toHaveLength(1);
    const posting = a.post("r");
    await holder.query("select pg_sleep(5.2)");
    await holder.end();
    expect((await posting).status).toBe(202);
    await telegram.messages.nth(2);
    expect(a.lines.items.filter((line) => line.includes("storage."))).toEqual([]);
  });

  test("just before a connection broke is not noted as a repeat", async ({ share, node, telegram, link, database }) => {
    share();
    const cut = gate();
    link.cut = (bytes) => {
      if (!bytes.includes('select * from "outbox" where "id" in')) return undefined;
      link.cut = () => undefined;
      cut.open();
      return "before";
    };
    const a = await node("a", { env: { KERUX_DATABASE_URL: link.url } });
    await a.post("r");
    await Promise.all([cut.opened, a.logged("Reply sent")]);
    expect([texts(telegram).length, await stepsLike(database, "may arrive twice")]).toEqual([1, []]);
  });
});

test("a node that starts finds the turns and parts whose jobs are gone", async ({
  share,
  node,
  model,
  telegram,
  database,
}) => {
  share({ gateway: { max_concurrent_turns: 1 } });
  model.respond = (_, n) => (n === 1 ? "owed" : never);
  const sending = gate();
  telegram.intercept = () => {
    sending.open();
    return never;
  };
  const a = await node("a");
  for (const _ of range(3)) await a.post("r");
  await Promise.all([model.requests.nth(2), sending.opened]);
  await a.stop("SIGKILL");
  await query(database, "delete from kerux_jobs.job");
  [model.respond, telegram.intercept] = [() => "ok", () => undefined];
  await node("b");
  await telegram.messages.nth(3);
  expect(texts(telegram)).toEqual(["owed", "ok", "ok"]);
});

test("a process's edits wait for the lock on one connection", async ({ database }) => {
  lockEditsIn(async () => database);
  const waiting = "select 1 from pg_stat_activity where wait_event = 'advisory' and datname = current_database()";
  const seen = await Promise.all(range(8).map(() => besideOtherNodes("MEMORY.md", () => query(database, waiting))));
  expect(seen).toEqual(Array(8).fill([]));
});
