import { expect } from "vitest";
import { MODEL_KEY } from "../support/world.js";
import { look, test, WAIT } from "./support.js";

function addMembers(home, model, ...names) {
  for (const name of names) {
    const own = { provider: "custom", default: `model-${name}`, base_url: model.baseUrl, api_key: MODEL_KEY };
    home.write(`profiles/${name}/config.yaml`, { model: own });
    home.write(`profiles/${name}/memories/MEMORY.md`, `Notes of ${name}.`);
  }
}

const askedOf = (model) => model.requests.items.map(({ body }) => body.model).sort();

test("members in other processes: parked without a quorum, and a retry asks only the missing", async ({
  home,
  start,
  model,
  receiver,
}) => {
  addMembers(home, model, "a", "b");
  const votes = {
    "test-model": '{"v": "go"}',
    "model-a": { status: 400, message: "refused" },
    "model-b": '{"v": "stop"}',
  };
  model.respond = ({ body }) => votes[body.model];
  const panel = { profiles: ["default", "a", "b"], quorum: 3, vote: "v" };
  const route = {
    panel,
    skills: ["review"],
    deliver: ["http", "telegram"],
    deliver_extra: { url: receiver.url, chat_id: "42" },
  };
  for (const folder of [".", "profiles/a"])
    home.write(`${folder}/skills/review/SKILL.md`, "---\nname: review\n---\nLook.");
  const [gateway] = await Promise.all([start({ route }), home.start({ args: ["-p", "a"] })]);
  const { body: receipt } = await gateway.post("r");
  await gateway.logged(/The panel waits for.*b \(No gateway is serving profile b/);
  expect((await look(gateway, receipt)).members[2]).toMatchObject({
    state: "queued",
    cause: expect.stringContaining("kerux -p b"),
  });

  await home.start({ args: ["-p", "b"] });
  expect(await look(gateway, receipt, WAIT)).toMatchObject({
    state: "parked",
    cause: expect.stringMatching(/no quorum: 2 of 3.*a: .*refused/),
  });
  expect(await home.incidents()).toContainEqual(expect.objectContaining({ id: "turn.parked" }));
  expect((await home.incidents()).filter(({ id }) => id === "webhook.skill_missing")).toMatchObject([
    { subject: "r/review@b" },
  ]);
  expect(receiver.calls.items).toEqual([]);

  votes["model-a"] = '{"v": "stop"}';
  receiver.answer = () => (receiver.calls.items.length === 0 ? [404] : undefined);
  await home.run("inbox", "retry", receipt.turn_id);
  await Promise.all([gateway.logged(/Turn parked.*404/), gateway.logged("Reply sent")]);
  await home.run("inbox", "retry", receipt.turn_id);
  const { body, raw } = await receiver.calls.nth(2);
  expect(raw).toBe(receiver.calls.items[0].raw);
  expect(body.result).toMatchObject({ decision: "stop", tally: { stop: 2, go: 1 }, dissent: ["default"] });
  expect(body.reply).toMatch(/^\*\*v: stop\*\* \(stop 2, go 1\). 3 of 3 members replied. Dissent: default./);
  expect(askedOf(model)).toEqual(["model-a", "model-a", "model-b", "test-model"]);
  const system = model.requests.items.find((request) => request.body.model === "model-b").body.messages[0].content;
  expect(system.match(/Notes of \w/g)).toEqual(["Notes of b"]);
});

test("at the deadline a quorum is delivered, and the others are stopped and named", async ({
  home,
  start,
  model,
  receiver,
}) => {
  addMembers(home, model, "absent");
  const own = (profiles, quorum) => ({
    panel: { profiles, quorum, deadline: "10m" },
    deliver: "http",
    deliver_extra: { url: receiver.url },
  });
  const first = await start({
    route: own(["default", "absent"], 1),
    routes: { strict: own(["default", "absent"], 2) },
  });
  const [{ body: met }, { body: unmet }] = await Promise.all([first.post("r"), first.post("strict")]);
  await first.logged(/Turn answered/, 2);
  await first.stop();
  expect(receiver.calls.items).toEqual([]);

  const gateway = await home.start({ clock: { ahead: 11 * 60_000 } });
  const { result } = (await receiver.calls.nth(1)).body;
  const reason = expect.stringMatching(/deadline. No gateway is serving profile absent/);
  expect(result).toMatchObject({ decision: null, replied: 1, members: [{ reply: "ok" }, { reply: null, reason }] });
  expect((await look(gateway, met)).members.map(({ state }) => state)).toEqual(["answered", "cancelled"]);
  expect(await look(gateway, unmet, WAIT)).toMatchObject({ state: "parked", cause: reason });
  expect(receiver.calls.items).toHaveLength(1);
});

test("a panel without a quorum is alerted on, with the next command", async ({ home, start, model, telegram }) => {
  addMembers(home, model, "a");
  model.respond = () => ({ status: 400, message: "refused" });
  const config = { route: { panel: { profiles: ["default", "a"], quorum: 2 } }, alerts: { deliver: "telegram:7" } };
  await (await start(config, { args: ["--all"] })).post("r");
  expect(await telegram.messages.nth(1)).toMatchObject({
    chat_id: 7,
    text: expect.stringMatching(/no quorum: 0 of 2.*kerux inbox/s),
  });
});
