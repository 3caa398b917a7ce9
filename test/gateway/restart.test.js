import { renameSync, rmSync } from "node:fs";
import { describe, expect } from "vitest";
import { gate, never } from "../support/signals.js";
import { onPostgres, range, test, texts } from "../support/world.js";

describe.each(["SIGKILL", "SIGTERM"])("after %s", (signal) => {
  test("100 acknowledged webhooks get 100 replies, none twice, and a repeated id does not run", async ({
    home,
    start,
    model,
    telegram,
  }) => {
    // Some are delivered, some are with the model and the rest are queued when the signal comes.
    model.respond = ({ user }, n) => (n <= 20 ? `re: ${user}` : never);
    const first = await start({ gateway: { max_concurrent_turns: 30 } });
    const posts = await Promise.all(range(100).map((n) => first.post("r", { message: `m${n}` }, { id: `d${n}` })));
    expect(posts.map(({ status }) => status)).toEqual(Array(100).fill(202));
    await Promise.all([first.logged("Reply sent", 20), model.requests.nth(50)]);
    expect(await first.stop(signal)).toBe(signal === "SIGTERM" ? 0 : signal);

    model.respond = ({ user }) => `re: ${user}`;
    const second = await home.start();
    await second.logged("Reply sent", 80);
    const repeat = await second.post("r", { message: "m7" }, { id: "d7" });
    expect(repeat).toMatchObject({ status: 200, body: { status: "duplicate", delivery_id: "d7", state: "answered" } });
    await second.stop();

    expect(texts(telegram).sort()).toEqual(
      range(100)
        .map((n) => `re: m${n}`)
        .sort(),
    );
    expect(model.requests.items).toHaveLength(130);
    const attempts = (await home.json("inbox", "list")).map((turn) => turn.attempts);
    expect(attempts.filter((count) => count === 2)).toHaveLength(signal === "SIGTERM" ? 0 : 30);
  });

  test("a reply that is ready but unsent goes out without asking the model again", async ({
    home,
    start,
    model,
    telegram,
  }) => {
    telegram.intercept = () => ({ status: 502, html: "<h1>Bad Gateway</h1>" });
    const first = await start();
    await first.post("r");
    await first.logged("Send failed");
    await first.stop(signal);

    telegram.intercept = () => undefined;
    await home.start();
    expect((await telegram.messages.nth(1)).text).toBe("ok");
    expect(model.requests.items).toHaveLength(1);
  });

  test("a turn goes on from its last tool result, with its prompt as first rendered", async ({
    home,
    start,
    model,
    telegram,
  }) => {
    home.skill("notes", "The first text.");
    model.respond = (_, n) => (n === 1 ? { calls: [{ name: "skill_view", args: { name: "notes" } }] } : never);
    const first = await start({ route: { skills: ["notes"] } });
    await first.post("r");
    const interrupted = await model.requests.nth(2);
    await first.stop(signal);

    home.skill("notes", "A later text.");
    model.respond = () => "done";
    await home.start();
    expect((await telegram.messages.nth(1)).text).toBe("done");
    expect(model.requests.items[2].body.messages).toEqual(interrupted.body.messages);
    expect(interrupted.body.messages.at(-1).content).toContain("The first text.");
  });
});

test("a kill straight after the acknowledgement loses nothing", async ({ home, start, model, telegram }) => {
  model.respond = () => never;
  const first = await start();
  await Promise.all(range(100).map((n) => first.post("r", { message: `m${n}` })));
  await first.stop("SIGKILL");
  model.respond = ({ user }) => user;
  await home.start();
  await telegram.messages.nth(100);
  expect(new Set(texts(telegram)).size).toBe(100);
});

test("SIGTERM waits for a send that is under way, so it is not repeated", async ({ home, start, telegram }) => {
  const confirmation = gate();
  telegram.intercept = () => confirmation.opened;
  const gateway = await start();
  await gateway.post("r");
  await telegram.calls.nth(1);
  const stopped = gateway.stop();
  await gateway.logged("Gateway stopping");
  confirmation.open();
  expect(await stopped).toBe(0);
  expect(await home.json("inbox", "list")).toMatchObject([{ status: "delivered" }]);
});

test("SIGTERM ends with 0 although the model and Telegram both hang", async ({ home, start, model, telegram }) => {
  model.respond = (_, n) => (n === 1 ? "ok" : never);
  telegram.intercept = () => never;
  const gateway = await start();
  await Promise.all([gateway.post("r"), gateway.post("r"), telegram.calls.nth(1), model.requests.nth(2)]);
  expect(await gateway.stop()).toBe(0);
  expect(gateway.lines.items.at(-1)).toContain("Gateway stopped");
  expect((await home.json("inbox", "list")).map(({ status }) => status).sort()).toEqual(["owed", "queued"]);
});

test("turns that were running at two crashes rerun one at a time, and the one under the third is parked", async ({
  home,
  configure,
  model,
  telegram,
}) => {
  model.respond = () => never;
  configure();
  const first = await home.start();
  const ids = ["one", "other"];
  for (const id of ids) await first.post("r", { message: id }, { id });
  await model.requests.nth(2);
  await first.stop("SIGKILL");
  for (const seen of [4, 5]) {
    const gateway = await home.start();
    await model.requests.nth(seen);
    await gateway.stop("SIGKILL");
  }
  expect(model.requests.items).toHaveLength(5);
  // On PostgreSQL each turn comes back when its own lease ends, so either may be the earlier.
  const poison = model.requests.items[4].user;
  if (!onPostgres) expect(poison).toBe("one");

  model.respond = ({ user }) => user;
  const last = await home.start();
  expect((await telegram.messages.nth(1)).text).toBe(ids.find((id) => id !== poison));
  await last.logged("Turn parked");
  expect(await home.json("inbox", "show", poison)).toMatchObject({
    state: "parked",
    cause: expect.stringContaining("died 3 times"),
  });
});

test.skipIf(onPostgres)("after a clean stop, kerux.db alone holds everything", async ({ home, start }) => {
  const gateway = await start();
  await gateway.post("r");
  await gateway.stop();
  for (const suffix of ["-wal", "-shm"]) rmSync(home.path(`kerux.db${suffix}`), { force: true });
  expect(await home.json("inbox", "list")).toHaveLength(1);
});

test("a stored turn outlives its route", async ({ home, start, model, telegram }) => {
  model.respond = () => never;
  const first = await start();
  await first.post("r");
  await first.stop("SIGKILL");
  await home.run("config", "unset", "platforms.webhook.extra.routes.r");
  model.respond = () => "still here";
  await home.start();
  expect(await telegram.messages.nth(1)).toMatchObject({ chat_id: 42, text: "still here" });
});

test.skipIf(onPostgres)("a profile has one owner, and a dead owner's pid means nothing", async ({ home, start }) => {
  const first = await start();
  const refused = await home.run("gateway", "run");
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`(pid ${first.child.pid}) is already serving`),
  });
  expect((await first.post("r")).status).toBe(202);

  await first.stop("SIGKILL");
  home.write("next.pid", JSON.stringify({ pid: process.pid }));
  renameSync(home.path("next.pid"), home.path("kerux.pid"));
  expect((await (await home.start()).post("r")).status).toBe(202);
});

test("a delivery id is known for seven days, and no longer", async ({ home, start, telegram }) => {
  const DAY = 86_400_000;
  const first = await start();
  await first.post("r", undefined, { id: "same" });
  await telegram.messages.nth(1);
  await first.stop();
  for (const [days, status] of [
    [6.9, 200],
    [7.1, 202],
  ]) {
    const later = await home.start({ clock: { ahead: days * DAY } });
    expect((await later.post("r", undefined, { id: "same" })).status).toBe(status);
    await later.stop();
  }
});
