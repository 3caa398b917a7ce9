import { expect } from "vitest";
import { gate, never } from "../support/signals.js";
import { onPostgres, range, test, texts } from "../support/world.js";

const refuse = (description, status = 400) => ({ status, description });

test("an address that was mended during a wait still holds after a later fault", async ({
  start,
  configure,
  model,
  telegram,
}) => {
  model.respond = (_, n) => [{ status: 401 }, { status: 500 }, "ok"][n - 1];
  const gateway = await start();
  await gateway.post("r");
  await gateway.logged("Turn waits");
  configure({ route: { deliver_extra: { chat_id: "99" } } });
  expect((await telegram.messages.nth(1)).chat_id).toBe(99);
});

test("a partly sent reply goes whole to a corrected address", async ({ home, start, configure, model, telegram }) => {
  model.respond = () => `${"a".repeat(4000)}\n\n${"b".repeat(4000)}`;
  telegram.intercept = ({ chat_id, text }) =>
    chat_id === 42 && text[0] === "b" ? refuse("Forbidden: bot was kicked", 403) : undefined;
  const gateway = await start();
  await gateway.post("r");
  await gateway.logged("Turn parked");
  configure({ route: { deliver_extra: { chat_id: "99" } } });
  await home.run("inbox", "retry", "--parked");
  await telegram.messages.nth(3);
  expect(telegram.messages.items.map(({ chat_id, text }) => `${chat_id}${text[0]}`)).toEqual(["42a", "99a", "99b"]);
});

test("after an overflow, a retry uses the shortened prompt", async ({ home, start, configure, model, telegram }) => {
  model.respond = ({ user }) =>
    user.length > 100 ? { status: 400, message: "maximum context length exceeded" } : user;
  const gateway = await start({ route: { prompt: "{__raw__}" } });
  await gateway.post("r", { message: "short", diff: "x".repeat(5000) });
  await gateway.logged("Turn parked");
  configure();
  await home.run("inbox", "retry", "--parked");
  expect((await telegram.messages.nth(1)).text).toBe("short");
  expect(model.requests.items[1].body.messages).toHaveLength(2);
});

test("a long Retry-After holds no other message, and a retry or a new fallback ends it", async ({
  home,
  start,
  configure,
  model,
  backup,
  telegram,
}) => {
  model.respond = ({ user }, n) => (n <= 2 ? { status: 429, headers: { "retry-after": "3600" } } : user);
  const gateway = await start();
  for (const message of ["retried", "rescued"]) await gateway.post("r", { message }, { id: message });
  await gateway.logged("Turn waits", 2);
  await gateway.post("r", { message: "later" });
  await telegram.messages.nth(1);
  await home.run("inbox", "retry", "retried");
  await telegram.messages.nth(2);
  configure({ fallback_model: { provider: "custom", model: "spare", base_url: backup.baseUrl } });
  await telegram.messages.nth(3);
  expect(texts(telegram)).toEqual(["later", "retried", "rescued"]);
});

test("an owed reply is parked, not sent, once it is older than max_age", async ({ home, start, telegram }) => {
  telegram.intercept = () => refuse("Bad Gateway", 502);
  const first = await start({ route: { deliver_only: true, max_age: "1h" } });
  for (const _ of range(3)) await first.post("r");
  await first.stop();
  telegram.intercept = () => undefined;
  const second = await home.start({ clock: { ahead: 86_400_000 } });
  await expect
    .poll(() => home.json("inbox", "list"), { timeout: 30_000 })
    .toMatchObject(range(3).map(() => ({ status: "parked", cause: expect.stringContaining("max_age") })));
  await second.stop();
  expect(texts(telegram)).toEqual([]);
});

test("incidents end with their cause: a fallback's, a removed script's and a full backlog's", async ({
  home,
  start,
  configure,
  model,
  backup,
}) => {
  const finish = gate();
  model.respond = (_, n) => (n === 1 ? { status: 429 } : finish.opened);
  backup.respond = () => ({ status: 503 });
  const config = {
    fallback_model: { provider: "custom", model: "spare", base_url: backup.baseUrl },
    gateway: { max_backlog: 1 },
  };
  const gateway = await start({ ...config, routes: { s: { script: "absent.sh" } } });
  expect([
    (await gateway.post("s")).status,
    (await gateway.post("r")).status,
    (await gateway.post("r")).status,
  ]).toEqual([500, 202, 429]);
  await gateway.logged("Turn waits");
  expect(await home.incidents()).toHaveLength(4);
  configure({ ...config, routes: { s: {} } });
  finish.open("ok");
  await gateway.logged("Incident resolved", 4);
  expect((await gateway.get("/health/ready")).status).toBe(200);
});

test("a blocked chat keeps its incident while others are served", async ({ home, start, telegram }) => {
  telegram.intercept = ({ chat_id }) => (chat_id === 1 ? refuse("Bad Gateway", 502) : undefined);
  const gateway = await start({ route: { deliver_only: true, deliver_extra: { chat_id: "{chat}" } } });
  await gateway.post("r", { message: "m", chat: 1 });
  expect((await gateway.post("r", { message: "m", chat: 2 })).status).toBe(200);
  await gateway.logged("Send failed", 3);
  expect(home.log().filter(({ msg }) => msg === "Incident resolved")).toEqual([]);
  telegram.intercept = () => undefined;
  await gateway.logged("Incident resolved");
});

test.skipIf(onPostgres)(
  "--all takes over a profile once its own gateway has gone",
  async ({ home, configure, model, telegram }) => {
    configure();
    await home.run("profile", "create", "p", "--clone");
    model.respond = (_, n) => (n === 1 ? never : "taken over");
    const own = await home.start({ args: ["-p", "p"] });
    await Promise.all([own.post("r"), model.requests.nth(1)]);
    expect((await home.start({ args: ["--all"] })).banner).toContain("Profile p is not served");
    await own.stop("SIGKILL");
    expect((await telegram.messages.nth(1)).text).toBe("taken over");
  },
);

test("a multiplexed turn belongs to its route, and a profile's own routes stay on its own port", async ({
  home,
  configure,
  telegram,
}) => {
  configure({ routes: { open: { secret: "INSECURE_NO_AUTH" } } });
  await home.run("profile", "create", "p", "--clone");
  const route = { profile: "p", skills: ["absent"], deliver_extra: { chat_id: "{nowhere}" } };
  configure({ multiplex_profiles: true, route });
  const gateway = await home.start();
  expect((await gateway.post("/p/p/webhooks/open", undefined, { secret: null })).status).toBe(404);
  await gateway.post("/p/p/webhooks/r");
  await gateway.logged("Turn parked");
  configure({ multiplex_profiles: true, route: { ...route, deliver_extra: { chat_id: "7" } } });
  await home.run("-p", "p", "inbox", "retry", "--parked");
  expect((await telegram.messages.nth(1)).chat_id).toBe(7);
  expect(await home.incidents()).toMatchObject([{ id: "webhook.skill_missing", subject: "r/absent" }]);

  configure();
  await gateway.logged("Gateway stopped");
  expect((await home.json("profile", "list")).map(({ running }) => running)).toEqual([true, false]);
});

test("a key is masked whatever its variable is called, and a password that is a word is left in replies", async ({
  home,
  start,
  model,
  telegram,
}) => {
  home.write(
    ".env",
    `${home.read(".env")}ODD=odd-key-0123456789\nDATABASE_URL=postgres://postgres:postgres@db/x\nJIRA_PROJECT_KEY=PLATFORM\n`,
  );
  const gateway = await start({
    model: { provider: "r" },
    providers: { r: { base_url: model.baseUrl, key_env: "ODD" } },
    routes: { d: { deliver_only: true } },
  });
  await gateway.post("r");
  expect(await gateway.logged("Model call failed")).toContain("provided: ********");
  await gateway.post("d", { message: "postgres is down, see PLATFORM-12 odd-key-0123456789" });
  expect(texts(telegram)).toEqual(["postgres is down, see PLATFORM-12 ********"]);
  await gateway.logged("secrets, which is masked");
});

test("input that is slow to read is cut short, and the gateway goes on", async ({ start, telegram }) => {
  const gateway = await start({
    route: { deliver_only: true },
    routes: { f: { filters: [{ field: "message", regex: "^(a+)+$" }] } },
  });
  expect((await gateway.post("f", { message: `${"a".repeat(60)}!` })).status).toBe(500);
  const slow = `- a\n${"b\n".repeat(31_000)}#`;
  await gateway.post("r", { message: slow });
  await telegram.messages.until(() => texts(telegram).join("").endsWith("#"));
  expect(texts(telegram).join("").replace(/\s/g, "")).toBe(slow.replace(/\s/g, ""));
});
