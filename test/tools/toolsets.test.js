import fc from "fast-check";
import { expect } from "vitest";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { toolStates, toolsetNotices } from "../../src/tools/choose.ts";
import { excluding, including, TOOL_NAMES, toolsIn, toolsNamed } from "../../src/tools/lists.ts";
import { PRESETS, TOOLSETS } from "../../src/tools/toolsets.ts";
import { SECRET } from "../support/program.js";
import { call, toolsOf } from "../support/script.js";
import { test } from "../support/world.js";

const settingsOf = (home, config) => loadSettings(homeOf(home.write("config.yaml", config).dir, "default"), {});

test("list shows every tool, and each one that is not on has a reason", async ({ home }) => {
  home.write("config.yaml", {
    platform_toolsets: { cli: '["skills", "memory", "todo", "web", "no_skill_manage", "termnal"]' },
    agent: { disabled_toolsets: ["todo"] },
    memory: { memory_enabled: false, user_profile_enabled: false },
  });
  const tools = await home.json("tools", "list");
  expect(tools.map(({ name }) => name)).toEqual(TOOL_NAMES);
  expect(Object.fromEntries(tools.map(({ name, state, reason }) => [name, `${state}: ${reason}`]))).toMatchObject({
    skill_view: "on: null",
    skill_manage: "off: It is left out by no_skill_manage in platform_toolsets.cli.",
    terminal: "off: It is not in platform_toolsets.cli.",
    todo: "off: It is in agent.disabled_toolsets.",
    memory: expect.stringMatching(/^unavailable: Memory is switched off/),
    browser_click: "off: It is not in platform_toolsets.cli.",
    "spotify_*": "unavailable: Kerux does not have it yet.",
  });
  expect((await home.run("config", "check")).stdout).toContain('"termnal" is no toolset or tool');
  expect(await home.run("tools", "list", "--platform", "webhook")).toMatchObject({
    stdout: expect.stringMatching(/^terminal +terminal +off +It is not in the default for webhook\.$/m),
    stderr: expect.stringContaining('Did you mean "terminal"?'),
  });
});

test("by default a webhook only reads skills, and the API has a terminal", async ({ home }) => {
  const settings = settingsOf(home, {});
  const wanted = async (platform) =>
    (await toolStates(settings, platform)).filter(({ state }) => state === "on").map(({ name }) => name);
  expect(await wanted("webhook")).toEqual(["skills_list", "skill_view"]);
  expect(await wanted("api_server")).toContain("terminal");
  expect(await wanted("api_server")).not.toContain("clarify");
});

test("enable and disable change only their list, and keep the names that Kerux lacks", async ({ home }) => {
  const config = (...items) =>
    `# Mine\nmodel: \${MODEL}\nplatform_toolsets:\n  cli:\n${items.map((item) => `  - ${item}\n`).join("")}`;
  home.write("config.yaml", config("browser # soon", "todo", "my-plugin", "terminal"));
  await home.run("tools", "enable", "memory,skills");
  expect(await home.json("tools", "disable", "todo", "process")).toMatchObject([
    { name: "process", state: "off" },
    { name: "todo", state: "off" },
  ]);
  const edited = config("browser # soon", "my-plugin", "terminal", "memory", "skills", "no_process");
  expect(home.read("config.yaml")).toBe(edited);

  for (const [args, words] of [
    [["todo", "memroy"], 'Did you mean "memory"?'],
    [["todo", "--platform", "telgram"], 'Did you mean "telegram"?'],
  ])
    expect(await home.run("tools", "enable", ...args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(words),
    });
  expect(home.read("config.yaml")).toBe(edited);
});

test("enabling lifts agent.disabled_toolsets, and says where else that counts", async ({ home }) => {
  home.write("config.yaml", `agent:\n  disabled_toolsets: '["todo", "browser"]'\n`);
  const { stdout, stderr } = await home.run("tools", "enable", "todo");
  expect(stdout).toMatch(/^todo +todo +on$/m);
  expect(stderr).toMatch(/no longer holds back todo\. That also counts for: .*telegram/);
  expect(home.read("config.yaml")).toBe("agent:\n  disabled_toolsets: [browser]\n");
});

test("--route changes one route, in either file, and a running gateway follows", async ({ home, start, model }) => {
  home.write("webhook_subscriptions.json", { sub: { secret: "${SUB_SECRET}", prompt: "hi" } });
  home.env.SUB_SECRET = SECRET;
  const gateway = await start({ routes: { other: {} } });
  await home.run("tools", "enable", "todo", "--route", "r");
  await home.run("tools", "disable", "skills_list", "--route", "sub");
  for (const [at, route] of ["r", "sub", "other"].entries()) {
    await gateway.post(route);
    await model.requests.nth(at + 1);
  }
  expect(model.requests.items.map(toolsOf)).toEqual([
    ["skills_list", "skill_view", "todo"],
    ["skill_view"],
    ["skills_list", "skill_view"],
  ]);
  expect(JSON.parse(home.read("webhook_subscriptions.json"))).toEqual({
    sub: { secret: "${SUB_SECRET}", prompt: "hi", toolsets: ["skill_view"] },
  });
});

test("a route in a misplaced block is not replaced by its new list", async ({ home }) => {
  const config = `platforms:\n  webhook:\n    routes:\n      r: {secret: ${SECRET}}\n`;
  const { code, stderr } = await home.write("config.yaml", config).run("tools", "enable", "todo", "--route", "r");
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("set in another place") });
  expect(home.read("config.yaml")).toBe(config);
});

test("a toolset that is enabled during a conversation works on its next turn", async ({ home, model, configure }) => {
  configure({ platform_toolsets: { cli: ["todo"] } });
  model.respond = async (_, n) => {
    if (n === 1) await home.run("tools", "enable", "memory");
    return n === 2 ? call("memory", { target: "user", action: "add", content: "Likes tea." }) : "ok";
  };
  await home.run("chat", { input: "one\ntwo\n" });
  expect(model.requests.items.slice(0, 2).map(toolsOf)).toEqual([["todo"], ["memory", "todo"]]);
  expect(home.read("memories/USER.md")).toBe("Likes tea.");
});

test("switching a name changes exactly its tools, whatever the list", () => {
  const name = fc.constantFrom(...TOOLSETS.keys(), ...TOOL_NAMES, ...[...PRESETS.keys()].slice(-12));
  const property = fc.property(fc.array(fc.tuple(fc.boolean(), name)), fc.array(name), (switches, start) => {
    let list = [...start, "my-server"];
    const expected = toolsIn(list);
    for (const [on, each] of switches) {
      list = (on ? including : excluding)(list, each);
      for (const tool of toolsNamed(each)) expected[on ? "add" : "delete"](tool);
    }
    expect(toolsIn(list)).toEqual(expected);
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test("names that mean nothing are reported, and Hermes's own are not", ({ home }) => {
  const settings = settingsOf(home, {
    platform_toolsets: { cli: ["browser", "github", "no_mcp", "no_patch", "sandbox", "fiel"], telegarm: ["file"] },
    agent: { disabled_toolsets: ["shell"] },
    mcp_servers: { github: { command: "github-mcp" } },
    known_plugin_toolsets: { cli: ["sandbox"] },
  });
  expect(
    toolsetNotices(settings, [{ name: "r", toolsets: ["spotify", "skils"] }]).map(({ message }) => message),
  ).toEqual([
    'agent.disabled_toolsets: "shell" is no toolset or tool, so it has no effect.',
    expect.stringMatching(/^platform_toolsets.cli: "fiel" is no toolset/),
    'platform_toolsets: "telegarm" is no platform, so its list has no effect. Did you mean "telegram"?',
    'The toolsets of route "r": "skils" is no toolset or tool, so it has no effect. Did you mean "skills"?',
    'Route "r" runs without these toolsets, which Kerux does not have yet: spotify.',
  ]);
});
