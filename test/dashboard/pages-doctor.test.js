import { existsSync, readFileSync } from "node:fs";
import { expect, vi } from "vitest";
import { finishClosing, withDatabase } from "../../src/base/sqlite.ts";
import { startDashboard } from "../support/dashboard.js";
import { gate } from "../support/signals.js";
import { test } from "../support/world.js";

vi.setConfig({ testTimeout: 180_000 });

const stateOf = async (dashboard) => (await dashboard.get("/api/doctor")).body;

async function reportOf(dashboard) {
  await expect
    .poll(async () => (await stateOf(dashboard)).running, { timeout: 120_000, interval: 200 })
    .toBeUndefined();
  const { report, error } = await stateOf(dashboard);
  expect(error).toBeUndefined();
  return report;
}

const withId = ({ findings }, id) => findings.filter((finding) => finding.id === id);

test("a repair is shown, refused once it has changed, and applied alone with a backup", async ({
  home,
  model,
  configure,
}) => {
  const lists = (disabled) => configure({ skills: { disabled }, command_allowlist: '["ls"]' });
  lists('["a"]');
  const dashboard = await startDashboard(home);
  expect(await stateOf(dashboard)).toEqual({});
  await dashboard.post("/api/doctor/examine");
  const report = await reportOf(dashboard);
  const finding = withId(report, "config.list_as_string").find(({ subject }) => subject === "skills.disabled");
  expect(finding).toMatchObject({
    evidence: [expect.stringContaining("config.yaml")],
    repair: { files: [home.path("config.yaml")] },
  });
  expect(report.notChecked.join("\n")).toContain("--deep");
  expect(model.requests.items).toEqual([]);

  const propose = async () => (await dashboard.post("/api/doctor/proposal", { finding })).body;
  const apply = async ({ seal }) => (await dashboard.post("/api/doctor/repair", { finding, seal })).body;
  const { offer: stale } = await propose();
  expect(stale.diff).toMatch(/^-.*\["a"\]/m);
  lists('["a", "b"]');
  const before = home.read("config.yaml");
  expect(await apply(stale)).toEqual({
    undoCommand: `\`kerux doctor --undo --home ${home.dir}\``,
    fixed: false,
    note: expect.stringContaining("no longer the one that was shown"),
  });
  expect(home.read("config.yaml")).toBe(before);

  const outcome = await apply((await propose()).offer);
  expect(outcome).toMatchObject({ fixed: true, note: "Make skills.disabled a real list." });
  expect(readFileSync(`${outcome.backups}/1/config.yaml`, "utf8")).toBe(before);
  expect(withId(await reportOf(dashboard), finding.id).map(({ subject }) => subject)).toEqual(["command_allowlist"]);
  expect(await propose()).toEqual({ refusal: expect.stringContaining("no longer shows") });
  expect((await dashboard.post("/api/doctor/repair", { finding })).status).toBe(400);

  expect((await home.run("doctor", "--undo")).code).toBe(0);
  expect(home.read("config.yaml")).toBe(before);
});

test("only a deep examination calls the model, and other pages answer meanwhile", async ({
  home,
  model,
  configure,
}) => {
  configure();
  const answer = gate();
  model.respond = () => answer.opened.then(() => "ok");
  const dashboard = await startDashboard(home);
  await dashboard.post("/api/doctor/examine", { deep: true });
  await model.requests.nth(1);
  expect((await dashboard.get("/api/routes")).body.routes.total).toBe(1);
  expect((await dashboard.post("/api/doctor/examine")).body.running).toMatchObject({ deep: true });
  answer.open();
  expect((await reportOf(dashboard)).deep).toBe(true);
  expect(model.requests.items).toHaveLength(1);
  expect(existsSync(home.path("kerux.db"))).toBe(false);
});

test("a damaged ledger is repaired although the dashboard and its chat have had it open", async ({ home, start }) => {
  const gateway = await start();
  await gateway.post("r");
  await gateway.logged("Reply sent");
  await gateway.stop();
  const file = home.path("kerux.db");
  const { rootpage } = withDatabase(file, "read", (db) =>
    db.prepare("SELECT rootpage FROM sqlite_master WHERE name = 'tasks_key'").get(),
  );
  await finishClosing();
  home.write("kerux.db", readFileSync(file).fill(0xa5, (rootpage - 1) * 4096, rootpage * 4096));
  const dashboard = await startDashboard(home);
  await dashboard.post("/api/doctor/examine");
  const [finding] = withId(await reportOf(dashboard), "storage.corrupt");

  const { session } = (await dashboard.post("/api/chat", { text: "Hello" })).body;
  const events = await dashboard.events(`/api/sessions/${session}/events`);
  await events.until((all) => all.some(({ data }) => data.state?.turns.length === 0));
  events.close();
  const { offer, ...rest } = (await dashboard.post("/api/doctor/proposal", { finding })).body;
  expect(rest).toEqual({});
  await dashboard.get("/api/sessions");
  expect((await dashboard.post("/api/doctor/repair", { finding, seal: offer.seal })).body).toMatchObject({
    fixed: true,
  });
  expect((await dashboard.get("/api/sessions")).body.sessions).toHaveLength(2);
});
