import { randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, vi } from "vitest";
import { postCallback } from "../../src/channels/http/send.ts";
import { serve } from "../support/http.js";
import { storesHolding } from "../support/ledger.js";
import { SECRET } from "../support/program.js";
import { Recording } from "../support/signals.js";
import { texts } from "../support/world.js";
import { look, test, WAIT, WHSEC } from "./support.js";

const raw = (secret) => new Webhook(Buffer.from(secret), { format: "raw" });

test("callbacks are signed, retried under one id, and classed by their status", async ({
  home,
  start,
  receiver,
  model,
}) => {
  const http = (extra) => ({ deliver: "http", deliver_extra: { url: `${receiver.url}/hook/{to}`, ...extra } });
  const gateway = await start({
    route: http({ secret: WHSEC }),
    routes: { plain: http({ secret: "plain-sécret-01" }), own: http() },
  });
  const once = { 500: [500], 429: [429, { "retry-after": "1" }] };
  const always = { 404: [404], 401: [401], 307: [307, { location: "/hook/elsewhere" }] };
  receiver.answer = ({ path }) =>
    always[path.slice(6)] ?? (receiver.at(path).length === 0 ? once[path.slice(6)] : undefined);
  const send = async (to, route = "r") => (await gateway.post(route, { message: "é", to }, WAIT)).body;

  const [flaky, , missing, moved, refused] = await Promise.all([500, 429, 404, 307, 401].map((to) => send(to)));
  await Promise.all([send("plain", "plain"), send("own", "own"), send("a/b?c#d@e")]);
  await Promise.all([
    gateway.logged("Reply sent", 5),
    gateway.logged("Turn parked", 2),
    gateway.logged(/Send failed.*401/),
  ]);
  for (const path of ["/hook/500", "/hook/429"]) {
    const [first, second] = receiver.at(path);
    expect([second.raw, second.headers["webhook-id"]]).toEqual([first.raw, first.headers["webhook-id"]]);
  }
  const verified = (webhook, path) => webhook.verify(receiver.at(path).at(-1).raw, receiver.at(path).at(-1).headers);
  expect(verified(new Webhook(WHSEC), "/hook/500")).toMatchObject({ turn_id: flaky.turn_id, route: "r", reply: "ok" });
  expect(verified(raw("plain-sécret-01"), "/hook/plain").route).toBe("plain");
  expect(verified(raw(SECRET), "/hook/own").route).toBe("own");
  expect(new Set(receiver.calls.items.map(({ headers }) => headers["webhook-id"])).size).toBe(8);
  expect([receiver.at("/hook/a%2Fb%3Fc%23d%40e").length, receiver.at("/hook/elsewhere").length]).toEqual([1, 0]);
  expect(await look(gateway, missing)).toMatchObject({
    state: "parked",
    reply: "ok",
    deliveries: [{ state: "parked" }],
  });
  expect((await look(gateway, moved)).cause).toMatch(/^(?!.*hook).*Redirects are not followed/);
  expect((await look(gateway, refused)).deliveries).toMatchObject([{ state: "owed" }]);

  const asked = model.requests.items.length;
  for (const to of ["..", ".", "../admin", "a/../../b", "..\\x", "%2e%2E", "", undefined])
    expect(await send(to)).toMatchObject({ state: "parked", cause: expect.stringContaining("deliver_extra.url") });
  expect(model.requests.items).toHaveLength(asked);

  await gateway.stop();
  const story = await home.run("inbox", "show", flaky.turn_id, "--json");
  for (const stored of [story.stdout, home.read("logs/kerux.log")]) {
    expect(stored).toContain("/hook/500");
    expect(stored).not.toContain(WHSEC.slice(6));
  }
  expect(await storesHolding(home, "/hook/500")).toEqual(["ledger"]);
  expect(await storesHolding(home, WHSEC.slice(6))).toEqual([]);
});

test("each target has its own outcome, and a retry repeats none", async ({
  home,
  start,
  configure,
  receiver,
  telegram,
  model,
}) => {
  const http = (path) => ({ deliver: "http", deliver_extra: { url: receiver.url + path, secret: WHSEC } });
  receiver.answer = ({ path }) => (path === "/gone" ? [410] : undefined);
  const gateway = await start({ route: { deliver: [http("/gone"), http("/{nothing}"), http("/good"), "telegram"] } });
  const { body: receipt } = await gateway.post("r");
  await Promise.all([gateway.logged("Reply sent", 2), gateway.logged("Turn parked", 2)]);
  const states = async () => (await look(gateway, receipt)).deliveries.map(({ state }) => state);
  expect(await states()).toEqual(["parked", "parked", "sent", "sent"]);

  // The list is shorter now, so the others have moved.
  configure({ route: { deliver: [http("/good"), "telegram", http("/mended")] } });
  await home.run("inbox", "retry", receipt.turn_id);
  await gateway.logged("Reply sent", 3);
  expect(await states()).toEqual(["sent", "sent", "sent"]);
  expect(receiver.calls.items.map(({ path }) => path).sort()).toEqual(["/gone", "/good", "/mended"]);
  expect(receiver.at("/mended")[0].headers["webhook-id"]).not.toBe(receiver.at("/good")[0].headers["webhook-id"]);
  expect([texts(telegram), model.requests.items.length]).toEqual([["ok"], 1]);
});

test("a receiver that hangs is tried by one callback at a time, until it answers", async ({ onTestFinished }) => {
  const arrivals = new Recording();
  const server = await serve((_, response) => arrivals.add(response));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  onTestFinished(() => void [vi.useRealTimers(), server.close()]);
  const context = { settings: { env: {}, mask: String }, partId: "t.0.1", signal: new AbortController().signal };
  const send = () =>
    postCallback({ url: server.url }, "{}", context).then(
      () => "sent",
      ({ kind, message }) => `${kind}: ${message}`,
    );

  const first = send();
  await arrivals.nth(1);
  vi.advanceTimersByTime(15_000);
  expect(await first).toMatch(/^transient: .*no answer within 15s/);
  const probe = send();
  expect(await send()).toMatch(/^transient: .*One callback is trying it/);
  (await arrivals.nth(2)).end();
  expect(await probe).toBe("sent");
  const both = [send(), send()];
  for (const at of [3, 4]) (await arrivals.nth(at)).end();
  expect(await Promise.all(both)).toEqual(["sent", "sent"]);
});

test("a delivery id or a URL that is too long for an index is still told from the next", async ({
  start,
  receiver,
}) => {
  const long = randomBytes(2500).toString("hex");
  const gateway = await start({ route: { deliver: "http", deliver_extra: { url: `${receiver.url}/?key=${long}` } } });
  const answers = [];
  for (const id of [`${long}a`, `${long}b`, `${long}a`])
    answers.push((await gateway.post("r", undefined, { id })).body);
  expect(answers).toMatchObject([
    { status: "accepted" },
    { status: "accepted" },
    { status: "duplicate", delivery_id: `${long}a` },
  ]);
  await gateway.logged("Reply sent", 2);
});
