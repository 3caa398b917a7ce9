import { symlinkSync } from "node:fs";
import { expect } from "vitest";
import { runAgent } from "../../src/agent/loop.ts";
import { MODEL_KEY, test } from "../support/world.js";

const view = (args) => ({ name: "skill_view", args });
const resultsOf = ({ body }) =>
  body.messages.filter(({ role }) => role === "tool").map(({ content }) => JSON.parse(content));

test("the skill tools answer in Hermes's shapes, and each step is journalled", async ({
  home,
  start,
  model,
  telegram,
}) => {
  const content = home.skill("ops/digest", "Body.", "name: daily\ndescription: Sum up.\ntags: [a]");
  home.write("skills/ops/digest/references/api.md", "The API.").write("skills/loose.md", "A loose note.");
  const calls = [
    { name: "skills_list" },
    view({ name: "digest" }),
    view({ name: "daily", file_path: "references/api.md" }),
    view({ name: "loose" }),
  ];
  model.respond = (_, n) => (n === 1 ? { calls } : "done");
  const gateway = await start();
  const { id } = await gateway.post("r");
  await gateway.logged("Reply sent");
  expect(resultsOf(model.requests.items[1])).toMatchObject([
    {
      success: true,
      skills: [{ name: "daily", description: "Sum up.", category: "ops" }],
      categories: ["ops"],
      count: 1,
    },
    {
      success: true,
      name: "daily",
      content,
      skill_dir: home.path("skills/ops/digest"),
      linked_files: ["references/api.md"],
      tags: ["a"],
    },
    { success: true, file: "references/api.md", content: "The API." },
    { success: true, content: "A loose note." },
  ]);
  expect(telegram.messages.items[0].text).toBe("done");
  const types = (await home.json("inbox", "show", id)).steps.map(({ type }) => type);
  expect(types).toEqual([
    "prompt",
    "model_reply",
    ...calls.map(() => "tool_start"),
    ...calls.map(() => "tool_result"),
    "model_reply",
    "event",
    "send",
  ]);
});

test("skill_view stays inside skills, and secrets are masked on the way in and out", async ({
  home,
  start,
  model,
  telegram,
}) => {
  home.skill("open", `The key is ${MODEL_KEY}.`);
  home.skill("off");
  home.skill("a/twin", "Body.", "name: one");
  home.skill("b/twin", "Body.", "name: two");
  symlinkSync(home.path("config.yaml"), home.path("skills/open/link"));
  const files = ["../../.env", home.path(".env"), "link", "absent.md"];
  const calls = [
    ...files.map((file_path) => view({ name: "open", file_path })),
    view({ name: "twin" }),
    view({}),
    view({ name: "off" }),
    view({ name: "open" }),
  ];
  model.respond = (_, n) => (n === 1 ? { calls } : `It is ${MODEL_KEY}`);
  await (await start({ skills: { disabled: ["off"] } })).post("r");
  expect((await telegram.messages.nth(1)).text).toBe("It is ********");
  const results = resultsOf(model.requests.items[1]);
  const errors = [/not inside/, /not inside/, /not inside/, /has no file/, /Several skills/, /needs the name/];
  expect(results.slice(0, -2)).toEqual(
    errors.map((error) => ({ success: false, error: expect.stringMatching(error) })),
  );
  expect(results.at(-2)).toMatchObject({ disabled: true, warning: expect.stringContaining("Do not follow it") });
  expect(results.at(-1).content).toContain("The key is ********.");
});

test("malformed tool calls are never replayed as they came", async ({ start, model, telegram }) => {
  const calls = [{ name: "", args: {} }, view("{not json"), view("[1]"), { name: "skills_list", args: "" }];
  model.respond = (_, n) => (n === 1 ? { calls } : "recovered");
  await (await start()).post("r");
  expect((await telegram.messages.nth(1)).text).toBe("recovered");
  expect(resultsOf(model.requests.items[1]).map(({ success }) => success)).toEqual([false, false, false, true]);
});

test.for([
  ["an empty reply", {}, " \n", 3, /reply was empty/],
  ["an unknown tool", {}, { calls: [{ name: "terminal" }] }, 3, /3 invalid tool calls.*no tool named terminal/],
  ["endless tool calls", { agent: { max_turns: 4 } }, { calls: [{ name: "skills_list" }] }, 4, /agent.max_turns \(4\)/],
  ["a content filter", {}, { text: "part", finish: "content_filter" }, 1, /content filter/],
])(
  "%s parks the turn, sends nothing, and a retry goes on",
  async ([, config, reply, tries, cause], { home, start, model, telegram }) => {
    model.respond = () => reply;
    const gateway = await start(config);
    const { id } = await gateway.post("r");
    expect(await gateway.logged("Turn parked")).toMatch(cause);
    expect(model.requests.items).toHaveLength(tries);
    model.respond = () => "fine";
    await home.run("inbox", "retry", id);
    expect((await telegram.messages.nth(1)).text).toBe("fine");
  },
);

test("a reply that hits the output limit is continued, and marked if it never ends", async ({
  start,
  model,
  telegram,
}) => {
  model.respond = (_, n) => (n === 2 ? "half" : { text: n === 1 ? "first " : "x", finish: "length" });
  const gateway = await start();
  await gateway.post("r");
  expect((await telegram.messages.nth(1)).text).toBe("first half");
  await gateway.post("r");
  expect((await telegram.messages.nth(2)).text).toMatch(/^xxxx\n\n\[This reply is incomplete/);
});

test("silence is a recorded outcome", async ({ home, start, model, telegram }) => {
  model.respond = () => " [SILENT]\n";
  const gateway = await start();
  await gateway.post("r");
  await gateway.logged("Turn ended in silence");
  expect(await home.json("inbox", "list")).toMatchObject([{ state: "answered", status: "silent" }]);
  expect(telegram.calls.items).toEqual([]);
});

test.for([
  [{ route: { toolsets: [] } }, 0],
  [{ route: { toolsets: ["skills"] }, platform_toolsets: { webhook: [] } }, 3],
  [{ platform_toolsets: { webhook: '["web"]' } }, 2],
  [{ agent: { disabled_toolsets: '["skills"]' } }, 0],
])("toolsets: %j offers %i tools", async ([config, count], { start, model }) => {
  await (await start(config)).post("r");
  expect((await model.requests.nth(1)).body.tools ?? []).toHaveLength(count);
});

test.for([
  [false, 0, /outcome is unknown/],
  [true, 1, /ran/],
])(
  "a call that was started before a restart: safeToRepeat %s runs it %i times",
  async ([safeToRepeat, runs, result]) => {
    let ran = 0;
    const reply = (text, toolCalls) => ({
      provider: "p",
      model: "m",
      ms: 0,
      cutShort: false,
      message: { role: "assistant", text, toolCalls },
    });
    const steps = [
      { type: "prompt", system: "s", preface: "", payload: "p", skills: [], tools: [] },
      { type: "model_reply", ...reply("", [{ id: "1", name: "act", arguments: "{}" }]) },
      { type: "tool_start", callId: "1", name: "act" },
    ];
    const answer = await runAgent({
      model: async ({ messages }) => reply(messages.at(-1).text, []),
      tools: [{ name: "act", safeToRepeat, run: () => ({ ran: ++ran }) }],
      journal: { earlier: [], steps, retriedAt: 0, append: async () => undefined },
      maxRounds: 5,
      mask: String,
      signal: new AbortController().signal,
      emit: () => undefined,
    });
    expect(answer).toMatch(result);
    expect(ran).toBe(runs);
  },
);
