import { rmSync } from "node:fs";
import { expect } from "vitest";
import { freePort } from "../support/ports.js";
import { test } from "../support/world.js";

const BADLY_INDENTED = "model:\n  default: x\nmemory: {}\n  memory_enabled: true\n";

test("a broken config refuses to start, with file, line and column", async ({ home }) => {
  home.write("config.yaml", BADLY_INDENTED);
  const { code, stderr } = await home.run("gateway", "run");
  expect(code).toBe(1);
  expect(stderr).toMatch(new RegExp(`${home.path("config.yaml")}:[34]:\\d+: invalid YAML`));
  expect(home.read("config.yaml")).toBe(BADLY_INDENTED);
});

test.for([
  ["broken", (home) => home.write("config.yaml", BADLY_INDENTED)],
  ["emptied", (home) => home.write("config.yaml", "")],
  ["deleted", (home) => rmSync(home.path("config.yaml"))],
])(
  "a config that is %s under a running gateway keeps the last good settings, and health red",
  async ([, damage], { home, start, configure, telegram }) => {
    const gateway = await start();
    damage(home);
    expect((await gateway.post("r")).status).toBe(202);
    await telegram.messages.nth(1);
    expect(await gateway.get("/health/ready")).toMatchObject({
      status: 503,
      body: { reasons: [{ id: "config.yaml_invalid" }] },
    });
    expect((await home.run("status")).code).toBe(1);
    expect(await home.json("inbox", "list")).toHaveLength(1);

    configure();
    expect((await gateway.get("/health/ready")).status).toBe(200);
  },
);

test("routes and the model change with no restart", async ({ start, configure, model }) => {
  const gateway = await start();
  configure({ routes: { added: { prompt: "new: {message}" } }, model: { default: "other-model" } });
  expect((await gateway.post("added")).status).toBe(202);
  expect(await model.requests.nth(1)).toMatchObject({ user: "new: hello", body: { model: "other-model" } });
});

test("the server moves to a new port, and stays put while that one is taken", async ({
  home,
  start,
  configure,
  telegram,
}) => {
  const gateway = await start();
  configure({ extra: { port: telegram.port } });
  await gateway.logged("already in use");
  expect((await gateway.post("r")).status).toBe(202);
  expect(await home.incidents()).toMatchObject([{ id: "webhook.not_listening" }]);

  const port = await freePort();
  configure({ extra: { port } });
  await gateway.logged(`url=http://127.0.0.1:${port}`);
  expect((await gateway.post("r", undefined, { url: `http://127.0.0.1:${port}` })).status).toBe(202);
});

test("a port that is taken at start-up is an error that names it", async ({ home, configure, telegram }) => {
  configure({ extra: { port: telegram.port } });
  expect(await home.run("gateway", "run")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`:${telegram.port}: the port is already in use`),
  });
});

test("with no host it binds to loopback, and says what to set", async ({ start }) => {
  const gateway = await start({ extra: { host: undefined } });
  expect(gateway.url).toContain("127.0.0.1");
  expect(gateway.banner).toContain("platforms.webhook.extra.host 0.0.0.0");
  expect(await gateway.get("/health")).toEqual({ status: 200, body: { status: "ok", platform: "webhook" } });
});

test("what Kerux cannot do is named, and the rest runs", async ({ start, telegram }) => {
  const gateway = await start({
    model: { provider: "openai-codex" },
    platforms: { discord: { enabled: true } },
    route: { deliver_only: true },
  });
  expect(gateway.banner).toMatch(/openai-codex needs a login/);
  expect(gateway.banner).toMatch(/does not support the platform discord/);
  expect((await gateway.post("r")).status).toBe(200);
  expect(telegram.messages.items).toHaveLength(1);
});
