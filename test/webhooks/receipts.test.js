import { expect } from "vitest";
import { hmac, SECRET } from "../support/program.js";
import { gate } from "../support/signals.js";
import { MODEL_KEY, onPostgres } from "../support/world.js";
import { look, test, WAIT } from "./support.js";

test("a receipt follows its turn through a wait and a restart, and opens no other", async ({ home, start, model }) => {
  model.respond = () => ({ status: 503, message: `down, ${MODEL_KEY}, see https://example.test/private/path` });
  const first = await start({ route: { deliver: "log", deliver_extra: {} }, agent: { api_max_retries: 0 } });
  const { body: receipt } = await first.post("r", { message: "one" }, { id: "d1" });
  const { body: other } = await first.post("r", { message: "two" });
  await first.logged(new RegExp(`Turn waits.*${receipt.turn_id}`));
  const waiting = await look(first, receipt);
  expect(waiting).toMatchObject({ turn_id: receipt.turn_id, delivery_id: "d1", cause: expect.stringContaining("503") });
  expect(waiting.attempts).toBeGreaterThan(0);
  expect(JSON.stringify(waiting)).not.toMatch(new RegExp(`${MODEL_KEY}|private|reply`));

  const token = receipt.status_url.split("/").at(-1);
  const wrong = [
    receipt.status_url.replace(receipt.turn_id, other.turn_id),
    receipt.status_url.slice(0, -1),
    receipt.status_url.replace(receipt.turn_id, "tnone"),
  ];
  for (const url of wrong) expect((await fetch(url)).status).toBe(404);

  const status = (headers) => fetch(`${first.url}/webhooks/r/status`, { headers });
  expect((await status({})).status).toBe(401);
  const counts = await (await status({ "x-hub-signature-256": `sha256=${hmac(SECRET, "")}` })).json();
  expect(counts).toEqual({ route: "r", pending: 2, oldest_age_seconds: expect.any(Number), parked: 0 });
  await first.stop("SIGKILL");

  model.respond = ({ user }) => `re: ${user}`;
  const second = await home.start();
  expect(await look(second, receipt, WAIT)).toMatchObject({ state: "answered", reply: "re: one", cause: null });
  expect(home.read("logs/kerux.log")).not.toContain(token);
  expect((await home.run("inbox", "show", "d1", "--json")).stdout).not.toContain(token);
});

test("Prefer: wait gives the reply when it is in time, also to a duplicate", async ({ start, model }) => {
  const finish = gate();
  model.respond = ({ user }) => (user === "bad" ? { status: 400, message: "refused" } : finish.opened);
  const gateway = await start();
  const late = await gateway.post("r", undefined, { id: "d1", headers: { prefer: "respond-async, wait=0.05" } });
  // Only SQLite claims a turn in the commit that accepts it.
  const state = onPostgres ? expect.stringMatching(/^(queued|running)$/) : "running";
  expect(late).toMatchObject({ status: 202, body: { status: "accepted", state } });
  const repeat = gateway.post("r", undefined, { id: "d1", ...WAIT });
  await gateway.logged("Webhook repeated");
  finish.open("done");
  const { turn_id, status_url } = late.body;
  expect(await repeat).toMatchObject({
    status: 200,
    body: { status: "duplicate", turn_id, status_url, reply: "done" },
  });

  const proxied = {
    prefer: "wait=99999999999",
    "x-forwarded-proto": "https",
    "x-forwarded-host": "hooks.example.test",
  };
  const direct = await gateway.post("r", undefined, { headers: proxied });
  expect(direct).toMatchObject({ status: 200, body: { status: "answered", route: "r", reply: "done" } });
  expect(direct.headers.get("preference-applied")).toBe("wait=120");
  expect(direct.body.status_url).toMatch(/^https:\/\/hooks.example.test\/webhooks\/r\/turns\//);
  const parked = await gateway.post("r", { message: "bad" }, WAIT);
  expect(parked).toMatchObject({ status: 202, body: { state: "parked", cause: expect.stringContaining("refused") } });
});
