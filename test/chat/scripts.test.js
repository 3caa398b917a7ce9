import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { expect } from "vitest";
import { obey, order, toolsOf, transcriptOf } from "../support/script.js";
import { never } from "../support/signals.js";
import { MODEL_KEY, onPostgres, test } from "../support/world.js";

test("-z prints the answer alone, -q adds the session's id, and -c and -r go on in it", async ({
  home,
  configure,
  model,
}) => {
  configure();
  model.respond = obey;
  expect(await home.run("-z", "one")).toEqual({ code: 0, stdout: "re: one\n", stderr: "" });
  const second = await home.run("chat", "-q", "-", { input: "two\nlines" });
  expect(second).toMatchObject({ code: 0, stdout: "re: two\nlines\n" });
  const [, id] = /^session_id: (\S+)\n$/.exec(second.stderr);

  await home.run("chat", "-c", "-q", "three");
  await home.run("chat", "-q", "elsewhere");
  await home.run("chat", "-r", id, "-m", "other-model", "-t", "todo", "-q", "four");
  const last = model.requests.items.at(-1);
  expect(transcriptOf(last)).toEqual([
    ...["user: two\nlines", "assistant: re: two\nlines"],
    ...["user: three", "assistant: re: three"],
    "user: four",
  ]);
  expect([last.body.model, toolsOf(last)]).toEqual(["other-model", ["todo"]]);
});

test("a failure is exit 1 with its cause, a mistake is exit 2, and neither leaves an incident", async ({
  home,
  configure,
  model,
}) => {
  configure();
  model.key = "another-key-000000";
  const refused = await home.run("-z", "hello");
  expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("HTTP 401") });
  expect(refused.stderr).not.toContain(MODEL_KEY);
  for (const [code, cause, ...args] of [
    [1, /neither a command nor a skill. Did you mean "status"/, "-q", "/statsu"],
    [1, /no session "nope"/, "-r", "nope", "-q", "x"],
    [2, /empty/, "-q", " "],
    [2, /no toolset termnial/, "-t", "termnial", "-q", "x"],
    [2, /skill "absent" cannot be loaded/, "-s", "absent", "-q", "x"],
  ]) {
    expect(await home.run("chat", ...args)).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(cause) });
  }
  expect(await home.json("status")).toMatchObject({ ok: true });
  expect(await home.json("inbox", "list", "--state", "failed")).toHaveLength(2);
});

test("a caller is not kept waiting for a provider that asks for a long pause", async ({ home, configure, model }) => {
  configure();
  model.respond = (_, n) => (n === 1 ? { status: 503 } : { status: 429, headers: { "retry-after": "600" } });
  expect(await home.run("-z", "hello")).toMatchObject({ code: 1, stderr: expect.stringContaining("HTTP 429") });
  expect(model.requests.items).toHaveLength(2);
});

test("a message that the provider refuses does not poison its session", async ({ home, configure, model }) => {
  configure();
  model.respond = (request) =>
    JSON.stringify(request.body).includes("poison") ? { status: 400, message: "content policy" } : obey(request);
  const { code, stdout } = await home.run("chat", { input: "one\npoison\ntwo\n" });
  expect([code, stdout]).toEqual([1, "re: one\nre: two\n"]);
});

test("a gateway may start and stop beside a chat, and takes none of its turns", async ({ home, configure, model }) => {
  configure();
  let answer;
  model.respond = () => new Promise((resolve) => (answer = resolve));
  const chatting = home.run("-z", "hello");
  await model.requests.nth(1);
  const gateway = await home.start();
  answer("only once");
  expect(await chatting).toMatchObject({ code: 0, stdout: "only once\n" });
  expect(await gateway.stop()).toBe(0);
  expect(model.requests.items).toHaveLength(1);
  // There, a chat holds an advisory lock and no file.
  if (!onPostgres) expect(readdirSync(home.path("run/chats"))).toEqual([]);
});

test.for([
  ["SIGINT", 130, "cancelled", ["user: first", "user: [The user stopped this turn before it ended.]", "user: second"]],
  ["SIGKILL", null, "failed", ["user: second"]],
])(
  "after %s the turn has ended visibly, and the session goes on",
  async ([signal, code, status, seen], { home, configure, model }) => {
    configure();
    model.respond = () => never;
    const child = home.spawn(["chat", "-q", "first"]);
    await model.requests.nth(1);
    // The prompt is committed while the model is asked.
    await home.run("status");
    child.kill(signal);
    expect((await once(child, "exit"))[0]).toBe(code);

    model.respond = obey;
    expect((await home.run("chat", "-c", "-q", "second")).stdout).toBe("re: second\n");
    expect(transcriptOf(model.requests.items[1])).toEqual(seen);
    expect((await home.json("inbox", "list")).map((turn) => turn.status)).toEqual(["delivered", status]);
  },
);

test("the answer to a retried message does not pass for a script's own", async ({ home, configure, model }) => {
  configure();
  model.respond = () => ({ status: 400 });
  await home.run("chat", "-q", "one");
  await home.run("inbox", "retry", (await home.json("inbox", "list"))[0].id);
  model.respond = obey;
  expect(await home.run("chat", "-c", "-Q", "-q", "two")).toMatchObject({
    ...{ code: 0, stdout: "re: two\n" },
    stderr: expect.stringContaining("The answer to an earlier message: re: one\n"),
  });
});

test("with nobody to ask, a dangerous command is denied and a question is not waited for", async ({
  home,
  configure,
  model,
}) => {
  configure();
  home.write("junk/file", "x");
  model.respond = obey;
  const remove = order("terminal", { command: `rm -r ${home.path("junk")}` });
  expect((await home.run("-z", remove)).stdout).toMatch(/needs approval \(recursive delete\), and nobody is present/);
  expect((await home.run("-z", order("clarify", { question: "Which?" }))).stdout).toMatch(/Nobody is present/);
  expect(existsSync(home.path("junk"))).toBe(true);
  await home.run("-z", remove, "--yolo");
  expect(existsSync(home.path("junk"))).toBe(false);
});

test("--image goes with the first message only", async ({ home, configure, model }) => {
  configure();
  const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  home.write("dot.png", Buffer.from(png, "base64"));
  await home.run("chat", "--image", home.path("dot.png"), { input: "one\ntwo\n" });
  expect(model.requests.items.map(({ body }) => JSON.stringify(body).includes(png))).toEqual([true, false]);
  expect(await home.run("chat", "--image", home.path("absent.png"), "-q", "x")).toMatchObject({ code: 1, stdout: "" });
});
