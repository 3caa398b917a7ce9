import { existsSync, rmSync } from "node:fs";
import { get } from "node:http";
import { describe } from "vitest";
import { freePort } from "../support/ports.js";
import { resultsOf } from "../support/script.js";
import { addEnv, faultsOf } from "../support/telegram-world.js";
import { MODEL_KEY } from "../support/world.js";
import { alert, hurried, SPEED, test } from "./support.js";

const TOKEN = "metrics-token-0001";
const API_KEY = "api-key-0123456789abcdef";

const statusOf = (url, headers) =>
  new Promise((resolve, reject) => {
    get(url, { headers, agent: false }, (response) => resolve(response.resume().statusCode)).on("error", reject);
  });

describe.concurrent("what the gateway shows of itself", () => {
  test("status and metrics give each last success, which outlasts a restart", async ({
    home,
    start,
    telegram,
    expect,
  }) => {
    const port = await freePort();
    addEnv(home, `API_SERVER_ENABLED=true\nAPI_SERVER_KEY=${API_KEY}\nAPI_SERVER_PORT=${port}`);
    const gateway = await start({ metrics: { token: TOKEN } });
    await gateway.post("r");
    await telegram.messages.nth(1);
    await gateway.logged("Reply sent");

    const text = await (await fetch(`${gateway.url}/metrics`)).text();
    for (const line of text.trimEnd().split("\n"))
      expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+\{(\w+="[^"]*",?)+\} [\d.e+-]+)$/);
    expect(text).toContain('kerux_ready{profile="default"} 1');
    expect(text).toContain('kerux_turns{profile="default",state="queued"} 0');
    expect(text).toContain('kerux_successes_total{profile="default",kind="model",name="custom/test-model"} 1');

    const proxied = { "x-forwarded-for": "203.0.113.9" };
    const callers = [
      [200, {}],
      [401, proxied],
      [401, { host: "kerux.example" }],
      [401, { ...proxied, authorization: "Bearer wrong" }],
      [200, { ...proxied, authorization: `Bearer ${TOKEN}` }],
      [200, { ...proxied, authorization: `Bearer ${API_KEY}` }],
    ];
    for (const origin of [gateway.url, `http://127.0.0.1:${port}`]) {
      for (const [status, headers] of callers) expect(await statusOf(`${origin}/metrics`, headers)).toBe(status);
      expect(await statusOf(`${origin}/health/ready`)).toBe(200);
    }

    await gateway.stop();
    expect(existsSync(home.path("kerux.health"))).toBe(false);
    await home.start();
    const time = expect.stringMatching(/^\d{4}-/);
    const [profile] = (await home.json("status")).profiles;
    expect(profile).toMatchObject({
      ...{ ok: true, running: true, frozen: false, oldest: null, alert_targets: [] },
      providers: [{ name: "custom/test-model", role: "main", ok: true, last_success: time }],
      memory: { rss_bytes: expect.any(Number) },
    });
    expect(profile.channels).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ name: "webhook", ok: true, last_received: time }),
        expect.objectContaining({ name: "telegram", ok: true, last_sent: time }),
      ]),
    );
    const screen = await home.run("status");
    expect(screen.code).toBe(0);
    expect(screen.stdout).toMatch(/of memory\n.*no target.*channel +telegram +ok .*sent \S+ ago.*replied \S+ ago/s);
  });

  test("with no target, or a wrong one, config check says so", async ({ home, configure, expect }) => {
    configure();
    expect(await home.run("config", "check")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Alerts have nowhere to go"),
    });
    configure({ alerts: { deliver: "telegarm:1" } });
    expect((await home.run("config", "check")).stdout).toMatch(/alerts.deliver: "telegarm:1".*Did you mean "telegram"/);
  });

  test("the doctor's findings become incidents beside the gateway's own, and end", async ({
    home,
    start,
    watched,
    telegram,
    monitor,
    expect,
  }) => {
    home.write("skills/torn/SKILL.md", "---\nname: [torn\n---\n\nText.\n");
    const gateway = await start(watched({ doctor_every: "15m" }), hurried());
    expect(await alert(telegram, 1)).toMatch(/skills.invalid.*The doctor found: .*torn/s);
    const timeOf = (test) => Date.parse(home.log().find(test).time);
    const waited = timeOf(({ incident }) => incident) - timeOf(({ msg }) => msg === "Gateway started");
    expect(waited * SPEED).toBeGreaterThan(59_000);
    // The gateway's own audit of skills, which finds nothing, comes round meanwhile.
    await monitor.rounds(25);
    expect(await faultsOf(gateway)).toEqual(["skills.invalid"]);
    rmSync(home.path("skills/torn"), { recursive: true });
    expect(await alert(telegram, 2)).toMatch(/all clear.*skills.invalid/s);
    expect((await home.run("gateway", "run")).stderr).toContain("is already serving");
  });

  test("a heartbeat address that fails is an incident that keeps its path back", async ({
    start,
    watched,
    telegram,
    monitor,
    expect,
  }) => {
    monitor.status = 404;
    await start(watched(), hurried());
    const text = await alert(telegram, 1);
    expect(text).toMatch(/alerts.heartbeat_failing.*HTTP 404/s);
    expect(text).not.toContain("private-path");
    monitor.status = 200;
    expect(await alert(telegram, 2)).toContain("all clear");
  });

  test("the doctor tool answers from evidence, and only its turns are shown the skill", async ({
    home,
    start,
    model,
    telegram,
    expect,
  }) => {
    const routes = { examined: { toolsets: ["doctor", "skills"] }, broken: { skills: ["gone"] } };
    const gateway = await start({ routes });
    const calls = [
      ["doctor", {}],
      ["doctor", { view: "queue" }],
      ["doctor", { view: "log" }],
      ["doctor", { view: "explain", id: "provider.auht" }],
      ["skill_view", { name: "kerux-diagnostics" }],
      ["skills_list", {}],
    ];
    model.respond = (request) =>
      resultsOf(request).length > 0 || request.user.endsWith("hello")
        ? "done"
        : { calls: calls.map(([name, args]) => ({ name, args })) };
    await gateway.post("examined", { message: "are you all right?" });
    await telegram.messages.nth(1);
    const results = resultsOf(model.requests.items[1]);
    const [health, queue, log, explained, skill, list] = results;
    expect(health).toMatchObject({ ok: false, status: { running: true }, problems: [{ id: "webhook.skill_missing" }] });
    expect(JSON.stringify(queue.newest_first)).toContain(queue.this_turn);
    expect(log.warnings_and_errors).toContain('"gone"');
    expect(explained.error).toContain('Did you mean "provider.auth"');
    expect(skill.content).toContain("Call `doctor`");
    expect(list.skills).toMatchObject([{ name: "kerux-diagnostics" }]);
    expect(JSON.stringify(results)).not.toContain(MODEL_KEY);
    expect(model.requests.items[0].body.messages[0].content).toContain("- kerux-diagnostics: ");

    await gateway.post("r");
    expect(JSON.stringify((await model.requests.nth(3)).body)).not.toContain("kerux-diagnostics");
    expect(existsSync(home.path("skills/kerux"))).toBe(false);
  });
});
