import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import pg from "pg";
import { describe, expect } from "vitest";
import { Api, KEY } from "../api/support.js";
import { chunk, sendEvents } from "../support/model.js";
import { freePort } from "../support/ports.js";
import { query } from "../support/postgres.js";
import { call, obey, order, resultsOf } from "../support/script.js";
import { gate, never } from "../support/signals.js";
import { USER } from "../support/telegram.js";
import { MODEL_KEY, range, texts } from "../support/world.js";
import { nodeOf, test } from "./support.js";

const ONE_AT_A_TIME = { gateway: { max_concurrent_turns: 1 } };
const CHAT = { platforms: { telegram: { extra: { allow_from: [USER] } } } };

/** Starts node a and fills its one slot for good, so that it still takes messages and only the next node runs them. */
async function busyNode(node, model, respond) {
  model.respond = (request) => (request.user.includes("for ever") ? never : respond(request));
  const a = await node("a");
  await a.post("r", { message: "for ever" });
  await model.requests.nth(1);
  return a;
}

describe.concurrent("nodes", () => {
  test("share the turns, keep a conversation's order, and know each other's duplicates", async ({
    share,
    node,
    model,
    telegram,
  }) => {
    share({ gateway: { max_concurrent_turns: 2 }, route: { conversation: "{topic}" } });
    const everyoneWorks = model.requests.until((all) => new Set(all.map(nodeOf)).size === 3);
    model.respond = ({ body }) => everyoneWorks.then(() => /\b[q-z]\d\b/.exec(body.messages.at(-1).content)[0]);
    const nodes = await Promise.all(["a", "b", "c"].map((name) => node(name)));
    const topics = [..."uvwxyz"];
    for (const n of range(5))
      for (const topic of topics) await nodes[n % 3].post("r", { topic, message: topic + n }, { id: topic + n });
    await telegram.messages.nth(30);
    for (const topic of topics)
      expect(texts(telegram).filter((text) => text[0] === topic)).toEqual(range(5).map((n) => topic + n));

    const same = await Promise.all(range(9).map((n) => nodes[n % 3].post("r", { message: "q1" }, { id: "same" })));
    expect(same.map(({ body }) => body.status).sort()).toEqual(["accepted", ...Array(8).fill("duplicate")]);
  });

  test("share a route's rate limit", async ({ share, node }) => {
    share({ extra: { rate_limit: 4 } });
    const nodes = await Promise.all([node("a"), node("b")]);
    const replies = await Promise.all(range(10).map((n) => nodes[n % 2].post("r")));
    expect(replies.map(({ status }) => status).sort()).toEqual([...Array(4).fill(202), ...Array(6).fill(429)]);
    expect(Number(replies.find(({ status }) => status === 429).headers.get("retry-after"))).toBeGreaterThan(30);
  });

  test("take their ports from their own environment, before .env and config.yaml", async ({ home, share, node }) => {
    share({ extra: { port: 1 }, platforms: { api_server: { extra: { key: KEY, port: 2 } } } });
    home.write(".env", `${home.read(".env")}API_SERVER_PORT=3\nWEBHOOK_ENABLED=true\nWEBHOOK_PORT=4\n`);
    for (const name of ["a", "b"]) {
      const env = { WEBHOOK_PORT: await freePort(), API_SERVER_PORT: await freePort() };
      const gateway = await node(name, { env });
      expect([gateway.url, new Api(gateway).origin]).toEqual(
        Object.values(env).map((port) => `http://127.0.0.1:${port}`),
      );
    }
  });

  test("stream a turn that another node runs", async ({ share, node, model }) => {
    share({ ...ONE_AT_A_TIME, platforms: { api_server: { extra: { key: KEY, port: 0 } } } });
    const seen = gate();
    const a = await busyNode(node, model, () => async (response) => {
      sendEvents(response, [chunk({ role: "assistant", content: "The first half of the answer, ".repeat(5) })]);
      await seen.opened;
      response.end(`data: ${JSON.stringify(chunk({ content: "and the rest." }, "stop"))}\n\ndata: [DONE]\n\n`);
    });
    await node("b");
    const messages = [{ role: "user", content: "hi" }];
    let text = "";
    for await (const { choices } of await new Api(a).client.chat.completions.create({ messages, stream: true })) {
      text += choices[0]?.delta.content ?? "";
      if (text) seen.open();
    }
    expect(text).toBe(`${"The first half of the answer, ".repeat(5)}and the rest.`);
    expect(nodeOf(model.requests.items[1])).toBe("b");
  });

  test("take an approval through the poller for a turn that runs elsewhere", async ({
    home,
    share,
    node,
    model,
    telegram,
  }) => {
    share({ ...ONE_AT_A_TIME, ...CHAT });
    home.write("old/file", "x");
    await busyNode(node, model, obey);
    await node("b");
    const question = await telegram.ask(order("terminal", { command: `rm -r ${home.path("old")}` }));
    expect(question.text).toContain("approval");
    expect(existsSync(home.path("old"))).toBe(true);
    telegram.write("/approve");
    await telegram.messages.until((all) => all.some(({ text }) => text.startsWith("result:")));
    expect([existsSync(home.path("old")), model.requests.items.slice(1).map(nodeOf)]).toEqual([false, ["b", "b"]]);
  });

  test("run a panel whose members are served by other nodes", async ({ home, share, node, model, telegram }) => {
    share({ route: { panel: { profiles: ["default", "x"], quorum: 2, vote: "v" } } });
    const own = { provider: "custom", default: "${NODE_NAME}", base_url: model.baseUrl, api_key: MODEL_KEY };
    home.write("profiles/x/config.yaml", { model: own });
    model.respond = () => '{"v": "go"}';
    const [a] = await Promise.all([node("a"), node("b", { args: ["-p", "x"] })]);
    await a.post("r");
    expect((await telegram.messages.nth(1)).text).toContain("go");
    expect(model.requests.items.map(nodeOf).sort()).toEqual(["a", "b"]);
  });

  test("retry a turn when it is due, and one that the operator brings back", async ({
    home,
    share,
    node,
    model,
    telegram,
  }) => {
    share({ agent: { api_max_retries: 0 } });
    const answers = [{ status: 429, headers: { "retry-after": "2" } }, { status: 400 }, "at last"];
    model.respond = (_, n) => answers[n - 1];
    const a = await node("a");
    const { body } = await a.post("r");
    await a.logged("Turn parked");
    const [first, second] = model.requests.items;
    expect(second.at - first.at).toBeGreaterThan(1900);
    await home.run("inbox", "retry", body.turn_id);
    expect((await telegram.messages.nth(1)).text).toBe("at last");
  });

  test("hand their turns over at a planned stop, at no cost in attempts", async ({
    home,
    share,
    node,
    model,
    telegram,
  }) => {
    share();
    model.respond = (request) => (nodeOf(request) === "a" ? never : "from b");
    const a = await node("a");
    await a.post("r");
    await Promise.all([model.requests.nth(1), node("b")]);
    expect(await a.stop()).toBe(0);
    expect((await telegram.messages.nth(1)).text).toBe("from b");
    expect(await home.json("inbox", "list")).toMatchObject([{ attempts: 1 }]);
  });

  test("find the work of a ledger that was restored without its jobs", async ({
    share,
    node,
    model,
    telegram,
    database,
  }) => {
    share(ONE_AT_A_TIME);
    const a = await busyNode(node, model, () => "ok");
    await a.post("r");
    await a.stop("SIGKILL");
    await query(database, "drop schema kerux_jobs cascade");
    model.respond = () => "ok";
    await node("b");
    await telegram.messages.nth(2);
    expect(texts(telegram)).toEqual(["ok", "ok"]);
  });
});

describe.concurrent("when a node", () => {
  test("dies, another resumes its turn and takes over its poller and scheduler", async ({
    home,
    share,
    node,
    model,
    telegram,
  }) => {
    share({ ...CHAT, route: { toolsets: ["terminal"] } });
    await home.run("cron", "create", "every 1d", "Tidy up.");
    const marks = home.path("marks");
    model.respond = (request) => {
      if (!request.user.includes("work")) return "pong";
      if (resultsOf(request).length === 0) return call("terminal", { command: `echo x >> ${marks}` });
      return nodeOf(request) === "a" ? never : "done";
    };
    const a = await node("a");
    await a.post("r", { message: "work" });
    await model.requests.nth(2);
    const b = await node("b");
    expect([a.banner, b.banner].map((banner) => banner.match(/on the node that leads/g)?.length ?? 0)).toEqual([
      0,
      expect.toSatisfy((count) => count >= 2),
    ]);
    await a.stop("SIGKILL");
    await Promise.all(["telegram", "cron", "kanban"].map((name) => b.logged(new RegExp(`Channel started.*${name}`))));
    telegram.write("ping");
    await telegram.messages.nth(2);
    expect([texts(telegram).sort(), readFileSync(marks, "utf8")]).toEqual([["done", "pong"], "x\n"]);
  });

  test("is paused, it can write no step once another has its turn, and then works on", async ({
    home,
    share,
    node,
    model,
    telegram,
  }) => {
    share({ route: { toolsets: ["terminal"] } });
    const late = gate();
    const stale = call("terminal", { command: `touch ${home.path("stale")}` });
    model.respond = (request, n) => (n === 1 ? late.opened.then(() => stale) : `from ${nodeOf(request)}`);
    const a = await node("a");
    const { body } = await a.post("r");
    await model.requests.nth(1);
    const b = await node("b");
    a.child.kill("SIGSTOP");
    late.open();
    await Promise.all([telegram.messages.nth(1), b.logged("now leads")]);
    a.child.kill("SIGCONT");
    await Promise.all([a.logged("moved to another node"), a.logged("no longer leads")]);
    const { steps } = await home.json("inbox", "show", body.turn_id);
    expect(steps.filter(({ type }) => type === "model_reply" || type.startsWith("tool"))).toHaveLength(1);
    expect(existsSync(home.path("stale"))).toBe(false);

    await b.stop();
    await a.post("r");
    await telegram.messages.nth(2);
    expect(texts(telegram)).toEqual(["from b", "from a"]);
  });

  test("is paused during a send, that part is repeated and noted, and it starts no other", async ({
    home,
    share,
    node,
    model,
    telegram,
  }) => {
    share();
    model.respond = () => ["first", "second"].map((word) => `${word} `.repeat(500)).join("\n\n");
    const a = await node("a");
    const paused = gate();
    telegram.intercept = () => {
      telegram.intercept = () => undefined;
      a.child.kill("SIGSTOP");
      paused.open();
    };
    const { body } = await a.post("r");
    await paused.opened;
    const b = await node("b");
    await b.logged("Reply sent", 2);
    a.child.kill("SIGCONT");
    await a.logged("Another node has taken over");
    await a.stop();
    expect(texts(telegram).map((text) => text.split(" ")[0])).toEqual(["first", "first", "second"]);
    const sends = (await home.json("inbox", "show", body.turn_id)).steps.filter(({ type }) => type === "send");
    expect(sends.map(({ part, error }) => [part, error])).toEqual([
      [1, expect.stringContaining("may arrive twice")],
      [1, undefined],
      [2, undefined],
    ]);
  });
});

test("while PostgreSQL is away intake answers 503 and pollers wait, and then everything resumes", async ({
  home,
  share,
  node,
  model,
  telegram,
  ownServer,
}) => {
  share(CHAT);
  home.env.KERUX_DATABASE_URL = ownServer.database;
  const slow = gate();
  model.respond = ({ user }) =>
    user.includes("before") ? slow.opened.then(() => "before") : /during|after/.exec(user)[0];
  const [a, b] = await Promise.all([node("a"), node("b")]);
  await a.post("r", { message: "before" });
  await model.requests.nth(1);

  await ownServer.stop("SIGQUIT");
  slow.open();
  telegram.write("during");
  for (const gateway of [a, b]) {
    expect((await gateway.post("r", { message: "refused" })).status).toBe(503);
    const firstReason = async () => (await gateway.get("/health/ready")).body.reasons[0]?.id;
    await expect.poll(firstReason, { timeout: 30_000 }).toBe("storage.unreachable");
  }
  await Promise.race([a.logged("no longer leads"), b.logged("no longer leads")]);

  await ownServer.start();
  await b.post("r", { message: "after" });
  await telegram.messages.nth(3);
  expect([texts(telegram).sort(), model.requests.items.length]).toEqual([["after", "before", "during"], 3]);
  await Promise.all([a, b].map((gateway) => gateway.logged(/Incident resolved.*storage\./)));
});

test("a terminal chat ends although PostgreSQL is away", async ({ home, share, model, ownServer }) => {
  share();
  home.env.KERUX_DATABASE_URL = ownServer.database;
  const chat = home.spawn(["chat"]);
  const [said, exited] = [text(chat.stderr), once(chat, "exit")];
  model.respond = () => "hello";
  chat.stdin.write("hi\n");
  await model.requests.nth(1);
  const answered = () => query(ownServer.database, "select 1 from turns where state = 'answered'");
  await expect.poll(answered, { timeout: 30_000 }).toHaveLength(1);
  await ownServer.stop("SIGQUIT");
  chat.stdin.end();
  expect([(await exited)[0], await said]).toEqual([1, expect.stringContaining("is unusable")]);
});

describe.concurrent("the home", () => {
  test("is edited under an advisory lock", async ({ home, share, database, expect }) => {
    share();
    const holder = new pg.Client({ connectionString: database });
    await holder.connect();
    await holder.query("select pg_advisory_lock(hashtextextended('kerux:edit', 0))");
    const editing = home.run("config", "set", "agent.max_turns", "7");
    const waiters = "select 1 from pg_stat_activity where wait_event = 'advisory' and datname = current_database()";
    await expect.poll(() => query(database, waiters), { timeout: 30_000 }).toHaveLength(1);
    expect(home.read("config.yaml")).not.toContain("max_turns");
    await holder.end();
    expect([(await editing).code, home.read("config.yaml")]).toEqual([0, expect.stringContaining("max_turns: 7")]);
  });

  test("can have its settings mended while the database cannot be reached, and nothing else edited", async ({
    home,
    configure,
    database,
  }) => {
    configure({ database: { url: `${database}_typo` } });
    expect((await home.run("webhook", "subscribe", "new")).stderr).toContain("does not exist");
    expect((await home.run("config", "set", "database.url", database)).code).toBe(0);
    expect((await home.run("webhook", "subscribe", "new")).code).toBe(0);
  });

  test("never falls back to kerux.db when the address is missing or its file is broken", async ({
    home,
    configure,
    database,
  }) => {
    configure({ database: { url: "${DB}" } });
    expect((await home.run("inbox", "list")).stderr).toContain("${DB} is not set");
    await (await home.start({ env: { DB: database } })).stop();

    home.write("config.yaml", `${home.read("config.yaml")}  broken: [`);
    expect((await home.run("inbox", "list", { env: { DB: database } })).stderr).toMatch(/config\.yaml:\d+/);
    configure();
    for (const command of [
      ["inbox", "list"],
      ["gateway", "run"],
    ])
      expect((await home.run(...command)).stderr).toMatch(/ledger is in postgres:.*delete .*kerux\.cluster/);
    expect(existsSync(home.path("kerux.db"))).toBe(false);
    rmSync(home.path("kerux.cluster"));
    expect((await home.run("inbox", "list")).code).toBe(0);
  });
});
