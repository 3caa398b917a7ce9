import { once } from "node:events";
import { request } from "node:http";
import { createRequire } from "node:module";
import { Webhook } from "standardwebhooks";
import { expect } from "vitest";
import { hmac, SECRET } from "../support/program.js";
import { gate, never } from "../support/signals.js";
import { test } from "../support/world.js";

const BODY = '{"message":"héllo"}';
const WHSEC = `whsec_${Buffer.from("a key of twenty-four byte").toString("base64")}`;
const seconds = (offset = 0) => String(Math.floor(Date.now() / 1000) + offset);
const answer = ({ status, body }) => [status, body];

function standard(prefix, offset = 0) {
  const time = seconds(offset);
  const signature = new Webhook(WHSEC).sign(`msg_${prefix}`, new Date(time * 1000), BODY);
  return {
    [`${prefix}-id`]: `msg_${prefix}`,
    [`${prefix}-timestamp`]: time,
    [`${prefix}-signature`]: `v1,AAAA ${signature}`,
  };
}

const v2 = (time) => ({ "x-webhook-timestamp": time, "x-webhook-signature-v2": hmac(SECRET, `${time}.${BODY}`) });

const RECEIPT = { turn_id: expect.stringMatching(/^t\w+$/), status_url: expect.stringContaining("/turns/") };

test("every signature scheme, with the first header deciding", async ({ home, start }) => {
  const gateway = await start({ routes: { std: { secret: WHSEC } } });
  const plainSvix = {
    "svix-id": "a",
    "svix-timestamp": seconds(),
    "svix-signature": `v1,${hmac(SECRET, `a.${seconds()}.${BODY}`, "base64")}`,
  };
  const cases = [
    [202, "r", { "x-hub-signature-256": `sha256=${hmac(SECRET, BODY)}` }],
    [202, "r", { "x-gitlab-token": SECRET, "webhook-id": "from-gitlab" }],
    [202, "r", { "x-webhook-signature": hmac(SECRET, BODY) }],
    [202, "r", v2(seconds())],
    [202, "r", plainSvix],
    [202, "std", standard("svix")],
    [202, "std", standard("webhook")],
    [401, "r", {}],
    [401, "r", { "x-hub-signature-256": `sha256=${hmac("wrong", BODY)}`, "x-gitlab-token": SECRET }],
    [401, "r", { "x-hub-signature-256": hmac(SECRET, BODY) }],
    [401, "r", { "x-gitlab-token": "" }],
    [401, "r", { "svix-id": "alone", "x-gitlab-token": SECRET }],
    [401, "r", { ...v2(seconds(-400)), "x-webhook-signature": hmac(SECRET, BODY) }],
    [401, "std", standard("svix", -400)],
    [401, "std", standard("webhook", 400)],
  ];
  for (const [status, route, headers] of cases) {
    const post = await gateway.post(route, BODY, { secret: null, headers });
    expect([post.status, headers]).toEqual([status, headers]);
    if (status === 401) expect(post.body).toEqual({ error: "Invalid signature" });
  }
  expect(await home.json("inbox", "list")).toHaveLength(7);
  await gateway.logged("svix-timestamp is not a Unix time within 300 s");
});

test("statuses and bodies are Hermes's", async ({ start }) => {
  const routes = { off: { enabled: false }, bare: { secret: undefined }, picky: { events: "pull_request" } };
  const gateway = await start({ routes, extra: { rate_limit: 3, max_body_bytes: 100 } });
  const post = async (...args) => answer(await gateway.post(...args));
  expect(await post("nope")).toEqual([404, { error: "Unknown route: nope" }]);
  expect(await post("constructor")).toEqual([404, { error: "Unknown route: constructor" }]);
  expect(await post("off")).toEqual([403, { error: "Route disabled: off" }]);
  expect(await post("bare")).toEqual([403, { error: "Webhook route is missing an HMAC secret" }]);
  expect(await post("r", { message: "x".repeat(100) })).toEqual([413, { error: "Payload too large" }]);
  expect(await post("picky", { type: "pull" })).toEqual([200, { status: "ignored", event: "pull" }]);
  await gateway.logged(/INFO +Webhook ignored/);

  // Requests that are not authentic do not count against the limit.
  for (const _ of [1, 2, 3, 4]) await post("r", undefined, { secret: "wrong" });
  expect(await post("r", { event_type: "a", type: "b" }, { id: "1" })).toEqual([
    202,
    { status: "accepted", route: "r", event: "a", delivery_id: "1", ...RECEIPT },
  ]);
  const headers = { "x-gitlab-event": "Merge Request Hook", "x-github-delivery": "gh" };
  expect((await post("r", undefined, { headers }))[1]).toMatchObject({
    event: "Merge Request Hook",
    delivery_id: "gh",
  });
  expect((await post("r"))[1].event).toBe("unknown");
  const limited = await gateway.post("r");
  expect(answer(limited)).toEqual([429, { error: "Rate limit exceeded" }]);
  expect(Number(limited.headers.get("retry-after"))).toBeGreaterThan(0);
  expect((await post("picky", { type: "pull_request" }))[0]).toBe(202);
});

test("bad bodies get a 400 that names the cause, and start nothing", async ({ home, start }) => {
  const gateway = await start();
  const cases = [
    ['{"message": "a=b",}', /invalid JSON.*line 1, column 19/],
    ['{"message": "cut', /invalid JSON/],
    ['{"a":1} trailing', /invalid JSON/],
    ["message: hello", /invalid JSON/],
    ['"a=b"', /no object or array/],
    ["42", /no object or array/],
    ["null", /no object or array/],
    ["", /empty/],
    ["message=caf%E9", /not UTF-8/],
    [Buffer.from('{"message":"é"}', "latin1"), /not UTF-8/],
    ["[".repeat(400_000) + "]".repeat(400_000), /nested deeper than 100/],
    [`${'{"a":'.repeat(101)}1${"}".repeat(101)}`, /nested deeper than 100/],
  ];
  for (const [body, detail] of cases) {
    expect(answer(await gateway.post("r", body))).toEqual([
      400,
      { error: "Cannot parse body", detail: expect.stringMatching(detail) },
    ]);
  }
  expect(await home.json("inbox", "list")).toEqual([]);
});

test("an oversize body is refused before it ends, chunked or not", async ({ home, start }) => {
  const gateway = await start();
  for (const headers of [{ "transfer-encoding": "chunked" }, { "content-length": "5000000000" }]) {
    const upload = request(`${gateway.url}/webhooks/r`, { method: "POST", headers });
    upload.write(Buffer.alloc(1024 * 1024 + 1, " "));
    const [response] = await once(upload, "response");
    expect(response.statusCode).toBe(413);
    upload.destroy();
  }
  expect((await gateway.post("r", { message: "x".repeat(5_000_000) })).status).toBe(413);
  expect(await home.json("inbox", "list")).toEqual([]);
  expect((await gateway.post("r", { message: "x".repeat(1_048_000) })).status).toBe(202);
});

test.for([
  ["a form", "{message}", "message=caf%C3%A9+%26+tea&other=1", "café & tea"],
  ["a form with a flag and a repeated field", "{tag.0}{tag[1]}{flag}", "flag&tag=a&tag=b", "ab"],
  ["a form saved with blank lines at its end", "{id}!", "a=1&id=1234 \r\n\n", "1234!"],
  ["GitHub's form", "{issue.title}", `payload=${encodeURIComponent('{"issue":{"title":"T"}}')}`, "T"],
  ["an array", "{0.a} {[1].a} {1.list[-1]}", '[{"a":"x"},{"a":"y","list":[1,2]}]', "x y 2"],
  ["a byte-order mark", "{message}", '\uFEFF{"message":"m"}', "m"],
  ["NUL and a lone surrogate", "{message}", '{"message":"a\\u0000b\\ud800c"}', "a\0b\ufffdc"],
  [
    "exact numbers and Python's words",
    "{id} {v} {t} {f} {n}",
    '{"id":12345678901234567890,"v":1.10,"t":true,"f":false,"n":null}',
    "12345678901234567890 1.10 True False None",
  ],
  [
    "objects in their own order",
    "{o}",
    '{"o":{"2":"é","1":[],"__proto__":{}}}',
    '{\n  "2": "\\u00e9",\n  "1": [],\n  "__proto__": {}\n}',
  ],
  [
    "one pass, and other braces as text",
    '{a} {"json": 1} {a-b} ${b}',
    '{"a":"{b} $&","b":5}',
    '{b} $& {"json": 1} {a-b} $5',
  ],
])("templates: %s", async ([, prompt, body, expected], { start, model }) => {
  await (await start({ route: { prompt } })).post("r", body);
  expect((await model.requests.nth(1)).user).toBe(expected);
});

test("an empty or blank prompt sends the whole body, uncut", async ({ start, model }) => {
  const gateway = await start({ routes: { whole: { prompt: "" } } });
  const payload = { message: " ", long: "x".repeat(9000) };
  for (const [at, route] of ["whole", "r"].entries()) {
    await gateway.post(route, payload);
    const { user } = await model.requests.nth(at + 1);
    expect(user).toBe(
      `Webhook event "unknown" on route "${route}":\n\n\`\`\`json\n${JSON.stringify(payload, null, 2)}\n\`\`\``,
    );
  }
});

test("an unresolved placeholder is reported, and never hides the payload", async ({ home, start, model }) => {
  const gateway = await start({ route: { prompt: "See {issue.title} {constructor}" } });
  const { id } = await gateway.post("r", { text: "the real content" });
  expect((await model.requests.nth(1)).user).toMatch(
    /no field for \{issue.title\}.*See \{issue.title\} \{constructor\}.*the real content/s,
  );
  await gateway.logged(/WARN +Unresolved placeholder.*\{issue.title\}/);
  expect((await home.run("inbox", "show", id)).stdout).toMatch(/warning +The payload has no field for \{issue.title\}/);
});

test("an unresolved placeholder in the address parks the turn before the model, and a mended route frees it", async ({
  home,
  start,
  configure,
  model,
  telegram,
}) => {
  const gateway = await start({ route: { deliver_extra: { chat_id: "{chat.id}" } } });
  expect((await gateway.post("r", { message: "m", room: 7 })).status).toBe(202);
  await gateway.logged(/Turn parked: deliver_extra.chat_id.*\{chat.id\}/);
  expect(model.requests.items).toEqual([]);
  configure({ route: { deliver_extra: { chat_id: "{room}" } } });
  await home.run("inbox", "retry", "--parked");
  expect((await telegram.messages.nth(1)).chat_id).toBe(7);
});

test("ids are scoped by route, and a burst of one id runs once", async ({ start, model }) => {
  model.respond = () => never;
  const gateway = await start({ routes: { other: {} } });
  const burst = await Promise.all([1, 2, 3, 4, 5].map(() => gateway.post("r", undefined, { id: "same" })));
  expect(burst.map(({ status }) => status).sort()).toEqual([200, 200, 200, 200, 202]);
  expect((await gateway.post("other", undefined, { id: "same" })).status).toBe(202);
});

test("a body with no id is a repeat while the first is unfinished, or within dedupe_window", async ({
  start,
  model,
}) => {
  const finish = gate();
  model.respond = () => finish.opened;
  const gateway = await start({ routes: { windowed: { dedupe_window: "10m" } } });
  const post = (route, message = "same") => gateway.post(route, { message }, { id: null });
  const [first, different] = await Promise.all([post("r"), post("r", "different"), post("windowed")]);
  expect(first.body.delivery_id).not.toBe(different.body.delivery_id);
  expect((await post("r")).body).toMatchObject({
    status: "duplicate",
    delivery_id: first.body.delivery_id,
    state: "running",
  });
  finish.open("ok");
  await gateway.logged("Reply sent", 3);
  expect([(await post("r")).status, (await post("windowed")).status]).toEqual([202, 200]);
});

test("one bad route shuts only itself", async ({ home, start }) => {
  const routes = {
    typo: { deliver: "telegarm" },
    later: { deliver: "discord" },
    unset: { secret: "${NO_SUCH_SECRET}" },
    blank: { secret: "" },
    pointless: { deliver_only: true, deliver: "log" },
    unquoted: { prompt: { message: null } },
    filtered: { filters: [{ field: "a", equal: 1 }] },
    shared: { secret: undefined },
    fromEnv: { secret: "${MODEL_KEY}" },
    open: { secret: "INSECURE_NO_AUTH" },
  };
  const gateway = await start({ routes, extra: { secret: SECRET } });
  const shut = ["typo", "later", "unset", "blank", "pointless", "unquoted", "filtered"];
  for (const name of shut) expect([name, (await gateway.post(name)).status]).toEqual([name, 403]);
  expect((await gateway.post("unset", undefined, { secret: "${NO_SUCH_SECRET}" })).status).toBe(403);
  expect((await gateway.post("fromEnv", undefined, { secret: "${MODEL_KEY}" })).status).toBe(401);
  for (const [name, secret] of [
    ["r", SECRET],
    ["shared", SECRET],
    ["fromEnv", "sk-test-model-key-0000"],
    ["open", null],
  ]) {
    expect([name, (await gateway.post(name, undefined, { secret })).status]).toEqual([name, 202]);
  }
  expect((await home.incidents()).map(({ subject }) => subject).sort()).toEqual(shut.toSorted());
  const check = await home.run("config", "check");
  expect(check.code).toBe(1);
  for (const cause of ['Did you mean "telegram"?', "NO_SUCH_SECRET", "prompt: expected text", "filters.0"])
    expect(check.stdout).toContain(cause);
});

test("INSECURE_NO_AUTH is refused off loopback", async ({ home, configure }) => {
  configure({ route: { secret: "INSECURE_NO_AUTH" }, extra: { host: "0.0.0.0" } });
  expect(await home.json("webhook", "list")).toMatchObject([
    { state: "no_secret", problem: expect.stringContaining("loopback") },
  ]);
});

test("deliver_only: 200 when sent, 202 while owed, 502 when parked, and the sender's retry then counts", async ({
  home,
  start,
  model,
  telegram,
}) => {
  home.skill("notes", "The skill's text.");
  model.respond = () => never;
  const gateway = await start({
    routes: { direct: { deliver_only: true, skills: ["notes"] } },
    gateway: { max_concurrent_turns: 1 },
  });
  const post = async (id, chatFault) => {
    telegram.intercept = () => chatFault;
    return answer(await gateway.post("direct", { message: id }, { id }));
  };
  await gateway.post("r");
  expect(await post("a")).toEqual([
    200,
    { status: "delivered", route: "direct", target: "telegram", delivery_id: "a", ...RECEIPT },
  ]);
  expect(await post("b", { status: 400, description: "Bad Request: chat not found" })).toEqual([
    502,
    { status: "error", error: "Delivery failed", delivery_id: "b", ...RECEIPT },
  ]);
  expect((await post("b"))[1].status).toBe("delivered");
  expect((await post("b"))[1].status).toBe("duplicate");
  expect(await post("c", { status: 503, description: "Unavailable" })).toMatchObject([202, { status: "accepted" }]);
  telegram.intercept = () => undefined;
  await telegram.messages.nth(3);
  expect(telegram.messages.items.map(({ text }) => text)).toEqual(["a", "b", "c"]);
  expect(model.requests.items).toHaveLength(1);
});

test("every GitHub example is accepted and arrives whole through {__raw__}", async ({ start, model }) => {
  const events = createRequire(import.meta.url)("@octokit/webhooks-examples");
  const examples = events.flatMap(({ name, examples }) => examples.map((payload) => ({ name, payload })));
  expect(examples.length).toBeGreaterThan(300);
  const gateway = await start({ route: { prompt: "{__raw__}", deliver: "log" } });
  for (const [at, { name, payload }] of examples.entries()) {
    expect(await gateway.post("r", payload, { headers: { "x-github-event": name } })).toMatchObject({
      status: 202,
      body: { event: name },
    });
    expect(JSON.parse((await model.requests.nth(at + 1)).user)).toEqual(payload);
  }
});
