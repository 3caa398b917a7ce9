import { chmodSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { KERUX } from "../support/program.js";
import { hasShared, range, SHARED, test } from "../support/world.js";

const get = async (home, key, options = {}) => (await home.run("config", "get", key, options)).stdout.trimEnd();

test("get prints the effective value", async ({ home }) => {
  home.write(
    "config.yaml",
    `model: a/b\nmax_turns: "7"\nskills:\n  disabled: '["x", "y"]'\nother: {path: "\${DIR}/x", gone: "\${GONE}"}\nCHAT: 12\n`,
  );
  home.write(".env", "DIR=/from-file\nEMPTY=\n");
  const env = { DIR: "/from-process", EMPTY: "from-process" };
  const expected = {
    "model.default": "a/b",
    "agent.max_turns": "7",
    "gateway.max_age": "24h",
    "skills.disabled": '["x","y"]',
    "other.path": "/from-file/x",
    "other.gone": "${GONE}",
    CHAT: "12",
    EMPTY: "",
  };
  for (const [key, value] of Object.entries(expected))
    expect([key, await get(home, key, { env })]).toEqual([key, value]);
  expect(await home.run("config", "get", "model.defalt")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Did you mean "default"?'),
  });
});

test("layers: gateway.json, gateway.platforms, platforms, the environment, the administrator", async ({ home }) => {
  const webhook = (extra) => ({ webhook: { extra } });
  home.write("gateway.json", { platforms: webhook({ host: "legacy", port: 1, rate_limit: 1 }) });
  home.write("config.yaml", {
    gateway: { platforms: webhook({ port: 2, rate_limit: 2 }) },
    platforms: webhook({ rate_limit: 3 }),
    logging: { level: "DEBUG" },
  });
  mkdirSync(join(home.base, "managed"));
  writeFileSync(join(home.base, "managed/config.yaml"), "logging: {level: WARNING}");
  expect(await home.json("config", "get", "platforms.webhook.extra")).toMatchObject({
    host: "legacy",
    port: 2,
    rate_limit: 3,
  });
  expect(await get(home, "logging.level")).toBe("WARNING");

  home.write(".env", "WEBHOOK_PORT=4\n");
  expect(await get(home, "platforms.webhook.extra.port")).toBe("2");
  expect((await home.run("config", "check")).stdout).toContain(
    "WEBHOOK_PORT counts only together with WEBHOOK_ENABLED",
  );
  home.write(".env", "WEBHOOK_PORT=4\nWEBHOOK_ENABLED=yes\n");
  expect(await home.json("config", "get", "platforms.webhook")).toMatchObject({ enabled: true, extra: { port: 4 } });
});

test("set changes only that key, parses lists and maps, and expands nothing", async ({ home }) => {
  const before =
    "\uFEFF# mine\r\nmodel:   old-id  # the model\r\nunknown: ${SOME_KEY}\r\nskills:\r\n  disabled: []\r\n";
  home.write("real.yaml", before).write(".env", "SOME_KEY=value-of-the-key");
  chmodSync(home.path("real.yaml"), 0o640);
  symlinkSync("real.yaml", home.path("config.yaml"));
  await home.run("config", "set", "skills.disabled", '["a", "b"]');
  await home.run("config", "set", "model.default", "new-id");
  expect(home.read("config.yaml")).toBe(before.replace("[]", "[a, b]").replace("old-id", "new-id"));
  expect([lstatSync(home.path("config.yaml")).isSymbolicLink(), statSync(home.path("real.yaml")).mode & 0o777]).toEqual(
    [true, 0o640],
  );

  const route = "platforms.webhook.extra.routes.r";
  const typed = {
    "model.provider": "zai",
    [`${route}.prompt`]: "{message}",
    [`${route}.secret`]: "0755",
    [`${route}.deliver_extra`]: "{thread_id: 5}",
    [`${route}.deliver_extra.chat_id`]: "-100123",
    [`${route}.deliver_only`]: "no",
  };
  for (const [key, value] of Object.entries(typed)) expect((await home.run("config", "set", key, value)).code).toBe(0);
  expect(await home.json("config", "get", "model")).toEqual({ default: "new-id", provider: "zai" });
  expect(await home.json("config", "get", route, "--reveal")).toEqual({
    prompt: "{message}",
    secret: "0755",
    deliver_extra: { thread_id: 5, chat_id: -100123 },
    deliver_only: false,
  });
});

test("set refuses a broken file, a bad value and a bad list, and leaves the file alone", async ({ home }) => {
  for (const [text, args, message] of [
    ["a: [\n", ["model.default", "x"], /config.yaml:\d+:\d+/],
    ["a: 1\n", ["platforms.webhook.extra.port", "eighty"], /whole number from 0 to 65535/],
    ["a: 1\n", ["skills.disabled", "[a, b"], /no valid list/],
    ["a: 1\n", ["a.b", "1"], /cannot hold keys/],
    ["a: [1]\n", ["a.5", "1"], /is a list/],
  ]) {
    home.write("config.yaml", text);
    expect(await home.run("config", "set", ...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect(home.read("config.yaml")).toBe(text);
  }
});

test("a wrong value has its place, and set can mend it", async ({ home }) => {
  home.write("config.yaml", "logging:\n  level: LOUD\nplatforms:\n  webhook:\n    port: ${PORT}\n");
  expect(await home.run("config", "check")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("config.yaml:2:3: logging.level: expected DEBUG"),
  });
  expect((await home.run("config", "set", "logging.level", "INFO")).code).toBe(0);
  expect((await home.run("config", "check")).stdout).toContain(
    "config.yaml:5:5: platforms.webhook.port: ${PORT} is not set",
  );
});

test("names in capitals go to a private .env, and unset removes from either file", async ({ home }) => {
  home.write("config.yaml", "a:\n  b: 1\n  c: 2\n");
  await home.run("config", "set", "X_API_KEY", "sk-0000-secret");
  expect([home.read(".env"), statSync(home.path(".env")).mode & 0o077]).toEqual(["X_API_KEY=sk-0000-secret\n", 0]);
  await home.run("config", "unset", "X_API_KEY");
  await home.run("config", "unset", "a.b");
  expect([home.read(".env"), home.read("config.yaml")]).toEqual(["", "a:\n  c: 2\n"]);
});

test("edits made at the same moment all land", async ({ home }) => {
  home.write("config.yaml", "a: {}\n");
  await Promise.all(range(6).map((n) => home.run("config", "set", `a.k${n}`, "1")));
  expect(Object.keys(await home.json("config", "get", "a"))).toHaveLength(6);
});

test("show gives each value's source, and no secret", async ({ home }) => {
  home.write(".env", "ODD_NAME=hunter2-odd\nTELEGRAM_BOT_TOKEN=1:hunter2-token\nM=glm-5\n");
  home.write(
    "config.yaml",
    "model:\n  default: ${M}\n  api_key: hunter2\n  base_url: http://u:hunter2-url@127.0.0.1/v1?key=hunter2\nmcp_servers:\n  a:\n    headers: {X-Auth: hunter2}\n    args: [--token, hunter2]\n    env: {GH_PAT: hunter2}\n",
  );
  const rows = Object.fromEntries((await home.json("config", "show")).map(({ key, ...row }) => [key, row]));
  expect(rows).toMatchObject({
    "model.default": { value: "glm-5", source: `${home.path("config.yaml")}:2 (\${M})` },
    "platforms.telegram.token": { value: "********", source: `${home.path(".env")}:2 (TELEGRAM_BOT_TOKEN)` },
    "agent.max_turns": { value: 90, source: "default" },
  });
  expect(JSON.stringify(rows) + (await home.run("config", "show")).stdout + (await get(home, "model"))).not.toContain(
    "hunter2",
  );
});

test("check names every key that has no effect, or not the one meant", async ({ home }) => {
  const text =
    "modle: x\nmcp_servers: {a: 1}\nmcp_servers: {b: {command: b}}\nagent: {max_turn: 1, verbose: true}\nskills: {disabled: '[a]', hub: true}\nplatforms: {webhook: {port: 9, extra: {secret: 0755}}}\n";
  const { code, stdout } = await home.write("config.yaml", text).run("config", "check");
  expect(code).toBe(0);
  for (const expected of [
    'modle is not a setting. Did you mean "model"?',
    'agent.max_turn is not a setting. Did you mean "max_turns"?',
    'config.yaml:3: "mcp_servers" appears twice',
    "skills.disabled is a list stored as a string",
    "platforms.webhook.port belongs at platforms.webhook.extra.port",
    "base 8",
    "without effect: agent.verbose, skills.hub",
  ]) {
    expect(stdout).toContain(expected);
  }
  expect(await get(home, "platforms.webhook.extra.port")).toBe("9");
  expect((await home.run("config", "check", "--strict")).code).toBe(1);
});

test("a file that is not UTF-8 says so, and a Latin-1 comment in .env costs nothing", async ({ home }) => {
  home.write(".env", Buffer.from("# café\nA=1\n", "latin1"));
  expect(await get(home, "A")).toBe("1");
  home.write("config.yaml", Buffer.from("\uFEFFmodel: x\n", "utf16le"));
  expect(await home.run("config", "check")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("config.yaml is not UTF-8"),
  });
});

test.for([
  ["# note\rmodel: x\r", 1, "CR alone"],
  ["model: {provider: ollama, default: x}", 1, "has no address"],
  ["gateway:\n  platforms: {webhook: {extra: {port: x}}}", 1, "config.yaml:2:33"],
  ["webhook: {enabled: true, port: 9, secret: 1234.50}", 0, "webhook.port belongs at platforms.webhook.extra.port"],
  ["platforms: {webhook: {extra: {secret: 1234.50}}}", 0, "changes its spelling"],
])("check on %j", async ([text, code, message], { home }) => {
  expect(await home.write("config.yaml", text).run("config", "check")).toMatchObject({
    code,
    stdout: expect.stringContaining(message),
  });
});

test("every published config loads, with the model that PyYAML finds", async ({ home, skip }) => {
  skip(!hasShared, "../shared/field-files is not there");
  const expected = JSON.parse(readFileSync(join(SHARED, "field-files/expected.json"), "utf8")).config;
  for (const [file, { model, model_under_key_model, provider }] of Object.entries(expected)) {
    home.write("config.yaml", readFileSync(join(SHARED, "field-files/config", file)));
    const [section, check] = await Promise.all([home.json("config", "get", "model"), home.json("config", "check")]);
    expect([file, section]).toMatchObject([
      file,
      { default: model ?? model_under_key_model, provider: provider ?? "auto" },
    ]);
    expect([
      file,
      check.notices.filter(({ level, message }) => level === "error" || message.includes("Did you mean")),
    ]).toEqual([file, []]);
  }
});

test("a write that the disk cuts short leaves the file as it was", async ({ home }) => {
  const original = `# ${"x".repeat(5000)}\nmodel: a\n`;
  home.write("config.yaml", original);
  const command = ["sh", "-c", `trap '' XFSZ; ulimit -f 2; exec "$@"`, "sh", process.execPath, KERUX];
  const { code, stderr } = await home.run("config", "set", "agent.max_turns", "5", { command });
  expect([code, stderr]).toEqual([1, expect.stringContaining("which is unchanged")]);
  expect(home.read("config.yaml")).toBe(original);
});
