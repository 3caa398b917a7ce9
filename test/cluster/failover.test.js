import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { query } from "../support/postgres.js";
import { call } from "../support/script.js";
import { range } from "../support/world.js";
import { test } from "./support.js";

const [CHATS, EACH] = [100, 20];
const TOTAL = CHATS * EACH;
/** docs/cluster.md: a node that goes away can repeat one part in each of the lanes that it was sending to. */
const LANES_OF_A_NODE = 32;
const PATIENT = { timeout: 300_000, interval: 500 };

test("three nodes answer 2,000 webhooks in order, through a kill, a pause and a crash of PostgreSQL", {
  timeout: 900_000,
}, async ({ home, share, node, model, telegram, ownServer, annotate }) => {
  const route = { conversation: "{chat}", toolsets: ["terminal"], deliver_extra: { chat_id: "{chat}" } };
  share({ route, gateway: { max_concurrent_turns: 24 } });
  home.env.KERUX_DATABASE_URL = ownServer.database;
  const effects = home.path("effects");
  const hasEffect = (name) => Number(name.split("-")[1]) % 4 === 0;
  const cutOff = new Set();
  model.respond = ({ body: { messages } }) => {
    model.requests.items.length = 0;
    const [name] = /\d+-\d+(?=!)/.exec(messages.findLast(({ role }) => role === "user").content);
    const { role, content } = messages.at(-1);
    if (role !== "tool") return hasEffect(name) ? call("terminal", { command: `echo ${name} >> ${effects}` }) : name;
    if (/unknown/.test(content)) cutOff.add(name);
    return name;
  };
  const nodes = await Promise.all(["a", "b", "c"].map((name) => node(name)));
  const [a, b] = nodes;

  // Like a real sender, it repeats a delivery at another address until one is acknowledged.
  const refusals = new Set();
  async function deliver(chat, n) {
    const name = `${chat}-${n}`;
    for (let at = chat + n; ; at++) {
      const options = { id: name, signal: AbortSignal.timeout(5000) };
      const [{ value }] = await Promise.allSettled([nodes[at % 3].post("r", { chat, message: `${name}!` }, options)]);
      if (value?.status < 300) return;
      refusals.add(value?.status);
      if (value) await new Promise((resolve) => setTimeout(resolve, 200));
    }
  }
  const replies = new Set();
  const answered = (count) =>
    telegram.messages.until((all) => replies.add(all.at(-1)?.text) && replies.size - replies.has(undefined) >= count);
  const allAnswered = answered(TOTAL);
  const sending = range(CHATS).map(async (at) => {
    for (const n of range(EACH)) {
      // Messages keep coming for as long as the faults do, a few ahead of their replies.
      await answered((n - 3) * CHATS);
      await deliver(1000 + at, n);
    }
  });

  await answered(200);
  await a.stop("SIGKILL");
  await answered(600);
  b.child.kill("SIGSTOP");
  const running = await query(ownServer.database, "select id from turns where state = 'running'");
  const stillOpen = "select id from turns where id = any ($1) and state != 'answered'";
  // Among them are the paused node's, so it wakes to find that it has lost them.
  await expect.poll(() => query(ownServer.database, stillOpen, [running.map(({ id }) => id)]), PATIENT).toEqual([]);
  await answered(1000);
  b.child.kill("SIGCONT");
  await answered(1300);
  await ownServer.stop("SIGQUIT");
  await ownServer.start();
  await Promise.all([...sending, allAnswered]);
  const unfinished = `select id from turns where state != 'answered' union all select turn_id from outbox where state != 'sent'`;
  await expect.poll(() => query(ownServer.database, unfinished), PATIENT).toEqual([]);

  for (const chat of range(CHATS).map((at) => 1000 + at)) {
    const sent = telegram.messages.items.filter(({ chat_id }) => Number(chat_id) === chat).map(({ text }) => text);
    expect([...new Set(sent)]).toEqual(range(EACH).map((n) => `${chat}-${n}`));
  }
  const done = readFileSync(effects, "utf8").trimEnd().split("\n");
  expect(done.length).toBe(new Set(done).size);
  expect([...replies].filter((name) => name && hasEffect(name) && !done.includes(name) && !cutOff.has(name))).toEqual(
    [],
  );

  const count = async (from) => Number((await query(ownServer.database, `select count(*) from ${from}`))[0].count);
  const repeats = telegram.messages.items.length - TOTAL;
  const noted = await count("steps where type = 'send' and data like '%may arrive twice%'");
  const resumed = await count("steps where data like '%died or fell silent%'");
  await annotate(`${repeats} sends repeated, ${noted} noted, ${resumed} turns resumed, ${cutOff.size} tools cut off`);
  expect(await count("turns")).toBe(TOTAL);
  expect(resumed).toBeGreaterThan(0);
  expect(repeats).toBeLessThanOrEqual(Math.min(noted, 2 * LANES_OF_A_NODE));
  expect([...refusals].filter((status) => status && status !== 503)).toEqual([]);
});
