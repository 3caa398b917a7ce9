import { appendFileSync, existsSync, readdirSync, renameSync } from "node:fs";
import { expect, vi } from "vitest";
import { startDashboard } from "../support/dashboard.js";
import { SECRET } from "../support/program.js";
import { MODEL_KEY, range, test, texts } from "../support/world.js";

vi.setConfig({ testTimeout: 180_000 });

const PATIENTLY = { timeout: 120_000, interval: 100 };

const read = async (dashboard, path) => (await dashboard.get(path)).body;

test("settings and routes show sources and faults, and no secret wherever it stands", async ({
  home,
  model,
  configure,
}) => {
  const hidden = [
    "pw1",
    "hdr1",
    "hdr2",
    "envval",
    "argval",
    "eqval",
    "qval",
    "userkey",
    "T0K3N0AAAABBBBCCCC1234",
    "tiny1",
    "dotenv",
    "cdptoken",
    "cdppass",
  ];
  const hook = `${model.url}/services/T1/T0K3N0AAAABBBBCCCC1234?sig=qval`;
  configure({
    route: { deliver: "http", deliver_extra: { url: hook }, coalesce: { key: "{id}" } },
    routes: { tiny: { secret: "tiny1", deliver_extra: { headers: { "X-Team": "hdr1" } } } },
    model: { extra_headers: { "X-Org": "hdr2" } },
    mcp_servers: {
      local: { enabled: false, command: "srv", args: ["--token", "argval", "--api-key=eqval"], env: { ANY: "envval" } },
      far: { enabled: false, url: model.url.replace("//", "//userkey@") },
      other: { enabled: false, url: model.url.replace("//", "//me:pw1@") },
    },
    browser: { cdp_url: "ws://me:cdppass@127.0.0.1:1/?token=cdptoken" },
    frobnicate: 1,
  });
  appendFileSync(home.path(".env"), "HARMLESS=dotenv\n");
  const dashboard = await startDashboard(home);

  const all = await read(dashboard, "/api/settings?show=set");
  const route = await read(dashboard, "/api/routes/r");
  const dryRun = (await dashboard.post("/api/routes/r/dry-run", { payload: '{"id": 1, "message": "hi"}' })).body;
  expect(dryRun.targets).toEqual([`http:${model.url}/services/T1/********`]);
  const shown = JSON.stringify([
    all,
    route,
    dryRun,
    await read(dashboard, "/api/routes/tiny"),
    await read(dashboard, "/api/routes"),
  ]);
  expect([...hidden, SECRET, MODEL_KEY].filter((secret) => shown.includes(secret))).toEqual([]);
  expect(route.written).toContain('key: "{id}"');
  expect(all.settings.items).toEqual(
    expect.arrayContaining([
      {
        key: "model.api_key",
        value: "********",
        source: expect.stringMatching(/^config\.yaml:\d+ \(\$\{MODEL_KEY\}\)$/),
      },
      { key: "model.default", value: "test-model", source: expect.stringMatching(/^config\.yaml:\d+$/) },
      { key: "HARMLESS", value: "********", source: ".env:5" },
    ]),
  );
  expect(all.notices.map(({ message }) => message).join()).toContain("frobnicate");
  expect((await read(dashboard, "/api/settings?text=hdr1")).settings.total).toBe(0);
  expect((await read(dashboard, "/api/settings?text=MAX_backlog")).settings.items).toMatchObject([
    { source: "default" },
  ]);
  expect((await read(dashboard, "/api/settings")).settings.items).toHaveLength(100);

  home.write("config.yaml", "model:\n  a: 1\n b: 2\n");
  expect((await read(dashboard, "/api/settings")).notices).toEqual([
    { level: "error", message: expect.stringContaining("config.yaml:3") },
  ]);
  expect((await read(dashboard, "/api/routes")).notices[0].level).toBe("error");
});

test("routes and skills say what is wrong, and a dry run stores and sends nothing", async ({
  home,
  model,
  telegram,
  configure,
}) => {
  configure({
    route: { events: ["push"], skills: ["review", "absent"] },
    routes: { open: {}, keyless: { secret: "${UNSET}" }, off: { enabled: false } },
    skills: { disabled: ["old"] },
  });
  const content = home.skill("dev/review", "Read the diff.");
  home.skill("old");
  home.skill("zz/review", "The copy.");
  home.write("skills/garbled/SKILL.md", Buffer.from([0xc3, 0x28]));
  for (const at of range(50)) home.skill(`many/s${at}`);
  const dashboard = await startDashboard(home);

  const { routes, notices } = await read(dashboard, "/api/routes");
  expect(notices).toMatchObject([{ message: expect.stringContaining("No gateway is running") }]);
  expect(routes.items.map(({ name, state, notices }) => [name, state, notices[0]?.message])).toEqual([
    ["r", "open", expect.stringContaining("absent")],
    ["open", "open", undefined],
    ["keyless", "no_secret", expect.stringContaining("${UNSET} is not set")],
    ["off", "disabled", undefined],
  ]);
  const files = readdirSync(home.dir, { recursive: true });
  const tryOut = async (route, payload, event) =>
    (await dashboard.post(`/api/routes/${route}/dry-run`, { payload, event })).body;
  expect(await tryOut("r", '{"message": "<script>x</script>"}')).toMatchObject({
    targets: ["telegram:42"],
    runs: [
      {
        prompt: expect.stringMatching(/Read the diff.*<script>x<\/script>/s),
        skills: [{ name: "review" }, { name: "absent", problem: expect.any(String) }],
      },
    ],
  });
  expect(await tryOut("r", "{}", "issues")).toEqual({ kind: "ignored", reason: 'the route does not list "issues"' });
  expect((await tryOut("r", '{"message": ')).error.message).toContain("The payload cannot be read");
  expect((await tryOut("keyless", "{}")).error.message).toContain("is shut");
  expect((await dashboard.get("/api/routes/nowhere")).status).toBe(404);
  expect(readdirSync(home.dir, { recursive: true })).toEqual(files);
  expect([model.requests.items, telegram.messages.items]).toEqual([[], []]);

  const list = await read(dashboard, "/api/skills");
  expect(list).toMatchObject({
    counts: { all: 54, enabled: 51, off: 2, faulty: 1 },
    missing: [expect.stringContaining("absent")],
  });
  expect(list.skills.items[0]).toMatchObject({
    name: "garbled",
    state: "unreadable",
    reason: expect.stringContaining("UTF-8"),
  });
  expect((await read(dashboard, "/api/skills?offset=50")).skills.items).toHaveLength(4);
  expect(await read(dashboard, "/api/skills/review")).toMatchObject({ content, category: "dev" });
  const copy = encodeURIComponent(home.path("skills/zz/review/SKILL.md"));
  expect(await read(dashboard, `/api/skills/review?path=${copy}`)).toMatchObject({ state: "shadowed" });
  expect((await read(dashboard, `/api/skills/review?path=${encodeURIComponent(home.path(".env"))}`)).content).toBe(
    content,
  );
  expect(await read(dashboard, "/api/skills/garbled")).toMatchObject({ state: "unreadable", content: "" });
});

test("a job is paused, resumed and run with or without a gateway, its two outcomes apart", async ({
  home,
  model,
  telegram,
  configure,
}) => {
  configure();
  model.respond = () => "The news.";
  const job = (id, more) => ({
    id,
    name: id,
    prompt: "Report",
    schedule: { kind: "cron", expr: "0 0 29 2 *" },
    ...more,
  });
  home.write("cron/jobs.json", {
    jobs: [job("news", { deliver: "telegram:42" }), job("lost", { deliver: "photon" }), job("odd", { schedule: 7 })],
  });
  const dashboard = await startDashboard(home);
  const act = async (id, action) => (await dashboard.post(`/api/schedules/jobs/${id}/${action}`)).body;
  const runsOf = async (id) => (await read(dashboard, `/api/schedules/runs?job=${id}`)).runs;

  const { jobs, faults } = await read(dashboard, "/api/schedules");
  expect(jobs.items.map(({ state }) => state)).toEqual(["scheduled", "scheduled", "invalid"]);
  expect(faults).toEqual([expect.stringContaining("No gateway is running")]);
  expect((await act("news", "pause")).state).toBe("paused");
  expect(JSON.parse(home.read("cron/jobs.json")).jobs[0].enabled).toBe(false);
  expect(await act("news", "resume")).toMatchObject({ state: "scheduled", nextAt: expect.any(Number) });
  expect((await act("odd", "run")).error.message).toContain("odd");
  expect((await dashboard.post("/api/schedules/jobs/nothing/run")).status).toBe(404);

  expect((await act("lost", "run")).byGateway).toBe(false);
  const lastStatus = async () => (await read(dashboard, "/api/schedules/jobs/lost")).lastStatus;
  await expect.poll(lastStatus, PATIENTLY).toBe("delivery_failed");
  expect(await runsOf("lost")).toMatchObject([{ status: "ok", delivery: "failed", trigger: "manual" }]);

  await home.start();
  const { turnId, byGateway } = await act("news", "run");
  expect(byGateway).toBe(true);
  await expect
    .poll(() => runsOf("news"), PATIENTLY)
    .toMatchObject([{ turn_id: turnId, status: "ok", delivery: "delivered" }]);
  expect(texts(telegram).filter((text) => text.includes("The news."))).toHaveLength(1);
});

test("the board shows why a task stands still, and moves it as the commands do", async ({ home, configure }) => {
  configure();
  const dashboard = await startDashboard(home);
  expect((await read(dashboard, "/api/board")).columns).toEqual([]);
  expect(existsSync(home.path("kerux.db"))).toBe(false);
  const create = async (task) => (await dashboard.post("/api/board/tasks", task)).body;
  const { id } = await create({ title: "Parent", body: `Use ${MODEL_KEY}` });
  const child = await home.json("kanban", "create", "Child", "--parent", id, "--assignee", "default");
  const move = async (move, text) => (await dashboard.post(`/api/board/tasks/${id}`, { move, text })).body;

  expect(await read(dashboard, `/api/board/tasks/${id}`)).toMatchObject({
    ...{
      body: "Use ********",
      why: [expect.stringContaining("no assignee")],
      children: [{ id: child.id, status: "todo" }],
    },
    moves: ["claim", "complete", "block", "archive"],
  });
  expect((await move("assign", "default")).why).toEqual([expect.stringContaining("No gateway")]);
  expect(await move("block", "Wait for Ann")).toMatchObject({
    status: "blocked",
    moves: ["unblock", "complete", "archive"],
  });
  expect((await move("claim")).error.message).toBe(`${id} is blocked, so it cannot be claimed.`);
  expect((await move("comment", " ")).error.message).toContain("needs some text");
  expect((await move("unblock", "Ann agrees")).comments).toMatchObject([{ author: "dashboard", body: "Ann agrees" }]);
  expect((await move("claim")).status).toBe("running");
  expect((await move("reclaim")).status).toBe("ready");
  expect(await move("complete", "Done it")).toMatchObject({ result: "Done it", children: [{ status: "ready" }] });
  expect((await home.json("kanban", "show", id)).task).toMatchObject({ status: "done", result: "Done it" });
  expect((await create({ title: " " })).error.message).toBe("A task needs a title.");
  expect((await dashboard.get("/api/board/tasks/t_none")).status).toBe(404);

  await Promise.all(range(51).map((at) => create({ title: `Task ${at}` })));
  const ready = async (query) =>
    (await read(dashboard, `/api/board${query}`)).columns.find(({ status }) => status === "ready");
  const { count, tasks } = await ready("");
  expect([count, tasks.length, tasks[0].id, tasks[0].stuck]).toEqual([
    52,
    15,
    child.id,
    expect.stringContaining("No gateway"),
  ]);
  for (const offset of [50, 100]) expect((await ready(`?status=ready&offset=${offset}`)).tasks).toHaveLength(2);
});

test("a command that a page suggests names the home and profile that the page shows", async ({ home, configure }) => {
  configure();
  home.write("profiles/work/config.yaml", { platforms: { webhook: { extra: { routes: { w: { secret: SECRET } } } } } });
  await home.run("-p", "work", "cron", "create", "every 6h", "Look");
  const { id } = await home.json("kanban", "create", "Nobody's");
  const dashboard = await startDashboard(home);
  const aim = ` --home ${home.dir} -p work\``;
  expect((await read(dashboard, "/api/routes?profile=work")).notices[0].message).toContain(`enabled true${aim}`);
  expect((await read(dashboard, "/api/schedules?profile=work")).faults[0]).toContain(aim);
  expect((await read(dashboard, "/api/settings?profile=work")).setCommand).toContain(`KEY VALUE${aim}`);
  expect((await read(dashboard, `/api/board/tasks/${id}`)).why[0]).toContain(`PROFILE --home ${home.dir}\``);
});

test("the log is filtered, bounded, masked and followed across a rotation", async ({ home, configure }) => {
  configure();
  const line = (level, msg, fields) => `${JSON.stringify({ time: new Date().toISOString(), level, msg, ...fields })}\n`;
  const filler = range(2500).map((at) => line("debug", `Filler ${at}`));
  home.write("logs/kerux.log.1", line("info", "Message accepted", { turn: "t1", delivery: "d1" }) + filler.join(""));
  home.write("logs/kerux.log", `${line("error", `Key ${MODEL_KEY} refused`, { turn: "t1" })}{"torn\n`);
  const dashboard = await startDashboard(home);
  const tail = async (query) => {
    const events = await dashboard.events(`/api/logs?${query}`);
    const { lines, hasEarlier } = (await events.nth(1)).data;
    events.close();
    return [lines.map(({ msg }) => msg), hasEarlier];
  };
  expect(await tail("text=FILLER&lines=2")).toEqual([["Filler 2498", "Filler 2499"], true]);
  expect(await tail("turn=d1")).toEqual([["Message accepted", "Key ******** refused"], false]);
  expect(await tail("level=warn")).toEqual([["Key ******** refused", 'Damaged log line: {"torn'], false]);
  expect((await dashboard.get("/api/logs?lines=2001")).status).toBe(400);

  const events = await dashboard.events("/api/logs?level=error");
  await events.nth(1);
  renameSync(home.path("logs/kerux.log"), home.path("logs/kerux.log.1"));
  home.write("logs/kerux.log", line("info", "Calm") + line("error", "Later", { turn: "t2", route: "r" }));
  expect((await events.nth(2)).data.lines).toMatchObject([{ msg: "Later", turn: "t2", fields: [["route", "r"]] }]);
});
