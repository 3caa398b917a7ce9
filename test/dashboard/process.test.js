import { chmodSync, existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { Client, startDashboard } from "../support/dashboard.js";
import { serve } from "../support/http.js";
import { KERUX } from "../support/program.js";
import { test } from "../support/world.js";

const PATIENT = { timeout: 40_000, interval: 50 };
const linksIn = (text) => text.match(/http\S+#token=\S+/g) ?? [];

async function nthLink(gateway, n) {
  await vi.waitUntil(() => linksIn(gateway.banner).length >= n, PATIENT);
  return new Client(linksIn(gateway.banner)[n - 1]);
}

const dashboardPid = (home) => JSON.parse(home.read("run/dashboard/run.json")).pid;

test("the gateway's child prints its link, comes back after a crash, and ends with a killed gateway", async ({
  home,
  start,
  telegram,
}) => {
  const gateway = await start({ dashboard: { port: 0 } }, { args: ["--dashboard"] });
  const first = await nthLink(gateway, 1);
  await first.signIn();
  expect((await first.get("/api/overview")).body.verdict.state).toBe("working");

  // However stuck it is, a turn goes through.
  process.kill(dashboardPid(home), "SIGSTOP");
  await gateway.post("r");
  await telegram.messages.nth(1);
  process.kill(dashboardPid(home), "SIGKILL");
  await gateway.logged("The dashboard ended with SIGKILL");
  const second = await nthLink(gateway, 2);
  expect((await second.signIn()).status).toBe(200);

  // The child shares the gateway's output, which closes only when both have gone.
  await gateway.stop("SIGKILL");
  await expect(second.get("/api/status")).rejects.toThrow("fetch failed");
});

test("a restarted gateway has a new dashboard, and a stopped one has none", async ({ home, start }) => {
  const gateway = await start({ dashboard: { port: 0 } }, { args: ["--dashboard"] });
  await nthLink(gateway, 1);
  const before = dashboardPid(home);
  gateway.child.kill("SIGUSR1");
  expect((await (await nthLink(gateway, 2)).signIn()).status).toBe(200);
  expect(dashboardPid(home)).not.toBe(before);
  expect(await gateway.stop()).toBe(0);
  expect(existsSync(home.path("run/dashboard/run.json"))).toBe(false);
});

test("a busy port is reported with its holder, and the gateway goes on", async ({ start, telegram }) => {
  const holder = await serve(() => undefined);
  const gateway = await start({}, { args: ["--dashboard"], env: { HERMES_DASHBOARD_PORT: String(holder.port) } });
  const by = process.platform === "linux" ? `.*\\(pid ${process.pid}\\)` : "";
  await gateway.logged(new RegExp(`The dashboard cannot listen on 127.0.0.1:${holder.port}${by}`));
  await gateway.logged("the gateway goes on without it");
  await gateway.post("r");
  await telegram.messages.nth(1);
  holder.close();
});

test("--link, --status, --stop, a second start, and a browser's link that works once", async ({ home }) => {
  const opener = join(home.base, process.platform === "darwin" ? "open" : "xdg-open");
  writeFileSync(opener, `#!/bin/sh\necho "$1" > "$HOME/link" && mv "$HOME/link" "$HOME/opened"\n`);
  chmodSync(opener, 0o755);
  const dashboard = await startDashboard(home);
  const run = (...args) => home.run("dashboard", ...args);
  const [link, status, again, moved, both] = await Promise.all([
    run("--link"),
    run("--status"),
    run({ env: { DISPLAY: ":99", PATH: `${home.base}:${process.env.PATH}` } }),
    run("--port", "1", "--no-open"),
    run("--stop", "--port", "1"),
  ]);
  expect(status).toMatchObject({
    code: 0,
    stdout: `The dashboard is running (pid ${dashboard.child.pid}) at ${dashboard.url}\n`,
  });
  expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining("already running") });
  expect(moved).toMatchObject({ code: 1, stderr: expect.stringContaining("kerux dashboard --stop") });
  expect(both.code).toBe(2);
  await vi.waitUntil(() => existsSync(home.path("../opened")), PATIENT);
  const opened = home.read("../opened").trim();
  const statuses = [];
  for (const each of [link.stdout.trim(), linksIn(again.stdout)[0], opened, opened])
    statuses.push((await new Client(each).signIn()).status);
  expect(statuses).toEqual([200, 200, 200, 401]);

  // As systemd would, had it connected the output to its journal.
  const journal = join(home.base, "journal");
  writeFileSync(journal, "");
  const { dev, ino } = statSync(journal);
  const command = ["sh", "-c", `exec "$0" "$@" > "$HOME/journal"`, process.execPath, KERUX];
  await run("--no-open", { command, env: { JOURNAL_STREAM: `${dev}:${ino}` } });
  expect(home.read("../journal")).toMatch(/^(?!.*token).*kerux dashboard --link/s);

  expect((await run("--stop")).code).toBe(0);
  expect(await dashboard.exited).toBe(0);
  expect((await Promise.all([run("--status"), run("--link")])).map(({ code }) => code)).toEqual([1, 1]);
  expect(existsSync(home.path("kerux.db"))).toBe(false);
});

test("--stop leaves alone a process that only has the pid of a dashboard on another host", async ({ home }) => {
  await startDashboard(home);
  const bystander = home.spawn([], { command: ["sleep", "600"] });
  const run = JSON.parse(home.read("run/dashboard/run.json"));
  home.write("run/dashboard/run.json", { ...run, pid: bystander.pid });
  expect(await home.run("dashboard", "--stop")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("another host"),
  });
  expect(bystander.signalCode).toBe(null);
});

test("the doctor knows Kerux's dashboard, and that the desktop app cannot use it", async ({ home }) => {
  const examine = async () => (await home.json("doctor", "--only", "dashboard,desktop")).findings;
  const ids = async () => (await examine()).map(({ id }) => id).sort();
  home.write("config.yaml", { model: { provider: "echo" } });
  const dashboard = await startDashboard(home);
  expect(await ids()).toEqual([]);

  home.write("config.yaml", { dashboard: { basic_auth: { username: "op", password_hash: "plain" } } });
  home.write("../.config/Hermes/connection.json", {
    mode: "remote",
    remote: { url: dashboard.url, authMode: "oauth" },
  });
  const found = await examine();
  expect(found.map(({ id }) => id).sort()).toEqual(["dashboard.setting_refused", "desktop.unreachable"]);
  expect(JSON.stringify(found)).toContain("which is Kerux's dashboard");

  // Tests listen on loopback only, so the record stands in for a wider bind.
  home.write("run/dashboard/run.json", { ...JSON.parse(home.read("run/dashboard/run.json")), host: "0.0.0.0" });
  dashboard.child.kill("SIGSTOP");
  expect(await ids()).toEqual(expect.arrayContaining(["dashboard.frozen", "dashboard.unencrypted"]));
});
