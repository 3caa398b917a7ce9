import { existsSync } from "node:fs";
import { expect, vi } from "vitest";
import { shorten } from "../../src/dashboard/api/inbox-timeline.ts";
import { openStore } from "../../src/store/open.ts";
import { startDashboard } from "../support/dashboard.js";
import { addTurns } from "../support/many-turns.js";
import { call, order } from "../support/script.js";
import { test } from "../support/telegram-world.js";
import { MODEL_KEY, range, texts } from "../support/world.js";

const PATIENT = { timeout: 40_000, interval: 100 };

/** The turn, once `isReady` is true of its row. */
function turnWhen(dashboard, id, isReady) {
  return vi.waitUntil(async () => {
    const { body } = await dashboard.get(`/api/inbox/${id}`);
    return isReady(body.turn) && body;
  }, PATIENT);
}
const reaches = (dashboard, id, status) => turnWhen(dashboard, id, (turn) => turn.status === status);

test("every filter pages through just its turns, and a bulk action reports on each", async ({ home, configure }) => {
  configure();
  home.write("profiles/b/config.yaml", {});
  const STATES = { parked: 7, failed: 101, cancelled: 103, owed: 11, silent: 499 };
  const turns = range(1500).map((at) => {
    const n = at + 1;
    const status = Object.keys(STATES).find((name) => n % STATES[name] === 0) ?? "delivered";
    const part = { owed: "owed", silent: null, delivered: "sent" }[status];
    const text = n % 400 === 3 ? 'Über "100%" Rare_word' : `message ${n}`;
    return {
      n,
      status,
      part,
      text,
      state: part === undefined ? status : "answered",
      profile: n % 3 ? "default" : "b",
      route: n % 50 ? "r" : "old",
    };
  });
  const store = await openStore({ path: home.path("kerux.db"), url: home.env.KERUX_DATABASE_URL });
  await addTurns(store, turns.length, (n) => turns[n - 1]);
  await store.close();
  const dashboard = await startDashboard(home);

  const isRare = ({ n }) => n % 400 === 3;
  const filters = [
    [{ limit: 200 }, () => true],
    [{ status: "parked" }, ({ status }) => status === "parked"],
    [{ status: "owed", profile: "b", limit: 7 }, ({ status, profile }) => status === "owed" && profile === "b"],
    [{ status: "silent,failed,owed,failed" }, ({ status }) => ["silent", "failed", "owed"].includes(status)],
    [{ status: "delivered", route: "old", limit: 5 }, ({ status, route }) => status === "delivered" && route === "old"],
    [{ source: "cron" }, () => false],
    [{ q: "D14", status: "parked", limit: 4 }, ({ n, status }) => `${n}`.startsWith("14") && status === "parked"],
    [{ q: 'üBER "100%" rare', limit: 1 }, isRare],
    ...["%", "_"].map((q) => [{ q }, isRare]),
    [{ q: "notices", limit: 200, route: "old" }, () => false],
    [{ q: "' or 1=1 --" }, () => false],
  ];
  for (const [filter, matches] of filters) {
    const seen = [];
    for (let before = ""; before !== null; ) {
      const { body } = await dashboard.get(`/api/inbox?${new URLSearchParams({ ...filter, before })}`);
      seen.push(...body.turns.map(({ id, status }) => `${id} ${status}`));
      before = body.next;
    }
    expect(seen, JSON.stringify(filter)).toEqual(
      turns
        .filter(matches)
        .map(({ n, status }) => `t${n} ${status}`)
        .reverse(),
    );
  }
  for (const query of ["status=lost", "limit=201", "before=x", "q=%00", "profile=../b"])
    expect(await dashboard.get(`/api/inbox?${query}`), query).toMatchObject({
      status: 400,
      body: { error: { message: expect.any(String) } },
    });
  for (const id of ["none", "t1%00"]) expect((await dashboard.get(`/api/inbox/${id}`)).status).toBe(404);
  expect((await dashboard.get("/api/inbox/facets")).body).toMatchObject({
    counts: { parked: 214, owed: 115 },
    routes: [{ route: "old" }, { route: "r" }],
  });

  const parked = (await dashboard.get("/api/inbox?status=parked")).body.turns.map(({ id }) => id);
  const events = await dashboard.events("/api/events");
  await events.nth(1);
  const { body } = await dashboard.post("/api/inbox/retry", { ids: [...parked, "t1", "none"] });
  expect(body.outcomes).toEqual([
    ...parked.map((id) => ({ id, done: true, message: "It was retried." })),
    { id: "t1", done: false, message: "It is delivered, so it was not retried." },
    { id: "none", done: false, message: "There is no such message." },
  ]);
  expect(body.notes).toEqual(Array(2).fill(expect.stringContaining("No gateway is serving")));
  expect(await events.nth(2)).toEqual({ event: "change", data: {} });
  // Newest first again, so they were requeued oldest first.
  expect((await dashboard.get("/api/inbox")).body.turns.map(({ id }) => id)).toEqual(parked);
  const cancelled = await dashboard.post("/api/inbox/cancel", { ids: [parked[0], "t11", "t1"] });
  expect(cancelled.body.outcomes.map(({ done }) => done)).toEqual([true, true, false]);
  for (const ids of [[], range(501).map(String), "t1"])
    expect((await dashboard.post("/api/inbox/retry", { ids })).status).toBe(400);
  expect((await dashboard.post("/api/inbox/retry-all", { ids: ["t1"] })).status).toBe(404);
});

test("a turn is watched from receipt to delivery, parked, retried and rerun, with no secret shown", async ({
  home,
  start,
  configure,
  model,
  telegram,
}) => {
  const config = { route: { skills: ["review", "absent"] } };
  home.skill("review");
  configure(config);
  const dashboard = await startDashboard(home);
  expect((await dashboard.get("/api/inbox")).body).toEqual({ turns: [], next: null });
  const events = await dashboard.events("/api/events");
  await events.nth(1);

  const replies = [
    ...range(2).map((at) => ({ status: 500, message: `overloaded, request r${at}` })),
    call("skill_view", { name: "review" }),
    { status: 400, message: "refused" },
  ];
  model.respond = () => replies.shift() ?? "done";
  const gateway = await start(config, { clock: { speed: 5 } });
  // The key lies across the cut.
  const message = `<script>alert(1)</script> ${MODEL_KEY} `.padEnd(20_004, "x") + MODEL_KEY + "y".repeat(500);
  const { body: receipt, id: deliveryId } = await gateway.post("r", { message });
  await events.nth(2);
  const parked = await reaches(dashboard, deliveryId, "parked");
  expect(parked.turn).toMatchObject({
    ...{ id: receipt.turn_id, cause: expect.stringContaining("refused"), actions: ["retry", "rerun", "cancel"] },
    preview: expect.stringMatching(/^<script>alert\(1\)<\/script> \*{8} x+…$/),
  });
  expect(parked.prompt).toEqual({ text: expect.stringMatching(/x\*{8}yy$/), cut: 498 });
  expect(JSON.stringify(parked)).not.toContain(MODEL_KEY.slice(0, 7));

  const { turn_id: id } = receipt;
  expect((await dashboard.post("/api/inbox/retry", { ids: [id] })).body).toEqual({
    outcomes: [{ id, done: true, message: "It was retried." }],
    notes: [],
  });
  const { timeline, parts, reply } = await reaches(dashboard, id, "delivered");
  expect(
    timeline.filter(({ title }) => title !== "Warning").map(({ kind, tone, title }) => `${kind} ${tone} ${title}`),
  ).toEqual([
    "received plain Received",
    "skill plain review",
    "skill bad absent",
    "prompt plain Prompt",
    "model bad custom/test-model",
    "model plain custom/test-model",
    "tool plain skill_view",
    "model bad custom/test-model",
    "event bad Parked",
    "event plain Retried",
    "model plain custom/test-model",
    "event good Answered",
    "send good telegram:42",
  ]);
  expect(timeline.find(({ repeats }) => repeats)).toMatchObject({
    note: expect.stringContaining("500"),
    repeats: { times: 2 },
  });
  expect(timeline.find(({ kind }) => kind === "tool").texts).toEqual([
    { label: "Arguments", text: '{"name":"review"}', cut: 0 },
    { label: "Result", text: expect.stringContaining("Do the thing."), cut: 0 },
  ]);
  expect([reply.text, parts]).toMatchObject(["done", [{ target: "telegram:42", state: "sent" }]]);
  const { payload } = (await dashboard.get(`/api/inbox/${id}?full=1`)).body;
  expect(payload).toEqual({
    text: JSON.stringify({ message }).replaceAll(MODEL_KEY, "********"),
    cut: 0,
    bytes: message.length + 14,
  });

  const [{ newId }] = (await dashboard.post("/api/inbox/rerun", { ids: [id], model: "other-model" })).body.outcomes;
  await reaches(dashboard, newId, "delivered");
  expect([model.requests.items.at(-1).body.model, texts(telegram)]).toEqual(["other-model", ["done", "done"]]);
});

test("an approval is given only for what was shown", async ({ home, listen, telegram }) => {
  await listen();
  const dashboard = await startDashboard(home);
  const asks = async (name) => {
    home.write(`../${name}/file`, "x");
    telegram.write(order("terminal", { command: `rm -r ${name}` }));
    return vi.waitUntil(async () => (await dashboard.get("/api/inbox?status=waiting")).body.turns[0], PATIENT);
  };
  const decide = async (action, { id }, rest) =>
    (await dashboard.post(`/api/inbox/${action}`, { ids: [id], ...rest })).body.outcomes[0];

  const first = await asks("a");
  expect(first).toMatchObject({
    actions: ["approve", "deny", "cancel"],
    approval: { action: { text: "rm -r a", cut: 0 } },
  });
  expect(await decide("approve", first, { seen: ["another"] })).toMatchObject({
    done: false,
    message: expect.stringContaining("something else"),
  });
  expect(await decide("rerun", first)).toMatchObject({
    done: false,
    message: expect.stringContaining("Only a webhook"),
  });
  expect((await decide("deny", first)).done).toBe(true);
  await reaches(dashboard, first.id, "delivered");
  expect(await decide("approve", first)).toMatchObject({
    done: false,
    message: expect.stringContaining("no approval"),
  });

  const second = await asks("b");
  expect((await decide("approve", second, { seen: [second.approval.id], scope: "always" })).done).toBe(true);
  await reaches(dashboard, second.id, "delivered");
  expect(["a", "b"].map((name) => existsSync(home.path(`../${name}`)))).toEqual([true, false]);
  expect(home.read("config.yaml")).toContain("recursive delete");
});

test("a panel's members stand side by side, and a scheduled job goes by its name", async ({ home, start, model }) => {
  const key = 'the-other-profile\'s-"key"';
  home.write("profiles/a/config.yaml", {
    model: { provider: "custom", default: "model-a", base_url: model.baseUrl, api_key: MODEL_KEY },
    A_TOKEN: key,
  });
  model.respond = ({ body }) => `${body.model} approves`;
  const { id: job } = await home
    .json("cron", "create", "every 1h", "Sum up.", "--name", "Digest")
    .then((made) => made.job ?? made);
  const gateway = await start(
    { route: { panel: { profiles: ["default", "a"] } }, routes: { job: { cron_job: job } } },
    { args: ["--all"] },
  );
  const dashboard = await startDashboard(home);
  const { body } = await gateway.post("r", { message: key });
  const { members, children, payload } = await reaches(dashboard, body.turn_id, "delivered");
  expect(members).toMatchObject([
    {
      turn: { profile: "default", parentId: body.turn_id },
      model: "test-model",
      reply: { text: "test-model approves" },
    },
    { turn: { profile: "a" }, model: "model-a", reply: { text: "model-a approves" } },
  ]);
  expect([children, payload.text]).toEqual([[], '{"message":"********"}']);

  await gateway.post("job");
  const run = await vi.waitUntil(async () => (await dashboard.get("/api/inbox?source=cron")).body.turns[0], PATIENT);
  expect(run).toMatchObject({ route: job, routeName: "Digest" });
});

test("a very long timeline loses its middle, and says so", () => {
  const short = shorten(range(1000).map((at) => ({ at })));
  expect([short.length, short[99].at, short[101].at]).toEqual([301, 99, 800]);
  expect(short[100]).toMatchObject({ kind: "gap", title: "700 steps left out" });
});
