import { execSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { expect } from "vitest";
import { MODEL_KEY, test } from "../support/world.js";

const env = { WEBHOOK_PORT: "0" };

test("the first start makes a private home, and the printed command shows a labelled dry run", async ({ home }) => {
  const gateway = await home.start({ env });
  expect(gateway.banner).toContain(home.path("config.yaml"));
  expect(gateway.banner).toMatch(/echo: a dry run/);
  expect(home.read("config.yaml")).toMatch(/^# /);
  expect(gateway.banner).not.toContain(/secret: "(.{43})"/.exec(home.read("config.yaml"))[1]);
  expect([".", "config.yaml", ".env", "kerux.db"].map((file) => statSync(home.path(file)).mode & 0o077)).toEqual([
    0, 0, 0, 0,
  ]);

  const [command] = /\S.*kerux webhook test hello$/m.exec(gateway.banner);
  const reply = execSync(command, { env: { PATH: process.env.PATH }, cwd: "/", encoding: "utf8", stdio: "pipe" });
  expect(reply).toMatch(/^\[dry run\]/);
  expect(reply).toContain(`hello (${home.read("skills/hello/SKILL.md").length} characters)`);
  expect(reply).toContain("Hello from kerux webhook test.");
  expect(await gateway.stop()).toBe(0);
});

test("a second start changes nothing", async ({ home }) => {
  await (await home.start({ env })).stop();
  const config = home.read("config.yaml");
  expect((await home.start()).banner).not.toContain("new home");
  expect(home.read("config.yaml")).toBe(config);
});

test("a key at hand chooses its provider, which the dry run never stands in for", async ({ home, model }) => {
  model.respond = () => ({ status: 503 });
  const gateway = await home.start({ env: { ...env, DEEPSEEK_API_KEY: MODEL_KEY, DEEPSEEK_BASE_URL: model.baseUrl } });
  expect(home.read("config.yaml")).toContain("provider: deepseek");
  expect(home.read(".env")).not.toContain(MODEL_KEY);
  const result = await home.run("webhook", "test", "hello", "--timeout", "1s");
  expect(result).toMatchObject({ code: 1, stdout: "" });
  await gateway.logged("HTTP 503");
});

test("without KERUX_HOME the home is ~/.kerux", async ({ home }) => {
  await home.start({ env: { ...env, KERUX_HOME: "" } });
  expect(existsSync(`${home.base}/.kerux/config.yaml`)).toBe(true);
});

test("setup checks the provider with a real call, and saves only what worked", async ({ home, model }) => {
  await home.start({ env });
  const before = home.read("config.yaml");
  const args = ["setup", "--provider", "custom", "--model", "test-model", "--base-url", model.baseUrl, "--key-stdin"];

  const refused = await home.run(...args, { input: "sk-wrong-key-0000\n" });
  expect(refused.code).toBe(1);
  expect(refused.stderr).toMatch(/nothing was saved.*HTTP 401/);
  expect(refused.stderr).not.toContain("sk-wrong-key-0000");
  expect(home.read("config.yaml")).toBe(before);

  expect((await home.run(...args, { input: `${MODEL_KEY}\n` })).stdout).toContain("custom/test-model answered");
  expect(home.read("config.yaml")).not.toContain(MODEL_KEY);
  expect((await home.run("webhook", "test", "hello")).stdout).toBe("ok\n");
});

test("setup without a terminal or flags says how to run it", async ({ home }) => {
  expect(await home.run("setup")).toMatchObject({ code: 1, stderr: expect.stringContaining("--provider") });
});
