import { existsSync, statSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { latestOutput } from "../../src/cron/output.ts";
import { trackedRuns, trackRun } from "../../src/cron/runs.ts";
import { openStore } from "../../src/store/open.ts";
import { placeOf } from "../support/ledger.js";
import { call, obey, order, resultsOf } from "../support/script.js";
import { addEnv, test } from "../support/telegram-world.js";
import { texts } from "../support/world.js";
import { ago, BARE, ended, HOUR, job, outputs, scriptJob, stored, storedJobs, taskOf, writeJobs } from "./support.js";

test("a job is created, edited, paused, resumed, run with no gateway, and removed", async ({
  configure,
  home,
  telegram,
}) => {
  configure({ ...BARE, timezone: "Europe/Berlin" });
  const cron = (...args) => home.json("cron", ...args);
  const made = await cron("create", "30 8 * * *", "Say hi", "--deliver", "origin", "--skill", "a", "--repeat", "3");
  expect(made).toMatchObject({
    ...{ id: expect.stringMatching(/^[0-9a-f]{12}$/), name: "Say hi", skill: "a", repeat: { times: 3, completed: 0 } },
    next_run_at: expect.stringMatching(/T08:30:00\+0[12]:00$/),
    warnings: [expect.stringContaining("no platform has a home channel")],
  });
  expect(statSync(home.path("cron/jobs.json")).mode & 0o777).toBe(0o600);

  const changes = ["--name", "hi", "--add-skill", "b", "--remove-skill", "a", "--deliver", "telegram:42"];
  expect(await cron("edit", "say HI", ...changes)).toMatchObject({ skills: ["b"], next_run_at: made.next_run_at });
  expect(await cron("pause", "hi")).toMatchObject({ enabled: false, state: "paused" });
  expect(await cron("list")).toEqual([]);
  expect(await cron("resume", made.id)).toMatchObject({ enabled: true, state: "scheduled", paused_at: null });
  expect(await cron("run", "hi")).toMatchObject({ trigger: "manual", status: "ok", delivery: "delivered" });
  expect(texts(telegram)).toHaveLength(1);
  expect(stored(home, "hi")).toMatchObject({ last_status: "ok", next_run_at: made.next_run_at });
  await cron("rm", "hi");
  expect(storedJobs(home)).toEqual([]);
  expect((await home.run("cron", "runs", made.id)).stdout).toMatch(/hi .* ok +delivered/);
});

test("tick runs what is due, and says when a run fails", async ({ configure, home, model, telegram }) => {
  configure(BARE);
  model.respond = () => ({ status: 400, message: "Bad input" });
  writeJobs(home, scriptJob(home, "due", "echo hello"), job("bad"), job("later", { next_run_at: "2099-01-01T00:00" }));
  expect(await home.run("cron", "tick")).toMatchObject({ code: 1, stdout: expect.stringContaining("Bad input") });
  expect(texts(telegram).sort()).toEqual([expect.stringContaining('"bad" failed'), "hello"]);
  expect(storedJobs(home).map((each) => each.last_status)).toEqual(["ok", "error", undefined]);
});

test("/api/jobs manages jobs, and refuses bad ones without a change", async ({ configure, home, model }) => {
  configure();
  const key = "api-key-0000000000000000";
  addEnv(home, `API_SERVER_KEY=${key}\nAPI_SERVER_ENABLED=true\nAPI_SERVER_PORT=0`);
  const [, url] = /(http:\S+)\/v1/.exec((await home.start()).banner);
  const api = async (method, path, body, token = key) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${url}/api/jobs${path}`, { method, headers, body: JSON.stringify(body) });
    return { status: response.status, ...(await response.json()) };
  };
  expect((await api("GET", "", undefined, "wrong")).status).toBe(401);
  const good = { name: "n", schedule: "every 1h", prompt: "task of n" };
  const { job: made } = await api("POST", "", good);
  expect(made).toMatchObject({ deliver: "local", schedule: { kind: "interval", minutes: 60 } });

  const before = home.read("cron/jobs.json");
  for (const [change, message] of [
    [{ schedule: "every 0m" }, "from a minute"],
    [{ schedule: "2020-01-01T09:00" }, "has passed"],
    [{ schedule: "in 1h", repeat: 3 }, "runs once"],
    [{ prompt: " " }, "needs a prompt"],
    [{ prompt: "x".repeat(100_001) }, "at most"],
    [{ repeat: 0 }, "at least 1"],
    [{ deliver: "telegarm" }, 'Did you mean "telegram"'],
    [{ script: "x.sh" }, "Unsupported job field"],
  ]) {
    const refusal = { status: 400, error: { message: expect.stringContaining(message) } };
    expect(await api("POST", "", { ...good, ...change })).toMatchObject(refusal);
    expect(await api("PATCH", `/${made.id}`, change)).toMatchObject(refusal);
  }
  expect(home.read("cron/jobs.json")).toBe(before);

  const at = `/${made.id}`;
  expect((await api("PATCH", at, { schedule: "in 2h" })).job.repeat).toEqual({ times: 1, completed: 0 });
  expect((await api("PATCH", at, { schedule: "0 9 1 1 *" })).job.repeat.times).toBeNull();
  await api("POST", `${at}/pause`);
  expect((await api("GET", "")).jobs).toEqual([]);
  expect((await api("GET", "?include_disabled=true")).jobs).toHaveLength(1);
  expect((await api("POST", `${at}/resume`)).job.enabled).toBe(true);
  await api("POST", `${at}/run`);
  await ended(home, "n");
  expect(taskOf(model.requests.items[0])).toBe("n");
  expect(await api("DELETE", at)).toEqual({ status: 200, ok: true });
  expect((await api("GET", at)).status).toBe(404);
});

test("a job that is made in a chat reports to that chat", async ({ listen, home, model, telegram }) => {
  await listen({}, BARE);
  model.respond = (request) => (request.user.startsWith("task of") ? "Drink water." : obey(request));
  const say = async (args) => {
    const count = telegram.messages.items.length;
    telegram.write(order("cronjob", args));
    return telegram.messages.until((all) => all.slice(count).find(({ text }) => text.startsWith("result:"))?.text);
  };
  await say({ action: "create", name: "water", schedule: "every 2h", prompt: "task of water" });
  expect(stored(home, "water")).toMatchObject({ deliver: "origin", origin: { platform: "telegram", chat_id: "42" } });
  expect(await say({ action: "update", job_id: "watr", repeat: 2 })).toContain("Did you mean");
  expect(await say({ action: "list" })).toContain('"count":1');
  await say({ action: "run", job_id: "water" });
  expect((await telegram.messages.until((all) => all.find(({ text }) => text === "Drink water."))).chat_id).toBe(42);
  await ended(home, "water");
  expect(outputs(home, stored(home, "water").id)).toHaveLength(1);
});

test("a job is no way round an approval, or to tools that its maker lacks", async ({ start, home, model }) => {
  const later = { next_run_at: "2099-01-01T00:00" };
  writeJobs(home, scriptJob(home, "script", "touch ran", later), job("strong", later));
  const create = { action: "create", schedule: "every 1h", prompt: "p" };
  const calls = [
    ["cronjob", { ...create, script: "script.sh", no_agent: true }, "run a script on a schedule"],
    ["cronjob", { action: "run", job_id: "script" }, "run a script on a schedule"],
    ["cronjob", create, "tools that this conversation lacks"],
    ["cronjob", { action: "update", job_id: "strong", prompt: "mine" }, "tools that this conversation lacks"],
    ["write_file", { path: home.path("cron/jobs.json"), content: "[]" }, "change Kerux's settings"],
    ["cronjob", { ...create, enabled_toolsets: ["file"] }, undefined],
  ];
  model.respond = (request) => {
    const [name, args] = calls[resultsOf(request).length] ?? [];
    return name ? call(name, args) : "done";
  };
  const gateway = await start({ route: { toolsets: ["cronjob", "file"] } });
  await gateway.post("r");
  const results = resultsOf(await model.requests.nth(calls.length + 1));
  expect(results.map(({ error }) => error)).toEqual(calls.map(([, , why]) => why && expect.stringContaining(why)));
  expect(storedJobs(home).map(({ prompt }) => prompt)).toEqual(["", "task of strong", "p"]);
  expect(existsSync(home.path("scripts/ran"))).toBe(false);
});

test("send delivers with and without a gateway, and its exit code tells the truth", async ({
  configure,
  home,
  telegram,
}) => {
  configure();
  addEnv(home, "TELEGRAM_HOME_CHANNEL=7");
  const send = (...args) => home.run("send", ...args);
  expect(await send("-t", "telegram", "-s", "CI", "-q", { input: "\uFEFFit\r\npassed" })).toEqual({
    ...{ code: 0, stdout: "", stderr: "" },
  });
  expect(telegram.messages.items).toMatchObject([{ chat_id: 7, text: "CI\n\nit\npassed" }]);
  expect((await home.json("send", "-l")).platforms).toEqual({ telegram: [{ id: "7", name: "home channel" }] });
  expect((await send("hello")).code).toBe(2);
  expect((await send("-t", "telegram", "-f", home.path("none"))).code).toBe(2);
  expect((await send("-t", "discord", "hello")).code).toBe(1);

  telegram.intercept = () => ({ status: 503, description: "Down" });
  const owed = await send("-t", "telegram:42", "held", "--json");
  expect([owed.code, JSON.parse(owed.stdout)]).toMatchObject([1, { success: false, stored: true }]);
  telegram.intercept = ({ chat_id }) => (chat_id === 404 ? { status: 400, description: "chat not found" } : undefined);
  await home.start();
  expect(await home.json("send", "-t", "telegram:42", "next")).toMatchObject({ success: true, chat_id: "42" });
  expect(telegram.messages.items.filter(({ chat_id }) => chat_id === 42).map(({ text }) => text)).toEqual([
    "held",
    "next",
  ]);
  expect(await send("-t", "telegram:404", "x")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not found"),
  });
});

test("a new schedule keeps a limit that was written as a bare number", async ({ configure, home }) => {
  configure();
  writeJobs(home, job("a", { repeat: 3 }));
  expect((await home.json("cron", "edit", "a", "--schedule", "every 2h")).repeat).toEqual({ times: 3, completed: 0 });
});

test("a run whose session is deleted leaves the list, also before the scheduler has recorded it", async ({
  configure,
  home,
}) => {
  configure();
  writeJobs(home, job("a", { next_run_at: ago(-HOUR) }));
  const kept = await home.json("cron", "run", "a");
  const { turn_id } = await home.json("cron", "run", "a");
  await home.json("sessions", "delete", turn_id, "--yes");
  expect(await home.json("cron", "runs", "-n", "1")).toMatchObject([{ turn_id: kept.turn_id, status: "ok" }]);

  const store = await openStore(placeOf(home));
  onTestFinished(() => store.close());
  await store.write((tx) => trackRun(tx, "default", turn_id));
  expect(await home.run("cron", "tick")).toMatchObject({ code: 0, stderr: "" });
  expect(await trackedRuns(store.read, "default")).toEqual([]);
});

test("another job is given all that a script printed, and a model's answer without its prompt", async ({
  configure,
  home,
  model,
}) => {
  configure();
  model.respond = () => "the answer";
  writeJobs(home, job("a"), scriptJob(home, "s", "printf '## Prompt\\nfirst\\n## Response\\nsecond'"));
  for (const name of ["a", "s"]) await home.json("cron", "run", name);
  expect(latestOutput(home, "a")).toMatch(/\*\*Turn:\*\* \w+\n\n## Response\n\nthe answer$/);
  expect(latestOutput(home, "s")).toContain("## Prompt\nfirst\n## Response\nsecond");
});
