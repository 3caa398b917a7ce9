import { expect } from "vitest";
import { runAgent } from "../../src/agent/loop.ts";
import { call, obey, order, resultsOf, toolsOf } from "../support/script.js";
import { gate, never } from "../support/signals.js";
import { MODEL_KEY, test, texts } from "../support/world.js";

const resultsIn = (stdout) => Array.from(stdout.matchAll(/^result: (.*)$/gm), ([, json]) => JSON.parse(json));

test("the to-do list lasts for its session", async ({ home, configure, model }) => {
  configure();
  model.respond = obey;
  const typed = [
    order("todo", { todos: [1, 2].map((id) => ({ id, content: `Step ${id}`, status: "pending" })) }),
    order("todo", { todos: '[{"id": "1", "status": "completed"}]', merge: "true" }),
    order("todo", { todos: [{ id: "3" }], merge: true }),
    order("todo", { todos: [{ id: "1", content: "x", status: "done" }] }),
    order("todo", { todos: ["a", "b"].map((content) => ({ id: null, content })) }),
    order("todo", { todos: null }),
    "/new",
    order("todo"),
  ];
  const results = resultsIn((await home.run("chat", { input: typed.join("\n") })).stdout);
  const merged = [
    { id: "1", content: "Step 1", status: "completed" },
    { id: "2", content: "Step 2", status: "pending" },
  ];
  expect(results).toMatchObject([
    { summary: { total: 2, pending: 2 } },
    { todos: merged },
    { error: expect.stringContaining("needs content") },
    { error: expect.stringMatching(/todos.0.status.*completed/) },
    { error: expect.stringContaining("todos.0.id") },
    { todos: merged },
    { todos: [] },
  ]);
});

test("clarify takes a number, free text, or no answer at all", async ({ home, configure, model }) => {
  configure();
  model.respond = obey;
  const ask = order("clarify", { question: "Which?", choices: ["tea", "coffee"] });
  const { stdout, stderr } = await home.run("chat", { input: [ask, "2", ask, "water, please", ask].join("\n") });
  expect(stderr).toContain("Which?\n  1. tea\n  2. coffee");
  expect(resultsIn(stdout)).toMatchObject([
    { user_response: "coffee" },
    { user_response: "water, please" },
    { error: expect.stringContaining("no answer") },
  ]);
});

test("send_message goes through the outbox once, also with no gateway, and says what became of it", async ({
  home,
  configure,
  model,
  telegram,
}) => {
  configure({ platforms: { telegram: { home_channel: { chat_id: "7" } } } });
  model.respond = obey;
  telegram.intercept = ({ chat_id }) =>
    ({ 403: { status: 403, description: "bot was blocked" }, 502: { status: 502, html: "down" } })[chat_id];
  const send = (target) => order("send_message", { target, message: `Hello ${MODEL_KEY}` });
  const typed = [
    order("send_message", { action: "list" }),
    ...["telegram", "telegram:403", "telegram:502", "pigeon"].map(send),
  ];
  expect(resultsIn((await home.run("chat", { input: typed.join("\n") })).stdout)).toMatchObject([
    { targets: ["telegram:7"] },
    { success: true, delivered: true, target: "telegram:7" },
    { success: false, error: expect.stringContaining("bot was blocked") },
    { success: true, delivered: false, note: expect.stringContaining("HTTP 502") },
    { success: false, error: expect.stringContaining('cannot send to "pigeon"') },
  ]);

  telegram.intercept = () => undefined;
  await home.start();
  expect((await telegram.messages.nth(2)).chat_id).toBe(502);
  expect(texts(telegram)).toEqual(["Hello ********", "Hello ********"]);
});

const DELEGATING = { route: { toolsets: ["delegation", "todo", "clarify"] } };
const goals = (...names) => call("delegate_task", { tasks: names.map((goal) => ({ goal })) });

test("children are turns of the ledger: limited, blind to each other, and none runs twice across a crash", async ({
  home,
  start,
  model,
  telegram,
}) => {
  const respond = (slow) => (request) => {
    if (request.user === "hello")
      return resultsOf(request).length > 0 ? "all done" : goals("quick", "bad", "slow", "last");
    if (request.user === "bad") return { status: 400, message: "content policy" };
    return request.user === "slow" ? slow : `did ${request.user}`;
  };
  model.respond = respond(never);
  // With one slot, a parent that kept its own would never see a child run.
  const first = await start({
    ...DELEGATING,
    delegation: { max_concurrent_children: 1 },
    gateway: { max_concurrent_turns: 1 },
  });
  await first.post("r");
  const child = await model.requests.until((all) => all.find(({ user }) => user === "slow"));
  expect([toolsOf(child), child.body.messages.length]).toEqual([["todo"], 2]);
  await first.stop("SIGKILL");

  model.respond = respond("did slow");
  await home.start();
  expect((await telegram.messages.nth(1)).text).toBe("all done");
  expect(model.requests.items.map(({ user }) => user)).toEqual([
    "hello",
    "quick",
    "bad",
    "slow",
    "slow",
    "last",
    "hello",
  ]);
  expect(resultsOf(model.requests.items.at(-1))[0].results).toMatchObject([
    { status: "completed", summary: "did quick" },
    { status: "failed", error: expect.stringContaining("content policy") },
    { status: "completed", summary: "did slow" },
    { status: "completed", summary: "did last" },
  ]);
  const turns = await home.json("inbox", "list");
  expect(turns.filter(({ parent_id }) => parent_id === turns.at(-1).id)).toHaveLength(4);
  expect(turns.at(-1).attempts).toBe(1);
  expect(await home.incidents()).toEqual([]);
});

test("children run side by side, and cancelling the parent stops them", async ({ home, start, model }) => {
  model.respond = ({ user }) => (user === "hello" ? goals("a", "b") : never);
  const { id } = await (await start(DELEGATING)).post("r");
  await model.requests.nth(3);
  await home.run("inbox", "cancel", id);
  await Promise.all(model.requests.items.map(({ closed }) => closed));
  expect((await home.json("inbox", "list")).map(({ status }) => status)).toEqual(Array(3).fill("cancelled"));
});

test("safe calls run side by side, and others one after another", async () => {
  const events = [];
  const bothBegun = gate();
  const tool = (name, safeToRepeat) => ({
    ...{ name, safeToRepeat },
    async run({ n }) {
      events.push(`begin ${n}`);
      if (n === 1) await bothBegun.opened;
      if (n === 2) setImmediate(bothBegun.open);
      events.push(`end ${n}`);
      return { n };
    },
  });
  const toolCalls = ["read", "read", "write", "write"].map((name, at) => ({
    id: `c${at}`,
    name,
    arguments: `{"n":${at + 1}}`,
  }));
  const steps = [
    { type: "prompt", system: "", preface: "", payload: "p", skills: [], tools: [] },
    { type: "model_reply", message: { role: "assistant", text: "", toolCalls } },
  ];
  const answer = await runAgent({
    model: async ({ messages }) => ({
      message: {
        role: "assistant",
        text: messages
          .slice(2)
          .map(({ text }) => text)
          .join(""),
        toolCalls: [],
      },
    }),
    tools: [tool("read", true), tool("write", false)],
    journal: { earlier: [], steps, retriedAt: 0, append: async () => undefined },
    ...{ maxRounds: 5, mask: String, signal: new AbortController().signal, emit: () => undefined },
  });
  expect(events).toEqual(["begin 1", "begin 2", "end 2", "end 1", "begin 3", "end 3", "begin 4", "end 4"]);
  expect(answer).toBe('{"n":1}{"n":2}{"n":3}{"n":4}');
});
