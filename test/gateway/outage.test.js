import { readdirSync } from "node:fs";
import { describe, expect } from "vitest";
import { freePort } from "../support/ports.js";
import { KERUX } from "../support/program.js";
import { never } from "../support/signals.js";
import { MODEL_KEY, onPostgres, range, test, texts } from "../support/world.js";

const HOUR = 3_600_000;

/** Fails from the first call on, for `ms`. */
function downFor(ms, fault, otherwise = () => undefined) {
  let since;
  return (...args) => {
    since ??= Date.now();
    return Date.now() - since < ms ? fault : otherwise(...args);
  };
}

describe.concurrent("in real time", () => {
  test("a 20 s provider outage loses nothing", async ({ start, model, telegram, expect }) => {
    model.respond = downFor(20_000, { status: 503, message: "upstream is down" }, ({ user }) => user);
    const gateway = await start();
    await Promise.all(range(10).map((n) => gateway.post("r", { message: `m${n}` })));
    await gateway.logged(/Model call failed: custom\/test-model: HTTP 503: upstream is down/);
    expect((await gateway.get("/health/ready")).body.reasons).toMatchObject([{ id: "provider.unavailable" }]);
    await telegram.messages.nth(10);
    expect(texts(telegram).sort()).toEqual(range(10).map((n) => `m${n}`));
    await gateway.logged("Incident resolved");
    expect((await gateway.get("/health/ready")).status).toBe(200);
  });

  test.for([
    ["429", { status: 429, description: "Too Many Requests: retry after 5", parameters: { retry_after: 5 } }],
    ["502", { status: 502, html: "<html><h1>502 Bad Gateway</h1></html>" }],
  ])(
    "15 s of Telegram %s lose nothing, and keep the order",
    async ([status, fault], { home, start, model, telegram, expect }) => {
      model.respond = ({ user }) => `**${user}**`;
      telegram.intercept = downFor(15_000, fault);
      const gateway = await start({ gateway: { max_concurrent_turns: 1 } });
      for (const n of range(5)) await gateway.post("r", { message: `m${n}` }, { id: `d${n}` });
      await gateway.logged("Send failed", 2);
      expect(await home.json("inbox", "show", "d0")).toMatchObject({
        status: "owed",
        cause: expect.stringContaining(`HTTP ${status}`),
      });
      await telegram.messages.nth(5);
      expect(texts(telegram)).toEqual(range(5).map((n) => `m${n}`));
      expect(telegram.calls.items.every(({ parse_mode }) => parse_mode === "HTML")).toBe(true);
      expect(model.requests.items).toHaveLength(5);
    },
  );
});

describe("on a fast clock", () => {
  const patient = { providers: { custom: { stale_timeout_seconds: 1e6, request_timeout_seconds: 1e6 } } };

  test("hours of outage use up no message", async ({ home, start, model, telegram }) => {
    model.respond = (_, n) => (n <= 45 ? { status: 500, message: `failure ${n}` } : "at last");
    const gateway = await start(patient, { clock: { speed: 3000 } });
    const { id } = await gateway.post("r");
    await gateway.logged("Turn answered");
    await telegram.messages.nth(1);
    const turn = await home.json("inbox", "show", id);
    expect(Date.parse(turn.finished_at) - Date.parse(turn.received_at)).toBeGreaterThan(2 * HOUR);
    const { stdout } = await home.run("inbox", "show", id);
    expect(stdout).toMatch(/custom test-model: HTTP 500: failed: failure 1 \(45 times/);
    expect(stdout.split("\n").length).toBeLessThan(25);
  });

  test("a wait obeys the provider's Retry-After", async ({ home, start, model }) => {
    model.respond = (_, n) => (n === 1 ? { status: 429, headers: { "retry-after": "900" } } : "ok");
    const gateway = await start({ ...patient, route: { deliver: "log" } }, { clock: { speed: 500 } });
    const { id } = await gateway.post("r");
    await gateway.logged("Reply sent");
    const at = Object.fromEntries(
      (await home.json("inbox", "show", id)).steps.map((step) => [step.type, Date.parse(step.at)]),
    );
    expect(at.model_reply - at.model_failure).toBeGreaterThan(890_000);
    expect(model.requests.items).toHaveLength(2);
  });
});

test("Telegram's retry_after sets the next try, for that chat alone", async ({ home, start, telegram }) => {
  telegram.intercept = ({ chat_id }) =>
    (chat_id === 1 && { status: 429, description: "Too Many Requests", parameters: { retry_after: 150 } }) || undefined;
  const gateway = await start({ route: { deliver_extra: { chat_id: "{chat}" } } });
  await gateway.post("r", { message: "a", chat: 1 }, { id: "limited" });
  await gateway.logged("Send failed");
  await gateway.post("r", { message: "b", chat: 2 });
  expect((await telegram.messages.nth(1)).chat_id).toBe(2);
  const { parts, steps } = await home.json("inbox", "show", "limited");
  expect(Math.round((Date.parse(parts[0].next_attempt_at) - Date.parse(steps.at(-1).at)) / 1000)).toBe(150);
});

test("a turn older than max_age is parked with its cause, so that a mended setup releases no stale flood", async ({
  home,
  start,
  configure,
  telegram,
}) => {
  const first = await start({ model: { base_url: `http://127.0.0.1:${await freePort()}/v1` } });
  const { id } = await first.post("r");
  await first.logged("Turn waits");
  await first.stop();

  configure();
  const second = await home.start({ clock: { ahead: 25 * HOUR } });
  await expect
    .poll(() => home.json("inbox", "show", id), { timeout: 30_000 })
    .toMatchObject({ state: "parked", cause: expect.stringMatching(/max_age.*ECONNREFUSED/) });
  await second.stop();
  expect(await home.incidents()).toContainEqual(expect.objectContaining({ id: "turn.parked", subject: "webhook/r" }));
  expect(telegram.calls.items).toEqual([]);
});

test("a refused key opens an incident, and editing .env ends the wait", async ({ home, start, model, telegram }) => {
  model.key = "sk-the-new-key-0000";
  const gateway = await start();
  const { id } = await gateway.post("r");
  await gateway.logged("Turn waits");
  expect(await home.incidents()).toMatchObject([
    { id: "provider.auth", evidence: expect.stringContaining("HTTP 401") },
  ]);

  await home.run("config", "set", "MODEL_KEY", model.key);
  await telegram.messages.nth(1);
  await gateway.logged("Reply sent");
  expect(await home.incidents()).toEqual([]);
  const printed = home.read("logs/kerux.log") + (await home.run("inbox", "show", id, "--full")).stdout;
  expect(printed).toContain("Incorrect API key provided: ********");
  expect(printed).not.toContain(MODEL_KEY);
});

test("a message that always fails is set aside, and those behind it are served", async ({
  home,
  start,
  model,
  telegram,
}) => {
  model.respond = ({ user }) => (user === "bad" ? { status: 400, message: "cannot be processed" } : user);
  const gateway = await start({ gateway: { max_concurrent_turns: 1 } });
  await gateway.post("r", { message: "bad" }, { id: "bad" });
  await gateway.post("r", { message: "good" });
  expect((await telegram.messages.nth(1)).text).toBe("good");
  expect(await home.json("inbox", "list", "--parked")).toMatchObject([
    { delivery_id: "bad", cause: expect.stringContaining("HTTP 400: cannot be processed") },
  ]);

  model.respond = () => "better now";
  expect((await gateway.post("r", { message: "bad" }, { id: "bad" })).body).toMatchObject({
    status: "duplicate",
    state: "queued",
  });
  expect((await telegram.messages.nth(2)).text).toBe("better now");
  expect(await home.incidents()).toEqual([]);
});

test("a full backlog answers 429 until there is room", async ({ home, start, model }) => {
  model.respond = () => never;
  const gateway = await start({ gateway: { max_backlog: 2 } });
  const posts = [await gateway.post("r"), await gateway.post("r"), await gateway.post("r")];
  expect(posts.map(({ status }) => status)).toEqual([202, 202, 429]);
  await home.run("inbox", "cancel", posts[0].id);
  expect((await gateway.post("r")).status).toBe(202);
});

test.skipIf(onPostgres)(
  "when the disk takes no more, intake answers 503 and nothing that was acknowledged is lost",
  async ({ home, configure, model, telegram }) => {
    model.respond = ({ user }) => user.slice(0, 4);
    configure();
    const command = ["bash", "-c", 'trap "" XFSZ; ulimit -f 1024; exec "$@"', "bash", process.execPath, KERUX];
    const cramped = await home.start({ command });
    const acknowledged = [];
    for (let n = 1000, status = 202; status === 202; n++) {
      ({ status } = await cramped.post("r", { message: `${n}`.padEnd(40_000, "x") }));
      if (status === 202) acknowledged.push(`${n}`);
      else expect(status).toBe(503);
    }
    expect(acknowledged.length).toBeGreaterThan(0);
    await cramped.logged("The ledger cannot be written");
    expect((await cramped.get("/health")).status).toBe(200);
    await cramped.stop("SIGKILL");

    await home.start();
    await telegram.messages.until(() => acknowledged.every((text) => texts(telegram).includes(text)));
    expect(await home.json("inbox", "list")).toHaveLength(acknowledged.length);
  },
);

test.skipIf(process.platform !== "linux")("open files stay flat over hundreds of turns", async ({ home, start }) => {
  home.skill("notes");
  const gateway = await start({ route: { skills: ["notes"], deliver: "log" }, gateway: { max_concurrent_turns: 2 } });
  const openAfter = async (from, to) => {
    for (let n = from; n < to; n++) await gateway.post("r");
    await gateway.logged("Reply sent", to);
    return readdirSync(`/proc/${gateway.child.pid}/fd`).length;
  };
  const early = await openAfter(0, 20);
  expect(await openAfter(20, 320)).toBeLessThanOrEqual(early + 4);
});
