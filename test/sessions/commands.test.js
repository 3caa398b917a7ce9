import { statSync } from "node:fs";
import { expect } from "vitest";
import { finishClosing } from "../../src/base/sqlite.ts";
import { ledgerRows, storesHolding } from "../support/ledger.js";
import { MODEL_KEY, range, test } from "../support/world.js";
import { imported } from "./support.js";

const ago = (days) => ({ started_at: Date.now() / 1000 - days * 86_400 });
const idsOf = async (home) => (await ledgerRows(home, "SELECT id FROM sessions ORDER BY id")).map(({ id }) => id);

test("sessions are listed, shown, renamed, counted and exported, with token use and without secrets", async ({
  home,
  configure,
  model,
}) => {
  configure();
  expect(await home.run("sessions", "list")).toMatchObject({ code: 0, stdout: "No sessions.\n" });
  await imported(home, (state) => {
    state.session("old_1", ["first \u001b[2J words"], {
      ...ago(2),
      source: "telegram",
      input_tokens: 1000,
      cache_read_tokens: 500,
    });
    state.session("old_2", [], { ...ago(3), source: "telegram" });
  });
  model.respond = (_, n) => (n === 1 ? { calls: [{ name: "todo", args: {} }] } : `reply ${n}`);
  await home.run("chat", { input: `my key is ${MODEL_KEY}\noops\n/undo\n` });

  const listed = await home.run("sessions", "list", "--limit", "2");
  expect(listed.stdout).toMatch(
    /^ID .*\n(\S+) +cli .* 6 +54 +my key is \*{8}\nold_1 +telegram .* 1 +1,500 +first \\x1b\[2J words\n$/,
  );
  expect(listed.stderr).toContain("There are more");
  const id = /\n(\S+)/.exec(listed.stdout)[1];
  expect((await home.run("sessions", "rename", id.slice(0, 10), "My", "chat")).code).toBe(0);
  const shown = (await home.run("sessions", "show", "My chat")).stdout;
  expect(shown).toMatch(
    /Tokens +33 in \(0 cached\), 21 out.*my key is \*{8}.*→ todo \{\}.*tool todo.*reply 2.*user \(taken back\)\n {2}oops/s,
  );
  expect(await home.json("sessions", "show", "old_1")).toMatchObject({
    id: "old_1",
    input_tokens: 1500,
    messages: [{ role: "user" }],
  });
  expect(await home.json("sessions", "stats")).toMatchObject({
    ...{ sessions: 3, messages: 7, tool_calls: 1, input_tokens: 1533, output_tokens: 21, cached_tokens: 500 },
    sources: [{ source: "cli" }, { source: "telegram", sessions: 2 }],
  });

  expect(await home.json("sessions", "export", home.path("out.jsonl"), "--source", "cli")).toMatchObject({
    sessions: 1,
  });
  const { title, messages } = JSON.parse(home.read("out.jsonl"));
  expect([title, messages[0].content]).toEqual(["My chat", "my key is ********"]);
  expect(messages[1].tool_calls).toEqual([
    { id: messages[2].tool_call_id, type: "function", function: { name: "todo", arguments: "{}" } },
  ]);
  expect(statSync(home.path("out.jsonl")).mode & 0o777).toBe(0o600);

  const refusals = [
    [["show", "old_"], 1, "could mean old_1, old_2"],
    [["rename", "old_1", "x".repeat(101)], 1, "1 to 100 characters"],
    [["export", home.path("kerux.db")], 1, "named like a database"],
    [["delete", "old_1"], 1, "Nothing was deleted"],
    [["prune", "--older-than", "soon"], 2, "number of days"],
  ];
  for (const [args, code, cause] of refusals)
    expect(await home.run("sessions", ...args)).toMatchObject({ code, stderr: expect.stringContaining(cause) });
  expect(await idsOf(home)).toHaveLength(3);
});

test("deleting a chat leaves none of its text in the ledger or the index, and later messages are still found", async ({
  home,
  start,
  model,
  telegram,
}) => {
  const script = [
    { calls: [{ name: "clarify", args: { question: "Which zebraquest?" } }] },
    { calls: [{ name: "delegate_task", args: { goal: "zebratask" } }] },
    "zebrachild",
    `zebrareply ${"long ".repeat(700)} 斑马`,
  ];
  model.respond = (_, n) => script[n - 1] ?? "fine";
  const gateway = await start({ TELEGRAM_ALLOWED_USERS: "42" });
  await telegram.ask("zebraprompt");
  const [{ id }] = await ledgerRows(home, "SELECT id FROM sessions");
  expect(await home.run("sessions", "delete", id, "-y")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("kerux inbox cancel"),
  });
  await telegram.ask("zebraanswer");
  await telegram.ask("/title zebratitle");
  await gateway.stop();
  expect(await home.json("sessions", "search", "zebra")).toHaveLength(8);
  expect(await storesHolding(home, "zebra")).toEqual(["index", "ledger"]);

  expect(await home.run("sessions", "delete", id, { input: "y\n" })).toMatchObject({ code: 0 });
  expect(await idsOf(home)).toEqual([]);
  await finishClosing();
  for (const text of ["zebra", "ebr", "斑"]) expect(await storesHolding(home, text), text).toEqual([]);
  const [{ id: turn }] = await ledgerRows(home, "SELECT id FROM turns ORDER BY position LIMIT 1");
  expect((await home.run("inbox", "show", turn)).code).toBe(0);

  // Its steps were the newest, so their ids are the ones that SQLite would use again.
  await home.run("chat", "-q", "giraffe");
  expect(await home.json("sessions", "search", "giraffe OR zebra")).toMatchObject([{ snippet: "giraffe" }]);
});

test("prune takes idle sessions, keeps those with parked or owed work, and a repeat is still known", async ({
  home,
  start,
  model,
  telegram,
}) => {
  await imported(home, (state) => {
    state.session(
      "ancient",
      range(400).map((at) => `walrus ${at}`),
      ago(100),
    );
    state.session("lasting", ["begun long ago"], ago(100)).append("lasting", ["and used today"]);
    state.session("other", ["seal"], { ...ago(100), source: "telegram" });
  });
  expect(await home.json("sessions", "prune", "--dry-run")).toMatchObject({ found: 2, deleted: [] });
  expect(await home.json("sessions", "prune", "--source", "cli", "-y")).toMatchObject({ deleted: ["ancient"] });
  expect(await storesHolding(home, "walrus")).toEqual([]);

  model.respond = ({ user }) => (user.includes("parks") ? { status: 400 } : user.includes("owes") ? "owed" : "fine");
  telegram.intercept = ({ text }) =>
    text === "owed" && { status: 429, description: "Slow down", parameters: { retry_after: 900 } };
  const gateway = await start();
  const sent = await gateway.post("r", { message: "ends" });
  await gateway.logged("Reply sent");
  const [parked, owed] = [await gateway.post("r", { message: "parks" }), await gateway.post("r", { message: "owes" })];
  await Promise.all([telegram.calls.nth(2), gateway.logged(/parked/i)]);
  const outcome = await home.json("sessions", "prune", "--older-than", "0", "--yes");
  expect(outcome.deleted).toHaveLength(3);
  expect(await idsOf(home)).toEqual(outcome.kept.map(({ id }) => id).sort());
  const kept = await ledgerRows(home, "SELECT delivery_id FROM turns WHERE session IS NOT NULL ORDER BY position");
  expect(kept.map(({ delivery_id }) => delivery_id)).toEqual([parked.id, owed.id]);
  expect((await gateway.post("r", { message: "ends" }, { id: sent.id })).body.status).toBe("duplicate");
  expect((await home.json("import")).profiles).toMatchObject([{ deleted_sessions: 3, new_messages: 0 }]);
});
