import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { withDatabase } from "../../src/base/sqlite.ts";
import { runDoctor } from "../support/patient.js";
import { dm, OWNER, PROJECT_ID, PROJECT_SECRET, refusal } from "../support/photon.js";
import { LIVE, lastSaid, test, texts } from "../support/photon-world.js";
import { gate, never } from "../support/signals.js";

const QUICK = { extra: { stream_timeout_ms: 1500 } };
const DOWN = "The iMessage stream is not live";

/** One more round trip, after which any repeat of an earlier message would have been answered too. */
async function answersAfterAll(photon) {
  photon.receive("last");
  await photon.messages.until(() => texts(photon).includes("re: last"));
  return texts(photon).slice(0, -1);
}

const catchUps = (photon) => photon.calls.items.filter(({ method }) => method === "CatchUpEvents");
const doctor = (home) => runDoctor(home, "--offline");

test("a stream that is open and silent is an incident, is replaced, and loses nothing", async ({
  connect,
  photon,
  home,
}) => {
  const gateway = await connect(QUICK);
  photon.receive("before");
  await photon.messages.nth(1);
  photon.newStreams = "nothing";
  photon.freeze();
  photon.receive("one");
  photon.receive("two");

  expect(await gateway.logged(DOWN)).toMatch(/no heartbeat for 1.5s|left out a message/);
  // Sends and catch-ups work all the while, and prove nothing.
  await photon.messages.nth(3);
  const status = await home.run("photon", "status", "--json");
  expect([status.code, JSON.parse(status.stdout).state]).toEqual([1, "down"]);
  expect((await doctor(home)).problems).toEqual(["photon.stream_down"]);

  photon.newStreams = "all";
  await gateway.logged("Incident resolved");
  expect(await answersAfterAll(photon)).toEqual(["re: before", "re: one", "re: two"]);
  const [first, second] = photon.subscriptions.items;
  expect(second.peer).not.toBe(first.peer);
  expect(photon.openStreams).toBeLessThanOrEqual(1);
});

test("the default limit finds a silent stream after 90 s", async ({ connect, photon }) => {
  const gateway = await connect({}, { clock: { speed: 40 } });
  photon.freeze();
  await gateway.logged("sent no heartbeat for 90s");
});

test("heartbeats do not vouch for a stream that leaves messages out", async ({ connect, photon }) => {
  const gateway = await connect(QUICK);
  photon.freeze("heartbeats");
  photon.receive("skipped");
  photon.freeze("all");
  photon.receive("later", { chat: "any;+;other" });
  await gateway.logged(DOWN);
  expect((await answersAfterAll(photon)).sort()).toEqual(["re: later", "re: skipped"]);
});

test("a message that the stream skipped survives a kill, although a later one was stored", async ({
  connect,
  photon,
}) => {
  const gateway = await connect();
  photon.freeze("heartbeats");
  photon.receive("skipped");
  photon.freeze("all");
  photon.receive("later");
  await gateway.logged("Reply sent");
  await gateway.stop("SIGKILL");
  await connect();
  expect(await answersAfterAll(photon)).toEqual(["re: later", "re: skipped"]);
});

test("history is left alone, and all that is sent while the gateway is dead is answered once", async ({
  connect,
  photon,
  model,
  home,
}) => {
  photon.receive("Hermes answered this", { at: Date.now() - 1000 });
  const gateway = await connect();
  const { respond } = model;
  model.respond = () => never;
  photon.receive("mid-turn");
  await model.requests.nth(1);
  await gateway.stop("SIGKILL");
  expect(await home.json("photon", "status")).toMatchObject({
    ok: false,
    state: "stopped",
    lines: [{ state: "stopped" }],
  });

  model.respond = respond;
  const meanwhile = Array.from({ length: 20 }, (_, at) => `meanwhile ${at}`);
  for (const text of meanwhile) photon.receive(text);
  const earlier = catchUps(photon).length;
  await connect();
  expect(await answersAfterAll(photon)).toEqual(["mid-turn", ...meanwhile].map((text) => `re: ${text}`));
  expect(catchUps(photon)[earlier].afterSequence).toBeGreaterThan(1000);
});

test("what arrives before the subscription has begun keeps its place", async ({ start, photon }) => {
  const subscription = gate();
  photon.intercept = ({ method }) => (method === "SubscribeMessageEvents" ? subscription.opened : undefined);
  await start();
  await photon.calls.until((calls) => calls.length >= 2);
  photon.receive("in the gap");
  subscription.open();
  await photon.subscriptions.nth(1);
  expect(await answersAfterAll(photon)).toEqual(["re: in the gap"]);
});

test("a long history does not keep a new message waiting", async ({ start, photon }) => {
  for (let n = 0; n < 2000; n++) photon.receive("history", { at: Date.now() - 1000 });
  photon.pace = () => setTimeout(100);
  await start();
  await photon.subscriptions.nth(1);
  photon.receive("new");
  await photon.messages.nth(1);
  photon.pace = () => undefined;
  expect(await answersAfterAll(photon)).toEqual(["re: new"]);
});

test("a start that never reached Photon still marks where history ends", async ({ start, connect, photon }) => {
  photon.receive("history", { at: Date.now() - 1000 });
  photon.cloudFault = 503;
  const gateway = await start();
  expect(await gateway.logged(DOWN)).toContain("HTTP 503");
  await gateway.stop();
  photon.receive("during the outage");
  photon.cloudFault = undefined;
  await connect();
  expect(await answersAfterAll(photon)).toEqual(["re: during the outage"]);
});

test("a dropped stream reconnects quietly, and one that cannot catch up is an incident", async ({
  connect,
  photon,
}) => {
  const gateway = await connect();
  photon.dropStreams();
  photon.receive("one");
  await gateway.logged(LIVE, 2);
  expect(gateway.lines.items.join("\n")).not.toContain(DOWN);

  const limit = refusal("RESOURCE_EXHAUSTED", "internalError", "catchUpEvents concurrency limit (16) reached");
  photon.intercept = ({ method }) => (method === "CatchUpEvents" ? limit : undefined);
  photon.dropStreams();
  photon.receive("two");
  await gateway.logged(DOWN);
  await photon.subscriptions.nth(3);
  photon.intercept = () => undefined;
  await gateway.logged("Incident resolved");
  expect(await answersAfterAll(photon)).toEqual(["re: one", "re: two"]);
});

test("a catch-up that hangs is given up", async ({ start, photon }) => {
  photon.intercept = ({ method }) => (method === "CatchUpEvents" ? never : undefined);
  const gateway = await start(QUICK);
  await gateway.logged("left a catch-up unanswered");
  photon.intercept = () => undefined;
  expect(await answersAfterAll(photon)).toEqual([]);
});

test("a position that Photon no longer knows is reported, and what it holds is fetched", async ({
  connect,
  photon,
  home,
}) => {
  photon.receive("history", { at: Date.now() - 1000 });
  const gateway = await connect();
  photon.receive("answered");
  await photon.messages.nth(1);
  photon.dropStreams();
  photon.receive("missed");
  photon.expireCursors();
  await gateway.logged("no longer knows sequence");
  await photon.messages.nth(2);

  photon.reset();
  photon.receive("in a new log");
  await gateway.logged("no longer knows sequence", 2);
  expect(await answersAfterAll(photon)).toEqual(["re: answered", "re: missed", "re: in a new log"]);
  expect((await doctor(home)).problems).toEqual(["photon.gap"]);
});

test("a full backlog leaves messages with Photon", async ({ connect, photon, model }) => {
  const gateway = await connect({ gateway: { max_backlog: 1 } });
  const turn = gate();
  model.respond = (request) => turn.opened.then(() => `re: ${lastSaid(request)}`);
  photon.receive("one");
  photon.receive("two");
  expect(await gateway.logged(DOWN)).toContain("backlog is full");
  await gateway.logged("storage.backlog_full");
  turn.open();
  await Promise.all([photon.messages.nth(2), gateway.logged(/Incident resolved.*storage.backlog_full/)]);
  expect(texts(photon)).toEqual(["re: one", "re: two"]);
});

test("a commit that fails does not move the position", async ({ connect, photon, home }) => {
  const gateway = await connect();
  const change = (sql) =>
    withDatabase(home.path("kerux.db"), "write", (db) => db.exec(`PRAGMA busy_timeout = 9000; ${sql}`));
  change("CREATE TRIGGER broken BEFORE INSERT ON contents BEGIN SELECT RAISE(ABORT, 'no room'); END");
  photon.receive("one");
  await gateway.logged(DOWN);
  change("DROP TRIGGER broken");
  expect(await answersAfterAll(photon)).toEqual(["re: one"]);
});

test("a token is replaced when it is refused, and never shown", async ({ connect, photon, home }) => {
  const gateway = await connect(QUICK);
  photon.intercept = ({ token }) => {
    photon.intercept = () => undefined;
    return refusal("UNAUTHENTICATED", "unauthenticated", `Bad token ${token}`);
  };
  await gateway.logged("Bad token ********");
  photon.revokeTokens();
  expect(await answersAfterAll(photon)).toEqual([]);
  expect(photon.tokens.items.length).toBeGreaterThan(1);
  await gateway.stop();
  expect(home.read("logs/kerux.log") + home.read("kerux.db")).not.toMatch(/photon-token-|project-secret/);
});

test("each dedicated line has its own stream, and a reply leaves by its message's line", async ({
  connect,
  photon,
  home,
}) => {
  photon.dedicated = { a: "+15550200001", b: "+15550200002" };
  const gateway = await connect({ extra: { stream_timeout_ms: 6000 } });
  await gateway.logged(LIVE, 2);
  photon.receive("to b", { line: "b" });
  expect(await photon.messages.nth(1)).toMatchObject({ line: "b", chat: dm(OWNER), text: "re: to b" });
  expect((await home.json("photon", "status")).lines).toMatchObject([
    { id: "a", number: "+15550200001", state: "live", last_message: null },
    { id: "b", number: "+15550200002", state: "live", last_message: expect.any(String) },
  ]);

  photon.dedicated = { a: "+15550200001", c: "+15550200003" };
  photon.revokeTokens();
  photon.receive("to c", { line: "c" });
  expect(await photon.messages.nth(2)).toMatchObject({ line: "c", text: "re: to c" });
});

test("status and the doctor show the stream, and never green from a stale record", async ({
  connect,
  photon,
  home,
}) => {
  const degraded = "ERROR gateway.run: Photon upstream stream degraded (state=degraded, degradedForMs=91000)";
  home.write("logs/agent.log", `${new Date().toISOString().slice(0, 19).replace("T", " ")},000 ${degraded}\n`);
  // As under a service, whose environment the commands do not have.
  const credentials = { PHOTON_PROJECT_ID: PROJECT_ID, PHOTON_PROJECT_SECRET: PROJECT_SECRET };
  const gateway = await connect(
    { env: { PHOTON_PROJECT_ID: null, PHOTON_PROJECT_SECRET: null } },
    { env: credentials },
  );
  await answersAfterAll(photon);
  const live = await home.run("photon", "status");
  expect(live).toMatchObject({ code: 0, stdout: expect.stringMatching(/iMessage: live.*shared +live +\S+ ago/s) });
  expect((await doctor(home)).problems.filter((id) => id.startsWith("photon."))).toEqual([]);

  const later = {
    node: ["--import", `${import.meta.dirname}/../support/fast-clock.js`],
    env: { CLOCK_AHEAD: "600000" },
  };
  const stale = await home.run("photon", "status", later);
  expect(stale).toMatchObject({ code: 1, stdout: expect.stringMatching(/iMessage: stale.*recorded nothing/s) });
  expect(stale.stdout).not.toContain("live");
  await gateway.stop();
  expect(await home.run("photon", "status")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("iMessage: off"),
  });
});
