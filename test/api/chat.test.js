import { APIError } from "openai";
import { expect } from "vitest";
import { withDatabase } from "../../src/base/sqlite.ts";
import { KERUX } from "../support/program.js";
import { gate } from "../support/signals.js";
import { MODEL_KEY, onPostgres } from "../support/world.js";
import { halfReply, lastSent, lastSystem, latest, TODO, test } from "./support.js";

const ask = (content, more) => ({ model: "any", messages: [{ role: "user", content }], ...more });
const PNG = "data:image/png;base64,iVBORw0KGgo=";

/** Reads as OpenAI's own example does, and calls `onText` with all the text so far. */
async function readStream(client, content, onText) {
  const read = { text: "", chunks: [] };
  try {
    for await (const chunk of await client.chat.completions.create(ask(content, { stream: true }))) {
      read.chunks.push(chunk);
      read.text += chunk.choices[0].delta.content ?? "";
      if (chunk.choices[0].delta.content) await onText?.(read.text);
    }
  } catch (error) {
    if (!(error instanceof APIError)) throw error;
    read.error = error;
  }
  return read;
}

test("the official client lists models and chats, and each conversation has its own session", async ({
  serve,
  model,
  home,
}) => {
  const api = await serve();
  const { client } = api;
  model.respond = (_, n) => `answer ${n}`;
  expect((await client.models.list()).data).toMatchObject([{ id: "hermes-agent", owned_by: "hermes", parent: null }]);
  expect((await client.models.retrieve("hermes-agent")).root).toBe("hermes-agent");

  const messages = [
    { role: "system", content: "Be brief." },
    { role: "developer", content: [{ type: "text", text: "Be kind." }] },
    { role: "user", content: "one" },
    { role: "assistant", content: null, tool_calls: [{ id: "c", type: "function", function: { name: "theirs" } }] },
    { role: "tool", tool_call_id: "c", content: "dropped" },
    { role: "assistant", content: "two" },
    { role: "user", content: "/new 三" },
  ];
  const tools = [{ type: "function", function: { name: "theirs" } }];
  const { data, response } = await client.chat.completions.create({ model: "gpt-x", messages, tools }).withResponse();
  expect(data).toMatchObject({
    ...{ object: "chat.completion", model: "gpt-x" },
    choices: [{ message: { role: "assistant", content: "answer 1" }, finish_reason: "stop" }],
    usage: { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 },
  });
  expect(lastSent(model)).toEqual(["user: one", "assistant: two", "user: /new 三"]);
  expect(lastSystem(model)).toMatch(/.\n\nBe brief\.\nBe kind\.$/);
  expect(JSON.stringify(model.requests.items[0].body.tools)).not.toContain("theirs");
  expect((await home.run("inbox", "show", data.id)).stdout).toContain("answer 1");

  const session = response.headers.get("x-hermes-session-id");
  const twin = await api.post("/v1/chat/completions", { messages });
  expect(twin.headers.get("x-hermes-session-id")).not.toBe(session);

  const headers = { "x-hermes-session-id": session, "x-hermes-session-key": "scope" };
  const next = await api.post("/v1/chat/completions", { messages: ["ignored", "four"] }, headers);
  expect(Object.fromEntries(next.headers)).toMatchObject(headers);
  expect(lastSent(model).slice(2)).toEqual(["user: /new 三", "assistant: answer 1", "user: four"]);
  expect(lastSystem(model)).not.toContain("Be brief.");

  await api.post("/v1/chat/completions", { messages: ["kept", "five"] }, { "x-hermes-session-id": "mine" });
  await api.chat("six", { "x-hermes-session-id": "mine" });
  expect(lastSent(model)).toEqual(["user: kept", "user: five", "assistant: answer 4", "user: six"]);

  const pictures = [PNG, "https://example.invalid/a.png"].map((url) => ({ type: "image_url", image_url: { url } }));
  expect((await api.chat(pictures)).status).toBe(200);
  expect(JSON.stringify(latest(model.requests.items.at(-1)))).toMatch(/example\.invalid\/a\.png.*iVBORw0KGgo=/);
});

test("a stream is live, is completed from the stored answer, and outlives its reader", async ({ serve, model }) => {
  const api = await serve();
  const { client } = api;

  const slow = halfReply("Hello, ");
  model.respond = () => slow;
  const live = await readStream(client, "hi", (text) => text === "Hello," && slow.finish(`world ${MODEL_KEY}`));
  expect(live.text).toBe("Hello, world ********");
  expect(live.chunks[0].choices[0].delta.role).toBe("assistant");
  expect(live.chunks.at(-1).choices[0].finish_reason).toBe("stop");

  model.respond = (request) => (latest(request).role === "tool" ? "Done." : { text: "Let me see.", calls: [TODO] });
  const worked = await readStream(client, "plan");
  expect(worked.text).toBe("Let me see.\n\nDone.");
  expect(worked.chunks.filter(({ tool }) => tool)).toMatchObject([
    { tool: "todo", status: "running", toolCallId: "call_2_0" },
    { tool: "todo", status: "completed", toolCallId: "call_2_0" },
  ]);
  expect(worked.chunks.at(-1).usage.total_tokens).toBe(36);
  expect(await client.chat.completions.stream(ask("plan")).finalContent()).toBe("Let me see.\n\nDone.");
  expect((await api.chat("plan")).body.choices[0].message.content).toBe("Done.");
  const raw = await api.listen("/v1/chat/completions", ask("plan", { stream: "true" }));
  expect((await raw.ended).filter(({ sse }) => sse === "hermes.tool.progress")).toHaveLength(2);
  expect(raw.events.items.at(-1).raw).toBe("data: [DONE]");

  model.respond = () => ({ text: "on ", finish: "length" });
  const cut = await api.chat("long");
  expect(cut.body).toMatchObject({ choices: [{ finish_reason: "length" }], hermes: { partial: true } });
  expect(Object.fromEntries(cut.headers)).toMatchObject({ "x-hermes-completed": "false", "x-hermes-partial": "true" });
  const cutStream = await readStream(client, "long");
  expect(cutStream.text).toBe(cut.body.choices[0].message.content);
  expect(cutStream.chunks.at(-1).choices[0].finish_reason).toBe("length");

  const left = halfReply("Nobody ");
  model.respond = () => left;
  const headers = { "idempotency-key": "left" };
  (await api.listen("/v1/chat/completions", ask("go", { stream: true }), headers)).leave();
  await api.get("/health");
  const asked = model.requests.items.length;
  await left.finish("listens.");
  const collected = await api.post("/v1/chat/completions", ask("go"), headers);
  expect(collected.body.choices[0].message.content).toBe("Nobody listens.");
  expect(model.requests.items).toHaveLength(asked);

  // Last, because the gateway then holds this model's text back until its thought ends.
  const thinking = halfReply("Hmm, so");
  model.respond = () => thinking;
  const aloud = await readStream(client, "hi", (text) => text === "Hmm, so" && thinking.finish("</think>Four."));
  expect([aloud.text, aloud.error]).toEqual(["Hmm, so\n\nFour.", undefined]);
});

test("a failure is a 502 or a raised error, never an answer, and the client does not repeat it", async ({
  serve,
  model,
}) => {
  const api = await serve({}, { clock: { speed: 4 } });
  const { client } = api;

  for (const status of [400, 401, 404, 429]) {
    model.respond = () => ({ status, message: `No ${MODEL_KEY}`, headers: { "retry-after": "600" } });
    for (const stream of [false, true]) {
      const error = await client.chat.completions.create(ask("hi", { stream })).catch((thrown) => thrown);
      expect(error).toMatchObject({ status: 502, type: "server_error", code: "agent_incomplete" });
      expect(error.message).toContain(String(status));
      expect(error.message).not.toContain(MODEL_KEY);
    }
  }
  expect((await api.get("/api/sessions")).body.data).toHaveLength(8);

  model.respond = (request) => (latest(request).role === "tool" ? { status: 400 } : { text: "Look.", calls: [TODO] });
  const late = await readStream(client, "plan");
  expect(late).toMatchObject({ text: "Look.", error: { code: "agent_incomplete" } });

  const retryWith = async (again) => {
    const broken = halfReply("The answer:");
    model.respond = () => broken;
    return readStream(client, "hi", () => {
      model.respond = () => again;
      return broken.breakOff();
    });
  };
  const same = await retryWith("The answer: 4.");
  expect([same.text, same.error]).toEqual(["The answer: 4.", undefined]);
  expect(await retryWith("It is 4.")).toMatchObject({ text: "The answer:", error: { code: "stream_interrupted" } });
});

test("an Idempotency-Key stands for one request, across a crash, and a failure goes on where it ended", async ({
  serve,
  model,
}) => {
  let api = await serve();
  const key = (name) => ({ "idempotency-key": name });
  const held = gate();
  model.respond = (_, n) => held.opened.then(() => `answer ${n}`);
  const twins = [api.chat("hi", key("a")), api.chat("hi", key("a"))];
  await api.gateway.logged("API request repeated");
  held.open();
  const [first, second] = await Promise.all(twins);
  expect(second.body).toEqual(first.body);

  for (const other of [api.chat("ho", key("a")), api.chat("hi", { ...key("a"), "x-hermes-session-id": "s" })])
    expect(await other).toMatchObject({ status: 422, body: { error: { code: "idempotency_key_reused" } } });

  model.respond = (request) => (latest(request).role === "tool" ? { status: 400 } : { calls: [TODO] });
  expect((await api.chat("plan", key("b"))).status).toBe(502);

  const unfinished = halfReply("Never");
  model.respond = () => unfinished;
  const lost = api.chat("slow", key("c")).catch((error) => error);
  await unfinished.opened;
  await api.gateway.stop("SIGKILL");
  expect(await lost).toBeInstanceOf(Error);

  model.respond = (request) => `after the ${latest(request).role}`;
  const asked = model.requests.items.length;
  api = await serve();
  expect((await api.chat("hi", key("a"))).body).toEqual(first.body);
  expect((await api.chat("slow", key("c"))).body.choices[0].message.content).toBe("after the user");
  expect((await api.chat("plan", key("b"))).body.choices[0].message.content).toBe("after the tool");
  expect(model.requests.items).toHaveLength(asked + 2);

  await api.call("DELETE", `/api/sessions/${first.headers.get("x-hermes-session-id")}`);
  expect((await api.chat("hi", key("a"))).status).toBe(410);
});

test("a silent stream is kept alive, and a stop tells waiting callers whether to ask again", async ({
  serve,
  model,
}) => {
  const api = await serve({}, { clock: { speed: 10 } });
  model.respond = () => halfReply("");
  const quiet = await api.listen("/v1/chat/completions", ask("hi", { stream: true }));
  await quiet.events.until((events) => events.find(({ raw }) => raw === ": keepalive"));

  const waiting = [api.chat("one"), api.chat("two", { "idempotency-key": "k" })];
  await api.gateway.logged("Message accepted", 3);
  expect(await api.gateway.stop()).toBe(0);
  const answers = (await Promise.all(waiting)).map(({ status, headers }) => [status, headers.get("x-should-retry")]);
  expect(answers).toEqual([
    [503, "false"],
    [503, "true"],
  ]);
  expect((await quiet.ended).at(-1).error.code).toBe("server_stopping");
});

test.skipIf(onPostgres)(
  "a history that cannot be read and a disk that takes no more are errors, and no model is asked",
  async ({ serve, model, home }) => {
    const command = ["bash", "-c", 'trap "" XFSZ; ulimit -f 2048; exec "$@"', "bash", process.execPath, KERUX];
    const api = await serve({}, { command });
    const session = { "x-hermes-session-id": "s" };
    await api.chat("hi", session);
    withDatabase(home.path("kerux.db"), "write", (db) => db.exec("UPDATE steps SET data = '{' WHERE type = 'prompt'"));
    expect((await api.chat("again", session)).status).toBe(502);

    const refused = await api.chat("x".repeat(3_000_000));
    expect(refused).toMatchObject({ status: 503, body: { error: { code: "storage_unavailable" } } });
    expect(refused.headers.get("x-should-retry")).toBe("true");
    expect(model.requests.items).toHaveLength(1);
  },
);
