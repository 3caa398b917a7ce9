import { expect } from "vitest";
import { checkReply } from "../../src/channels/webhook/contract.ts";
import { transcriptOf } from "../support/script.js";
import { never } from "../support/signals.js";
import { look, test, WAIT } from "./support.js";

const BIG = "9007199254740993";
const EXPECT = {
  schema: { type: "object", required: ["verdict"], properties: { id: { type: "integer" }, verdict: { enum: ["go"] } } },
  echo: { id: "{id}" },
};

test("a reply is read as people write it, and its echo is compared exactly", () => {
  const cases = [
    [BIG, `{"id": ${BIG}}`, true],
    [BIG, `{"id": "${BIG}"}`, true],
    [BIG, '{"id": 9007199254740992}', false],
    ["1.10", '{"id": 11e-1}', true],
    ["100", '{"id": 10}', false],
    ['"007"', '{"id": 7}', false],
    ["true", '{"id": "true"}', false],
    ["null", "{}", false],
    ['{"a": [1], "b": 2}', '{"id": {"b": 2, "a": [1]}}', true],
    ["1", '\uFEFF```json\r\n{"id": 1}\r\n```', true],
    ["1", 'Here:\n```js\nf()\n```\nAnd:\n~~~\n{"id": 1}\n~~~\nDone.', true],
    ["1", '```json {"id": 1}```', true],
    ["1", '```json\n{"id": 1, "note": "use ```sh``` here"}\n```', true],
    ["1", '```\n{"id": 1}\n```\n```\n{"id": 2}\n```', false],
    ["1", '{"payload": "{\\"id\\": 1}"}', false],
    ["1", "[SILENT]", false],
  ];
  const passes = (id, reply) => "value" in checkReply(reply, { echo: { id }, attempts: 1 });
  expect(cases.map(([id, reply]) => [id, reply, passes(id, reply)])).toEqual(cases);
});

test("a reply that would take for ever to check is sent back", async ({ start, model }) => {
  model.respond = (_, n) => (n === 1 ? `"${"a".repeat(60)}!"` : '"a b"');
  const gateway = await start({ route: { expect: { schema: { type: "string", pattern: "^(\\w+ ?)+$" } } } });
  expect((await gateway.post("r", undefined, WAIT)).body.result).toBe("a b");
  expect(transcriptOf(model.requests.items[1]).at(-1)).toContain("over a second to check");
});

test("a broken reply is sent back with the reason, and only what was checked goes out", async ({
  start,
  model,
  receiver,
}) => {
  const replies = [
    '{"id": 9007199254740992, "verdict": "stop"}',
    { text: 'I think 666.\n```json\n{"id": 666, ', finish: "length" },
    `"id": ${BIG}, "verdict": "go"}\n\`\`\``,
  ];
  model.respond = (_, n) => replies[n - 1];
  const gateway = await start({ route: { expect: EXPECT, deliver: "http", deliver_extra: { url: receiver.url } } });
  await gateway.post("r", `{"message": "m", "id": ${BIG}}`);
  const { raw, body } = await receiver.calls.nth(1);
  expect(body.reply).toBe(`{\n  "id": ${BIG},\n  "verdict": "go"\n}`);
  expect(raw).toContain(`"result":${body.reply}`);
  const [told, , nudge] = transcriptOf(model.requests.items[1]);
  expect(told).toMatch(new RegExp(`JSON Schema: .*"required".*id must be exactly.*${BIG}`, "s"));
  expect(nudge).toContain(
    `id must equal the event's value, ${BIG}; verdict must be equal to one of the allowed values`,
  );

  const { body: idless } = await gateway.post("r", { message: "m" }, WAIT);
  expect(idless).toMatchObject({ state: "parked", cause: expect.stringContaining("expect.echo.id") });
  expect(model.requests.items).toHaveLength(3);
});

test("attempts are counted across a kill, and an invented id gets out by no path", async ({
  home,
  start,
  configure,
  model,
  telegram,
}) => {
  model.respond = (_, n) => (n === 3 ? never : '{"id": "invented"}');
  const first = await start({ route: { expect: { echo: { id: "{id}" } } } });
  const { body: receipt } = await first.post("r", { message: "m", id: "real" });
  await model.requests.nth(3);
  await first.stop("SIGKILL");
  const gateway = await home.start();
  const parked = await look(gateway, receipt, WAIT);
  expect(parked).toMatchObject({ state: "parked", cause: expect.stringContaining("no valid reply in 3 attempts") });
  expect(JSON.stringify(parked)).not.toContain("invented");
  expect(model.requests.items).toHaveLength(4);

  // Not even when the check is taken off the route before the retry.
  configure();
  model.respond = () => "asked anew";
  await home.run("inbox", "retry", receipt.turn_id);
  expect((await telegram.messages.nth(1)).text).toBe("asked anew");
});

test("a bad key shuts its route alone, and config check and the doctor name it", async ({ home, start }) => {
  const url = (url, secret) => ({ deliver: "http", deliver_extra: { url, secret } });
  const cases = [
    [{ panel: { profiles: ["defualt"] } }, 'panel.profiles: there is no profile "defualt". Did you mean "default"?'],
    [{ panel: { profiles: ["default"], quorum: 2 } }, "panel.quorum: 2 is more than the 1"],
    [{ panel: { profiles: ["default", "default"] } }, "panel.profiles: "],
    [{ panel: { profiles: ["default"], deadline: "soon" } }, "panel.deadline: "],
    [{ expect: { schema: { type: "objekt" } } }, "expect.schema: it is no valid JSON Schema: type must be"],
    [{ expect: { schema: { requried: ["a"] } } }, "expect.schema: it is no valid JSON Schema: unknown keyword"],
    [{ expect: { schema: { $async: true } } }, "expect.schema: "],
    [{ expect: { ecko: {} } }, 'expect: "ecko" is not one of'],
    [{ expect: {}, deliver_only: true }, "expect: it needs a model"],
    [{ coalesce: { window_seconds: 5 } }, "coalesce.key: "],
    [{ cron_job: "j", deliver_only: true }, "cron_job: it cannot be used with deliver_only"],
    [url("http://{host}/x"), "deliver_extra.url: a placeholder may fill in the path"],
    [url("http://127.0.0.1{path}"), "deliver_extra.url: a placeholder may fill in the path"],
    [url("http://\\/{host}/x"), "deliver_extra.url: a placeholder may fill in the path"],
    [url("{url}"), "deliver_extra.url: a placeholder may fill in the path"],
    [url(), "deliver_extra.url: the http target needs one"],
    [url("http://127.0.0.1/", "${UNSET}"), "deliver_extra.secret: ${UNSET} is not set"],
    [{ deliver: ["log", url("http://127.0.0.1/", "whsec_!")] }, "deliver.1.deliver_extra.secret: "],
  ];
  const routes = Object.fromEntries(cases.map(([route], at) => [`bad${at}`, route]));
  const gateway = await start({ routes: { ...routes, later: { panel: { profiles: ["later"] } } } });
  const [check, doctor] = await Promise.all([home.run("config", "check"), home.run("doctor", "--json")]);
  for (const [at, [, words]] of cases.entries()) {
    const message = `Route "bad${at}" is shut. ${words}`;
    expect((await gateway.post(`bad${at}`)).status).toBe(403);
    expect(check.stdout + check.stderr).toContain(message);
    // An unset variable is the doctor's own finding, which this one yields to.
    if (!words.includes("UNSET")) expect(doctor.stdout).toContain(JSON.stringify(message).slice(1, -1));
  }
  expect([check.code, (await gateway.post("r")).status, (await gateway.post("later")).status]).toEqual([1, 202, 403]);
  home.write("profiles/later/config.yaml", {});
  expect((await gateway.post("later")).status).toBe(202);
});
