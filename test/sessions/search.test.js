import { fork } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect } from "vitest";
import { connect } from "../../src/base/sqlite.ts";
import { placeOf } from "../support/ledger.js";
import { MODEL_KEY, onPostgres, range, test } from "../support/world.js";
import { asHermes, imported, openIndex, recall, SEARCHING_ROUTE, sessionsIn } from "./support.js";

const DAY = 86_400;
const TEXTS = {
  deploy: "The deployment of config.yaml failed: do NOT merge it.",
  cat: "A cat sat on the Café's roof 🙂",
  concat: "Concatenate them, said the dog -> twice",
  zh: "黄金价格今天上涨了。你好吗？GPT模型很好",
  split: "你，好",
  ja: "東京タワーへ行きました。ｶﾀｶﾅ",
  ko: "금 가격이 안정적입니다",
  ru: "Развёртывание прошло",
  piled: `Жар${"\u0301\u0316\uff9e".repeat(100_000)}птица`,
  hash: "commit 3fa85f6457174562b3fc2c963f66afa6 has nul\0inside and c++",
};

/** test/cluster/search.test.js has the like for PostgreSQL. */
const testOfTheFile = test.skipIf(onPostgres);

const idsIn = ({ hits }) => hits.map(({ session }) => session.replace("default/", ""));

test("words, parts of words, CJK and operators find what they should, and no text is an error", async ({ home }) => {
  await imported(home, (state) => {
    for (const [id, text] of Object.entries(TEXTS)) state.session(id, [text]);
    const call = { id: "1", function: { name: "write_file", arguments: '{"text": "one\\nsecond \\u6f22\\u5b57"}' } };
    state.session("call", [{ role: "assistant", tool_calls: JSON.stringify([call]) }]);
    state.session("many", [
      range(150)
        .map((at) => `xyzzy${at}`)
        .join(" "),
    ]);
  });
  const search = await openIndex(placeOf(home));
  const cases = {
    deploy: [
      "DEPLOYMENT",
      "deploy",
      "ployme",
      "de*",
      "config.yaml",
      "nfig.yam",
      "failed AND merge",
      '"of config"',
      "do NOT merge",
      '"failed',
      "failed:",
      "(failed)",
      "**failed**",
    ],
    cat: ["cafe", "CAFÉ", "cafe\u0301", "🙂", "roof cat", "cat NOT dog", "cat AND NOT dog", "roof OR nothing"],
    "cat concat": ["cat"],
    concat: ["->", "-", "dog NOT roof"],
    zh: ["黄", "金价", "价格今天上", "你好", "gpt模", "黄金 上涨", "涨了。你"],
    split: ["你，好"],
    piled: ["жарптица"],
    ja: ["東", "タワ", "ー", "きまし", "カタカナ", "ﾀﾜｰ"],
    ko: ["가격", "금", "안정"],
    ru: ["РАЗВЁРТЫВАНИЕ", "вёрты"],
    hash: ["3fa85f6", "inside", "nul\0inside", "c++", "AND"],
    call: ["second", "漢字", "write_file", '"'],
    "": ['"config of"', "金格", "了你", "roof dog", "§", "\0", "*", "NEAR(a b)", "text:cat", "^", "%", "profile"],
  };
  for (const [ids, queries] of Object.entries(cases)) {
    for (const query of queries) expect(idsIn(await search(query)).join(" "), query).toBe(ids);
  }
  expect((await search("xyzz")).caveats).toEqual([expect.stringContaining("too many words")]);
  expect(idsIn(await search("cat ".repeat(2400)))).toEqual(["cat"]);
  expect(idsIn(await search(`roof${" NOT x".repeat(1500)}`))).toEqual(["cat"]);

  const syntax = fc.constantFrom(
    ...'" " * ( ) : ^ - + , { } \' \\ % _ [ ? AND OR NOT NEAR cat 金 \0 \ud800'.split(" "),
    " ",
    " ",
  );
  const hostile = fc.array(fc.oneof(syntax, syntax, fc.string({ unit: "binary", maxLength: 3 })), { maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(hostile, async (pieces) => (await search(pieces.join(""))).hits.length <= 20),
    { seed: 4, numRuns: onPostgres ? 200 : 1500 },
  );
  for (const id of ["zh", "ja", "ko"]) {
    for (const from of range(12)) {
      for (const length of [1, 2, 3, 5]) {
        const part = TEXTS[id].slice(from, from + length);
        if (/^[^A-Z]+$/.test(part.trim())) expect(idsIn(await search(part)), part).toContain(id);
      }
    }
  }
});

test("results are ranked, ordered by time and not by import, filtered, and never spell out a secret", async ({
  home,
}) => {
  const ago = (days) => ({ started_at: Date.now() / 1000 - days * DAY });
  await imported(home, (state) => {
    state.session("today", [`${"padding ".repeat(100)} apple ${"padding ".repeat(100)}`], ago(0));
    state.session(
      "flood",
      range(450).map(() => "an apple a day"),
      { ...ago(5), source: "telegram" },
    );
    state.session("ancient", ["apple pie", "the key is hunter2-secret-value, keep it"], ago(900));
  });
  const search = await openIndex(placeOf(home));
  const one = async (options) => idsIn(await search("apple", { limit: 1, ...options }))[0];
  expect([await one(), await one({ order: "newest" }), await one({ order: "oldest" })]).toEqual([
    "flood",
    "today",
    "ancient",
  ]);
  expect(idsIn(await search("apple", { oncePerSession: true, order: "newest" }))).toEqual([
    "today",
    "flood",
    "ancient",
  ]);
  expect(idsIn(await search("apple", { source: "cli" }))).toEqual(["ancient", "today"]);
  expect((await search("apple", { roles: ["assistant"], limit: 1000 })).hits).toHaveLength(225);
  expect((await search("apple", { profile: "other" })).hits).toEqual([]);
  expect((await search("apple", { order: "newest" })).hits[0].snippet).toMatch(/^….{50,70}apple.{150,200}…$/);

  const secrets = ["hunter2-secret-value"];
  expect((await search("keep", { secrets })).hits[0].snippet).toBe("the key is ********, keep it");
  for (const guess of ["hunter2", "hunter2-sec*", "unter"])
    expect((await search(guess, { secrets })).hits, guess).toEqual([]);
});

test("session_search discovers, reads, scrolls and browses in Hermes's shapes", async ({ home, start, model }) => {
  const gateway = await start(SEARCHING_ROUTE);
  home.write("profiles/work/.env", "WORK_TOKEN=work-secret-000\n");
  await asHermes(home, (state) => state.session("theirs", ["needle work-secret-000"]), "profiles/work/state.db");
  await imported(home, (state) => {
    const talk = range(40).map((at) => (at === 24 ? `the needle 价格 ${"x".repeat(3000)}` : `line ${at}`));
    state.session("long", talk, { title: "A long talk", model: "m", started_at: 1e9 });
    state.session("tools", ["run it", { role: "tool", content: "needle in output" }], { started_at: 1.1e9 });
    state.session("child", ["needle"], { source: "subagent" });
  });
  const [found, withTools, theirs, none, read, browse, ...refused] = await recall(gateway, model, [
    { query: "价", window: 1, session_id: "" },
    { query: "needle", role_filter: "user, tool", sort: "newest", limit: "99" },
    { query: "needle", profile: "work" },
    { query: "hello" },
    { session_id: "long" },
    {},
    ...[{ session_id: "nope" }, { query: "a", role_filter: "boss" }, { profile: "../x" }, { around_message_id: 3 }],
    ...[{ session_id: "tools", around_message_id: 3 }, { query: "a".repeat(10_001) }],
  ]);
  const contents = (messages) => messages.map(({ content }) => content);
  const [hit] = found.results;
  expect(found).toMatchObject({ success: true, mode: "discover", count: 1 });
  expect(hit).toMatchObject({
    session_id: "long",
    title: "A long talk",
    model: "m",
    source: "cli",
    matched_role: "user",
  });
  expect(contents([...hit.bookend_start, ...hit.messages, ...hit.bookend_end])).toEqual([
    ...[
      "line 0",
      "line 1",
      "line 23",
      expect.stringMatching(/^the needle.*\[1514 more characters\]$/),
      "line 25",
      "line 38",
      "line 39",
    ],
  ]);
  expect(sessionsIn(withTools)).toEqual(["tools", "long"]);
  expect(theirs.results).toMatchObject([{ session_id: "theirs", snippet: "needle ********" }]);
  // "hello" is in the session that asks.
  expect(none).toMatchObject({ success: true, count: 0, message: expect.stringContaining("No other session") });
  expect(read).toMatchObject({
    mode: "read",
    message_count: 40,
    truncated: true,
    session_meta: { title: "A long talk" },
  });
  expect(contents(read.messages).slice(18, 22)).toEqual(["line 18", "line 19", "line 30", "line 31"]);
  expect(browse.results).toMatchObject([{ session_id: "tools", preview: "run it" }, { session_id: "long" }]);
  const causes = [
    /no session "nope"/,
    /no role "boss"/,
    /no profile/,
    /needs the session_id/,
    /no message 3/,
    /at most 10,000/,
  ];
  expect(refused.map(({ error }) => error)).toEqual(causes.map((cause) => expect.stringMatching(cause)));

  const [scrolled, earlier] = await recall(gateway, model, [
    { session_id: "long", around_message_id: hit.match_message_id, window: 2 },
    { query: "hello" },
  ]);
  expect(scrolled).toMatchObject({ mode: "scroll", messages_before: 2, messages_after: 2 });
  expect(scrolled.messages[2]).toMatchObject({ anchor: true, content: expect.stringMatching(/x{3000}$/) });
  expect(earlier.results).toMatchObject([{ source: "webhook", snippet: "hello" }]);
});

testOfTheFile(
  "the index costs nothing until it is used, and mends itself under a running gateway",
  async ({ home, start, model }) => {
    const gateway = await start(SEARCHING_ROUTE);
    const index = home.path("kerux-search.db");
    await gateway.post("r", { message: `needle ${MODEL_KEY}` });
    await gateway.logged("Reply sent");
    expect(existsSync(index)).toBe(false);

    const snippets = async () =>
      (await recall(gateway, model, [{ query: "needle" }]))[0].results.map(({ snippet }) => snippet);
    const byCommand = async () =>
      (await home.json("sessions", "search", "needle", "--role", "user")).map(({ snippet }) => snippet);
    const expected = ["needle ********"];
    expect(await Promise.all([byCommand(), snippets(), byCommand()])).toEqual([expected, expected, expected]);
    rmSync(index);
    expect(await snippets()).toEqual(expected);
    // The command empties the WAL as it ends, so that the damage is to pages which are in use.
    await byCommand();
    writeFileSync(index, readFileSync(index).fill(0xab, 3 * 4096));
    expect(await snippets()).toEqual(expected);

    rmSync(index);
    mkdirSync(index);
    expect((await recall(gateway, model, [{ query: "needle" }]))[0].error).toMatch(/search index .* is unusable/);
    rmSync(index, { recursive: true });
    writeFileSync(index, "not a database ".repeat(500));
    expect(await snippets()).toEqual(expected);
  },
);

testOfTheFile("an index of a ledger that has been restored or replaced is built anew", async ({ home }) => {
  await imported(home, (state) => state.session("one", ["pear"]));
  const backup = readFileSync(home.path("kerux.db"));
  await imported(home, (state) => state.session("two", ["plum"]));
  copyFileSync(home.path("kerux-search.db"), home.path("stale-index"));
  home.write("kerux.db", backup);
  await imported(home, (state) =>
    state.exec("UPDATE messages SET content = 'peach', timestamp = 5 WHERE content = 'plum'"),
  );
  copyFileSync(home.path("stale-index"), home.path("kerux-search.db"));
  const hits = await home.json("sessions", "search", "pear OR plum OR peach");
  expect(hits.map(({ snippet }) => snippet).sort()).toEqual(["peach", "pear"]);
});

testOfTheFile("a search that cannot wait for the index says so, and the index goes on", async ({ home, configure }) => {
  configure();
  await imported(home, (state) => state.session("old", ["needle"]));
  await home.run("chat", "-q", "needle");
  const rival = connect(home.path("kerux-search.db"));
  rival.exec("BEGIN IMMEDIATE");
  const worker = fork("dist/sqlite-search.worker.js", [home.path("kerux.db")], {
    serialization: "advanced",
    execArgv: [],
  });
  const ask = (id, patienceMs) =>
    new Promise((resolve) => {
      worker.on("message", (reply) => reply.id === id && resolve(reply.found));
      worker.send({
        id,
        patienceMs,
        query: { profile: "default", text: "needle", limit: 5, order: "oldest", secrets: [] },
      });
    });
  try {
    expect(await ask(1, 0)).toMatchObject({
      hits: [{ session: "default/old" }],
      caveats: [expect.stringContaining("still catching up")],
    });
    rival.close();
    expect(await ask(2, 60_000)).toMatchObject({ hits: [{}, {}], caveats: [] });
  } finally {
    worker.kill();
  }
});
