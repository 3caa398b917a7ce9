import { once } from "node:events";
import { cpSync, existsSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { finishClosing } from "../../src/base/sqlite.ts";
import { copyHermesHome } from "../support/hermes-home.js";
import { HermesState } from "../support/hermes-state.js";
import { ledgerRows, storesHolding } from "../support/ledger.js";
import { preload } from "../support/surgery.js";
import { MODEL_KEY, onPostgres, range, test } from "../support/world.js";
import { asHermes, hermesFiles, imported, routesOf, stepsOf } from "./support.js";

const DM = "agent:main:telegram:dm:42";
const route = (session_id, chat_id = "42", origin = {}) => ({
  session_id,
  origin: { platform: "telegram", chat_type: "dm", chat_id, ...origin },
});
const long = (count) => range(count).map((at) => `message ${at} ${"filler ".repeat(40)}`);

test.for([
  ["v0.11", 32, 7],
  ["v0.16", 34, 7],
  ["v0.18", 33, 6],
])(
  "the %s home imports with its counts, unchanged, and its CJK text is found",
  async ([version, messages, untitled], { home }) => {
    copyHermesHome(home, version);
    const before = hermesFiles(home);
    const { profiles } = await home.json("import");
    const reviewers = version === "v0.18" ? [1, 2, 3] : [];
    expect(profiles).toMatchObject([
      { profile: "default", sessions: 14, new_sessions: 14, messages, new_messages: messages, routes: 4, problems: [] },
      ...reviewers.map((n) => ({ profile: `reviewer${n}`, sessions: 3, messages: 12, routes: 2, kept_routes: 2 })),
    ]);
    const counts = `SELECT count(*) AS sessions, sum(messages) AS messages, count(*) FILTER (WHERE messages = 0) AS empty,
    count(*) FILTER (WHERE messages > 0 AND title IS NULL) AS untitled FROM sessions WHERE profile = 'default'`;
    expect(await ledgerRows(home, counts)).toEqual([{ sessions: 14, messages, empty: 2, untitled }]);
    expect(await routesOf(home)).toHaveProperty(["agent:main:telegram:dm:4242"]);
    const hits = await home.json("sessions", "search", "金价", "止损位", "価格", "금");
    expect(hits.map(({ snippet }) => snippet)).toEqual(range(2).map(() => expect.stringContaining("黄金价格今天上涨")));
    expect(hermesFiles(home)).toEqual(before);
  },
);

test("every form of message is kept, and a session with malformed calls works when it is resumed", async ({
  home,
  configure,
  model,
}) => {
  configure();
  const parts = [
    { type: "text", text: "what is this?" },
    { type: "image_url", image_url: { url: "data:image/png;base64,iVBORw0KGgo=" } },
    { type: "input_audio" },
  ];
  const calls = [
    { id: "a", type: "function", function: { name: "", arguments: "{not json" } },
    { name: "terminal", arguments: { command: "ls" } },
    { id: "c", function: { name: "todo", arguments: "[1]" } },
  ];
  await imported(home, (state) =>
    state.session(
      "odd",
      [
        { role: "user", content: "summarised away", active: 0, compacted: 1 },
        { role: "session_meta" },
        { role: "system", content: "an old system prompt" },
        { role: "user", content: `\0json:${JSON.stringify(parts)}` },
        { role: "assistant", tool_calls: JSON.stringify(calls) },
        { role: "tool", content: `nul\0inside ${MODEL_KEY}`, tool_call_id: "a", tool_name: "terminal" },
        { role: "tool", content: "of no call", tool_call_id: "zzz" },
        { role: "assistant", content: " ", tool_calls: "[{broken" },
        { role: "user", content: "taken back", active: 0 },
        { role: "assistant", content: "the end", timestamp: "yesterday" },
      ],
      { input_tokens: 10, cache_read_tokens: 100, cache_write_tokens: 5, output_tokens: 7 },
    ),
  );
  expect(await storesHolding(home, MODEL_KEY)).toEqual([]);
  const exported = JSON.parse((await home.run("sessions", "export", "-")).stdout);
  expect(exported).toMatchObject({ id: "odd", message_count: 10, input_tokens: 15, cache_read_tokens: 100 });
  expect(exported.messages.map(({ role, content, active }) => [role, content, active])).toEqual([
    ["user", "summarised away", 1],
    ["session_meta", "", 1],
    ["system", "an old system prompt", 1],
    ["user", [{ type: "text", text: "what is this?\n[image]\n[input_audio]" }, parts[1]], 1],
    ["assistant", "", 1],
    ["tool", "nul\0inside ********", 1],
    ["tool", "of no call", 1],
    ["assistant", " ", 1],
    ["user", "taken back", 0],
    ["assistant", "the end", 1],
  ]);

  expect(await home.run("chat", "-r", "odd", "-q", "go on")).toMatchObject({ code: 0, stdout: "ok\n" });
  expect(model.requests.items).toHaveLength(1);
  const sent = JSON.stringify(model.requests.items[0].body.messages);
  expect(sent).toMatch(/what is this\?.*unnamed_tool.*nul.*the end.*go on/);
  expect(sent).not.toMatch(/summarised away|old system prompt|taken back|of no call/);
});

test("a repeated import follows whatever Hermes has done since, without duplicates", async ({ home }) => {
  await imported(home, (state) => {
    for (const id of ["grows", "rewound", "rewritten", "compacted", "renamed", "deleted"])
      state.session(id, ["q", "a", "q", "b"], { title: id, output_tokens: 5 });
    state.session("holed", ["one", "three"]);
  });
  await home.run("sessions", "rename", "renamed", "mine");
  await home.run("sessions", "delete", "deleted", "-y");
  const report = await imported(home, (state) => {
    state.append("grows", ["q", "c"]).append("deleted", ["more"]).session("later", ["new"]);
    state.exec(`UPDATE sessions SET title = 'theirs ' || id, output_tokens = 8;
      UPDATE messages SET active = 0 WHERE session_id = 'rewound' AND content = 'b';
      UPDATE messages SET active = 0, compacted = 1 WHERE session_id = 'compacted';
      DELETE FROM messages WHERE session_id IN ('rewritten', 'holed')`);
    state.append("rewritten", ["q", "a", "q", "retried"]).append("compacted", ["summary", "b"]);
    state.append("holed", ["one", { content: "two", role: "user" }, { content: "three", role: "assistant" }]);
  });
  expect(report).toMatchObject({ sessions: 8, new_sessions: 1, deleted_sessions: 1, new_messages: 7 });
  const [live, kept] = ["message", "archived"].map(
    (type) =>
      (...texts) =>
        texts.map((text) => `${type}: ${text}`),
  );
  const expected = {
    grows: live("q", "a", "q", "b", "q", "c"),
    rewound: [...live("q", "a", "q"), ...kept("b")],
    rewritten: [...live("q", "a", "q"), ...kept("b"), ...live("retried")],
    compacted: [...kept("q", "a", "q", "b"), ...live("summary", "b")],
    holed: live("one", "two", "three"),
    deleted: [],
  };
  for (const [id, steps] of Object.entries(expected)) expect(await stepsOf(home, id), id).toEqual(steps);
  expect(
    await ledgerRows(
      home,
      "SELECT title, messages, output_tokens FROM sessions WHERE id IN ('grows', 'renamed') ORDER BY id",
    ),
  ).toEqual([
    { title: "theirs grows", messages: 6, output_tokens: 8 },
    { title: "mine", messages: 4, output_tokens: 8 },
  ]);
  expect(await home.json("sessions", "search", "three")).toHaveLength(1);
});

// The kill comes from a hook in SQLite's driver.
test.skipIf(onPostgres)(
  "an import that is killed in the middle of a session is completed by the next, beside a gateway",
  async ({ home, start, telegram }) => {
    await asHermes(home, (state) => state.session("first", ["a"]).session("big", long(3000)).session("last", ["z"]));
    const gateway = await start();
    expect(gateway.banner).toContain("Profile default has Hermes history that has not been imported. `kerux import`");
    expect(home.log().filter(({ msg }) => msg.includes("kerux import"))).toHaveLength(1);

    const killed = home.spawn(["import"], { node: preload("kill-in-import.js") });
    expect(await once(killed, "exit")).toEqual([null, "SIGKILL"]);
    const half = (await stepsOf(home, "big")).length;
    expect(half).toBeGreaterThan(0);
    expect(half).toBeLessThan(3000);

    let posted = 0;
    let isImporting = true;
    const importing = home.run("import").finally(() => (isImporting = false));
    while (isImporting && posted < 20) {
      expect((await gateway.post("r")).status).toBe(202);
      await telegram.messages.nth(++posted);
    }
    const added = (3001 - half).toLocaleString("en-US");
    expect(await importing).toMatchObject({
      code: 0,
      stdout: `Profile default: 3 sessions (1 new), 3,002 messages (${added} new), 0 routes (0 in effect).\n`,
    });
    expect(await stepsOf(home, "big")).toEqual(long(3000).map((text) => `message: ${text}`));

    await gateway.stop();
    await asHermes(home, (state) => state.exec("UPDATE sessions SET title = id"));
    expect((await home.start()).banner).not.toContain("kerux import");
    await asHermes(home, (state) => state.append("last", ["news"]));
    expect((await home.run("sessions", "stats")).stderr).toContain("`kerux import`");
  },
);

test("routes lead to the session in which each chat went on, unless Kerux has moved on", async ({
  home,
  start,
  model,
  telegram,
}) => {
  const ended = (end_reason) => ({ ended_at: Date.now() / 1000 - 30, end_reason });
  const group = { chat_type: "group", user_id: "7" };
  home.write("sessions/sessions.json", {
    _README: "no route",
    [DM]: route("root"),
    "agent:main:telegram:dm:43": route("stale", "43"),
    "agent:main:telegram:dm:44": route("closed", "44"),
    "agent:main:telegram:dm:45": route("missing", "45"),
    "agent:main:telegram:dm:46": route("stale", "46"),
    "agent:main:telegram:dm:47": { ...route("stale", "47"), suspended: true },
    "agent:default:telegram:group:-5": route("group", -5, group),
    "agent:main:slack:dm:a:b": { session_id: "bare" },
  });
  await asHermes(home, (state) => {
    state.session("root", ["long ago"], ended("compression"));
    state.session("middle", ["summary 1"], { parent_session_id: "root", ...ended("compression") });
    state.session("tip", ["my name is Ada", "noted"], { parent_session_id: "middle" });
    state.session("child", ["task"], { parent_session_id: "middle", model_config: '{"_delegate_from": "middle"}' });
    state.session("closed", ["bye"], ended("session_reset"));
    for (const id of ["stale", "table", "group", "bare"]) state.session(id, [id]);
    state.exec("CREATE TABLE gateway_routing (scope TEXT, session_key TEXT, entry_json TEXT, updated_at REAL)");
    const row = (id, updated_at) => ({
      session_key: "agent:main:telegram:dm:46",
      entry_json: JSON.stringify(route(id, "46")),
      updated_at,
    });
    state.insert("gateway_routing", [row("table", 2), row("stale", 1)]);
  });
  await start({ TELEGRAM_ALLOWED_USERS: "42,43", session_reset: { mode: "none" } });
  await telegram.ask("hello", { from: 43 });
  const own = (await routesOf(home))["agent:main:telegram:dm:43"];

  expect((await home.json("import")).profiles).toMatchObject([{ routes: 8, kept_routes: 4, problems: [] }]);
  expect(await routesOf(home)).toEqual({
    [DM]: "tip",
    "agent:main:telegram:dm:43": own,
    "agent:main:telegram:dm:46": "table",
    "agent:main:telegram:group:-5:7": "group",
    "agent:main:slack:dm:a:b": "bare",
  });
  expect(await ledgerRows(home, "SELECT source, parent FROM sessions WHERE id = 'child'")).toEqual([
    { source: "subagent", parent: "default/middle" },
  ]);
  await telegram.ask("who am I?");
  expect(model.requests.items.at(-1).user).toBe("my name is Ada");

  for (const from of [42, 43]) await telegram.ask("/new", { from });
  expect((await home.json("import")).profiles).toMatchObject([{ kept_routes: 3, new_messages: 0 }]);
  expect(Object.values(await routesOf(home)).sort()).toEqual(["bare", "group", "table"]);
});

test("of a 0.11 session the longer copy wins, and a bad line costs only itself", async ({ home }) => {
  await asHermes(home, (state) => {
    state.session("short-db", ["q"]).session("short-file", ["q", "a"]);
    state.exec("ALTER TABLE messages DROP active; ALTER TABLE messages DROP compacted");
  });
  const line = (role, content, rest) =>
    JSON.stringify({ role, content, timestamp: "2026-03-01T10:00:00.123456", ...rest });
  home.write(
    "sessions/short-db.jsonl",
    `\uFEFF${line("user", "q")}\r\n\r\n${line("assistant", [{ type: "text", text: "a" }])}\r\n`,
  );
  home.write("sessions/short-file.jsonl", line("user", "other"));
  home.write(
    "sessions/only-file.jsonl",
    [line("session_meta", null, { platform: "telegram" }), line("user", "q"), '{"role": "assi'].join("\n"),
  );
  home.write("sessions/sessions.json", "{ broken");
  home.env.TZ = "Asia/Tokyo";
  for (const fresh of [6, 0]) {
    const { code, stdout } = await home.run("import", "--json");
    expect(code).toBe(1);
    expect(JSON.parse(stdout).profiles).toMatchObject([
      {
        sessions: 3,
        messages: 6,
        new_messages: fresh,
        problems: [
          expect.stringMatching(/sessions\.json:1:3: invalid JSON.*begin new sessions/),
          expect.stringMatching(/only-file.jsonl has 1 line .* line 3/),
        ],
      },
    ]);
  }
  for (const id of ["short-db", "short-file"]) expect(await stepsOf(home, id)).toEqual(["message: q", "message: a"]);
  expect(await ledgerRows(home, "SELECT source, started_at FROM sessions WHERE id = 'only-file'")).toEqual([
    { source: "telegram", started_at: Date.parse("2026-03-01T01:00:00.123Z") },
  ]);
});

test("losing state.db takes nothing from what was imported, even where an old transcript is left", async ({ home }) => {
  home.write("sessions/s.jsonl", '{"role": "user", "content": "q"}\n');
  await imported(home, (state) => state.session("s", ["q", "a"], { title: "Kept", output_tokens: 5 }));
  home.write("state.db", "not a database ".repeat(500));
  expect((await home.run("import")).code).toBe(1);
  expect(await stepsOf(home, "s")).toEqual(["message: q", "message: a"]);
  expect(await ledgerRows(home, "SELECT title, output_tokens FROM sessions")).toEqual([
    { title: "Kept", output_tokens: 5 },
  ]);
});

test("a damaged file gives what can be read, and the rest comes once it is restored", async ({ home }) => {
  const damages = {
    default: (path, bytes) => {
      const page = bytes.indexOf("message 100 ") & ~4095;
      writeFileSync(path, Buffer.from(bytes).fill(0xff, page, page + 4096));
    },
    cut: (path) => truncateSync(path, statSync(path).size >> 1),
    garbage: (path) => writeFileSync(path, "not a database ".repeat(500)),
    twice: (path) => {
      const state = new HermesState(path);
      state.db.enableDefensive(false);
      state
        .exec(
          "PRAGMA writable_schema = ON; INSERT INTO sqlite_master SELECT * FROM sqlite_master WHERE name = 'idx_messages_session'",
        )
        .close();
    },
    unsettled: () => home.write("profiles/unsettled/config.yaml", "model: [\n"),
  };
  await asHermes(home, (state) => state.session("s", long(300)));
  const sound = readFileSync(home.path("state.db"));
  const fileOf = (profile) => (profile === "default" ? "state.db" : `profiles/${profile}/state.db`);
  for (const [profile, damage] of Object.entries(damages))
    damage(home.write(fileOf(profile), sound).path(fileOf(profile)), sound);
  await finishClosing();

  const { code, stdout } = await home.run("import", "--json");
  const {
    default: holed,
    cut,
    garbage,
    twice,
    unsettled,
  } = Object.fromEntries(JSON.parse(stdout).profiles.map((report) => [report.profile, report]));
  expect(code).toBe(1);
  const [, from, to] = /damaged .* table messages, rows (\d+) to (\d+) could not be read/
    .exec(holed.problems[0])
    .map(Number);
  expect(to - from).toBeLessThan(15);
  expect(await stepsOf(home, "s")).toEqual(
    long(300)
      .toSpliced(from - 1, to - from + 1)
      .map((text) => `message: ${text}`),
  );
  expect(cut.new_messages).toBeGreaterThan(50);
  const lost = Array.from(cut.problems[0].matchAll(/(\d+) to (\d+)/g), ([, first, last]) => last - first + 1);
  expect(lost.reduce((sum, count) => sum + count, cut.new_messages)).toBe(300);
  expect(garbage.problems).toEqual([expect.stringContaining("file is not a database")]);
  expect(twice).toMatchObject({ new_messages: 300, problems: [] });
  expect(unsettled.problems).toEqual([expect.stringMatching(/Nothing was imported.*config.yaml/)]);

  home.write("state.db", sound);
  expect((await home.json("-p", "default", "import")).profiles).toMatchObject([
    { new_messages: to - from + 1, problems: [] },
  ]);
  expect(await stepsOf(home, "s")).toEqual(long(300).map((text) => `message: ${text}`));
});

test("another folder is read with what its WAL holds, and an id that Kerux uses is left alone", async ({
  home,
  configure,
}) => {
  configure();
  expect(await home.run("import")).toMatchObject({ code: 1, stderr: expect.stringContaining("has no state.db") });
  expect(existsSync(home.path("kerux.db"))).toBe(false);
  await home.run("chat", "-q", "hello");
  const [{ id }] = await ledgerRows(home, "SELECT id FROM sessions");

  // A copy of an open database is what a killed Hermes leaves behind.
  const live = new HermesState(join(home.base, "live/state.db")).session(id, ["only in the WAL"]);
  const copy = home.spawn([], { command: ["cp", "-r", join(home.base, "live"), home.path("old")] });
  await once(copy, "exit");
  cpSync(home.path("old"), home.path("old-too/profiles/work"), { recursive: true });
  const before = hermesFiles(home);
  expect((await home.json("import", home.path("old"))).profiles).toMatchObject([{ new_messages: 1, problems: [] }]);
  expect(await stepsOf(home, `${id}-hermes`)).toEqual(["message: only in the WAL"]);
  expect(hermesFiles(home)).toEqual(before);

  live.append(id, ["from a running Hermes"]);
  expect((await home.json("import", join(home.base, "live"))).profiles).toMatchObject([
    { new_messages: 1, problems: [] },
  ]);
  live.close();
  expect((await home.run("import", home.path("old-too"))).stderr).toContain("`kerux profile create work`");
});
