import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { LLMock } from "@copilotkit/aimock";
import { describe, expect } from "vitest";
import { sendJson } from "../support/http.js";
import { chunk, sendEvents } from "../support/model.js";
import { MODEL_KEY, test } from "../support/world.js";

const MODES = ["chat_completions", "anthropic_messages", "codex_responses"];

describe.each(MODES)("%s", (api_mode) => {
  test("works against aimock, through reasoning and a tool call", async ({ home, start, telegram, onTestFinished }) => {
    const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 5 });
    const toolResult = (request) => request.messages.find(({ role }) => role === "tool")?.content;
    mock.on(
      { predicate: (request) => toolResult(request)?.includes("The skill's text.") },
      { content: "The answer, 完成 🙂", reasoning: "Hidden thoughts." },
    );
    mock.on({ userMessage: "hello" }, { toolCalls: [{ name: "skill_view", arguments: '{"name":"notes"}' }] });
    await mock.start();
    onTestFinished(() => mock.stop());
    home.skill("notes", "The skill's text.");
    await (await start({ model: { base_url: `${mock.url}/v1`, api_mode } })).post("r");
    expect((await telegram.messages.nth(1)).text).toBe("The answer, 完成 🙂");
    const path = {
      chat_completions: "/v1/chat/completions",
      anthropic_messages: "/v1/messages",
      codex_responses: "/v1/responses",
    }[api_mode];
    expect(mock.getRequests().map((request) => request.path)).toEqual([path, path]);
  });

  test("replays a round of calls in a form that a strict server takes", async ({ home, start, model }) => {
    const round = {
      text: " \n",
      reasoning: "Hm.",
      calls: [{ name: "skills_list" }, { name: "skill_view", args: "{broken" }],
    };
    model.respond = (_, n) => [round, { text: "fir", finish: "length" }, "st"][n - 1];
    const gateway = await start({ model: { api_mode } });
    const { id } = await gateway.post("r");
    await gateway.logged("Reply sent");
    const turn = await home.json("inbox", "show", id);
    expect(turn.reply).toBe("first");
    expect(turn.steps[1]).toMatchObject({
      status: 200,
      usage: { input: 11, output: 7 },
      message: { reasoning: "Hm." },
    });
    const replayed = JSON.stringify(model.requests.items[1].body);
    const sealed = { anthropic_messages: '"signature":"signed"', codex_responses: '"encrypted_content":"sealed"' }[
      api_mode
    ];
    if (sealed) expect(replayed).toContain(sealed);
    else expect(replayed).not.toContain("reasoning_content");
  });

  test("a stream that is cut, stalls or reports an error is retried, and never passes for an answer", async ({
    home,
    start,
    model,
    telegram,
  }) => {
    const partial = {
      ...chunk({ content: "half an ans" }),
      type: "content_block_start",
      index: 0,
      content_block: { type: "text", text: "half an ans" },
    };
    const faults = {
      ended: (response) => [sendEvents(response, [partial]), response.end()],
      reset: (response) => [sendEvents(response, [partial]), response.socket.end()],
      stalled: (response) => sendEvents(response, [partial]),
      mute: () => undefined,
      errored: (response) => [
        sendEvents(response, [partial, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }]),
        response.end(),
      ],
    };
    const failed = new Set();
    model.respond = ({ user }) => (failed.has(user) ? "whole" : failed.add(user) && faults[user]);
    const gateway = await start({ model: { api_mode }, providers: { custom: { stale_timeout_seconds: 2 } } });
    for (const message of Object.keys(faults)) await gateway.post("r", { message }, { id: message });
    await telegram.messages.nth(5);
    expect(telegram.messages.items.map(({ text }) => text)).toEqual(Array(5).fill("whole"));
    const causes = {
      ended: /ended before/,
      reset: /connection to .* failed/,
      stalled: /stalled for 2s/,
      mute: /stalled for 2s/,
      errored: /Overloaded/,
    };
    for (const [id, cause] of Object.entries(causes))
      expect((await home.json("inbox", "show", id)).steps[1].error).toMatch(cause);
  });
});

test("[DONE] alone shows that a reply is whole", async ({ start, model, telegram }) => {
  model.respond = () => (response) => [
    sendEvents(response, [chunk({ content: "whole" })]),
    response.end("data: [DONE]\n\n"),
  ];
  await (await start()).post("r");
  expect((await telegram.messages.nth(1)).text).toBe("whole");
});

test("a stream that never ends meets the request's time limit", async ({ start, model }) => {
  model.respond = () => (response) => sendEvents(response, [chunk({ content: "x" })]);
  const gateway = await start({ providers: { custom: { request_timeout_seconds: 0.3 } } });
  await gateway.post("r");
  expect(await gateway.logged("Model call failed")).toContain("request_timeout_seconds");
});

test("a server that ignores stream is understood, and a web page is not taken for an answer", async ({
  home,
  start,
  model,
  telegram,
}) => {
  model.respond =
    ({ user }) =>
    (response) =>
      user === "page"
        ? response.writeHead(200, { "content-type": "text/html" }).end("<html>Welcome</html>")
        : sendJson(response, 200, { choices: [{ message: { content: "in one piece" }, finish_reason: "stop" }] });
  const gateway = await start();
  await gateway.post("r");
  expect((await telegram.messages.nth(1)).text).toBe("in one piece");
  await gateway.post("r", { message: "page" });
  await gateway.logged("Turn waits");
  expect(await home.incidents()).toMatchObject([
    { id: "provider.not_found", evidence: expect.stringContaining("check base_url") },
  ]);
});

test("nothing of the process's OPENAI_ variables reaches another provider", async ({ start, model }) => {
  const env = {
    OPENAI_API_KEY: "sk-outer-0000",
    OPENAI_ORG_ID: "org-outer",
    OPENAI_CUSTOM_HEADERS: "x-secret: outer",
    OPENAI_BASE_URL: "http://127.0.0.1:1",
  };
  await (await start({}, { env })).post("r");
  const { headers } = await model.requests.nth(1);
  expect(headers.authorization).toBe(`Bearer ${MODEL_KEY}`);
  expect(JSON.stringify(headers)).not.toContain("outer");
});

test("HTTP_PROXY is honoured, except for loopback", async ({ start, model, telegram, onTestFinished }) => {
  const asked = [];
  const proxy = createServer().on("connect", (request, socket) => {
    asked.push(request.url);
    const upstream = connect(model.port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket
      .on("error", () => upstream.destroy())
      .pipe(upstream.on("error", () => socket.destroy()))
      .pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const env = { HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}` };
  await (await start({ model: { base_url: "http://model.invalid/v1" } }, { env })).post("r");
  expect((await telegram.messages.nth(1)).text).toBe("ok");
  expect(asked).toEqual(["model.invalid:80"]);
});
