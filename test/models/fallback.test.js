import { expect } from "vitest";
import { test } from "../support/world.js";

const chain = (backup, more = {}) => ({
  fallback_providers: [{ provider: "custom", model: "spare", base_url: backup.baseUrl }],
  ...more,
});

test.for([
  [401, 1],
  [402, 1],
  [404, 1],
  [400, 1],
  [429, 1],
  [503, 2],
  [500, 3],
])(
  "HTTP %i moves to the fallback after %i tries, and both are on record",
  async ([status, tries], { home, start, model, backup, telegram }) => {
    model.respond = () => ({ status, message: "the provider's words" });
    const gateway = await start(chain(backup));
    const { id } = await gateway.post("r");
    expect((await telegram.messages.nth(1)).text).toBe("from the fallback");
    expect(model.requests.items).toHaveLength(tries);
    const failure = {
      level: "warn",
      provider: "custom",
      model: "test-model",
      status,
      msg: expect.stringContaining("the provider's words"),
    };
    expect(home.log()).toContainEqual(expect.objectContaining(failure));
    expect((await home.run("inbox", "show", id)).stdout).toMatch(
      new RegExp(`custom test-model: HTTP ${status}: failed: the provider's words.*custom spare: HTTP 200`, "s"),
    );
    expect(backup.requests.items[0].key).toBe("no-key-required");
  },
);

test("a fallback keeps its turn and gets its own quirks; the next turn tries the main model again", async ({
  start,
  model,
  backup,
  telegram,
}) => {
  const call = { reasoning: "Private.", calls: [{ name: "skills_list" }] };
  model.respond = (_, n) => [call, { status: 401 }, "from the main model"][n - 1];
  backup.respond = (_, n) => (n === 1 ? call : "from the fallback");
  const gateway = await start(chain(backup, { model: { default: "deepseek-v4" } }));
  await gateway.post("r");
  expect((await telegram.messages.nth(1)).text).toBe("from the fallback");
  expect(model.requests.items[1].body.messages[2].reasoning_content).toBe("Private.");
  expect(JSON.stringify(backup.requests.items)).not.toContain("reasoning_content");
  await gateway.post("r");
  expect((await telegram.messages.nth(2)).text).toBe("from the main model");
});

test("after a rate limit the main model rests", async ({ start, model, backup, telegram }) => {
  model.respond = () => ({ status: 429 });
  const gateway = await start(chain(backup));
  for (const n of [1, 2]) await Promise.all([gateway.post("r"), telegram.messages.nth(n)]);
  expect(model.requests.items).toHaveLength(1);
});

test("when every model fails, the most hopeful fault decides", async ({ start, model, backup, telegram }) => {
  model.respond = () => ({ status: 400 });
  backup.respond = (_, n) => (n === 1 ? { status: 503 } : "in the end");
  await (await start(chain(backup))).post("r");
  expect((await telegram.messages.nth(1)).text).toBe("in the end");
});

test("a main model that needs a login is named, the fallback answers, and echo is never one", async ({
  start,
  backup,
  telegram,
}) => {
  const fallback_providers = [{ provider: "echo", model: "x" }, ...chain(backup).fallback_providers];
  const gateway = await start({ model: { provider: "copilot" }, fallback_providers });
  expect(gateway.banner).toMatch(/copilot needs a login.*never stands in/s);
  await gateway.post("r");
  expect((await telegram.messages.nth(1)).text).toBe("from the fallback");
});

test("models lists configured and served models side by side", async ({ home, configure, model, backup }) => {
  model.models = ["test-model", "extra"];
  backup.key = "needs-a-key";
  const router = { api: model.baseUrl, key_env: "MODEL_KEY", models: [{ id: "retired" }] };
  configure(chain(backup, { model: { provider: "router" }, providers: { router } }));
  expect(await home.json("models")).toMatchObject([
    {
      provider: "custom:router",
      models: [
        { id: "test-model", configured: "main", served: true },
        { id: "retired", configured: "listed", served: false },
        { id: "extra", configured: null, served: true },
      ],
    },
    { error: expect.stringContaining("HTTP 401"), models: [{ id: "spare", configured: "fallback", served: null }] },
  ]);
  expect((await home.run("models")).stdout).toMatch(/retired +listed +NO/);
});

test("an empty model on a local server is detected", async ({ start, model }) => {
  model.models = ["the-only-one"];
  await (await start({ model: { default: "" } })).post("r");
  expect((await model.requests.nth(1)).body.model).toBe("the-only-one");
});
