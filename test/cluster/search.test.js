import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, onTestFinished } from "vitest";
import { connectPostgres, lockNumber } from "../../src/base/postgres.ts";
import { PostgresEngine } from "../../src/sessions/search/postgres/engine.ts";
import { catchUp, imported, openIndex } from "../sessions/support.js";
import { query } from "../support/postgres.js";
import { range } from "../support/world.js";
import { test } from "./support.js";

const WORDS = [
  ..."deploy deployment redeployed config.yaml cat concatenate café Развёртывание NOT OR do merge 3fa85f6457174562b3fc".split(
    " ",
  ),
  ..."黄金 价格 金 你，好 タワー 가격이 🙂 -> 100% a_b it's back\\slash".split(" "),
];
const PARTS = ["ploy", "de*", "nfig.yam", "enate", "вёрты", "3fa8", "格", '"do merge"', "%", "_", "\\", "AND"];

test("any query has the same answer as on SQLite", async ({ home, database }) => {
  const message = fc.array(fc.constantFrom(...WORDS), { minLength: 1, maxLength: 12 }).map((words) => words.join(" "));
  const sessions = fc.sample(fc.array(message, { minLength: 10, maxLength: 30 }), { seed: 1, numRuns: 40 });
  await imported(home, (state) => {
    for (const [at, texts] of sessions.entries())
      state.session(`s${at}`, texts, { source: at % 3 ? "cli" : "telegram", started_at: 1e9 + (at % 7) * 50_000 });
  });
  await home.json("store", "migrate", "--to", database);
  const onSqlite = await openIndex({ path: home.path("kerux.db") });
  const onPostgres = await openIndex({ url: database });

  const text = fc.array(fc.constantFrom(...WORDS, ...PARTS), { minLength: 1, maxLength: 4 });
  const filters = {
    limit: fc.constantFrom(1, 20, 500),
    order: fc.constantFrom("relevance", "newest", "oldest"),
    roles: fc.constant(["assistant"]),
    source: fc.constant("telegram"),
    exceptSources: fc.constant(["telegram"]),
    exceptSessions: fc.constant(["default/s1", "default/s2"]),
    oncePerSession: fc.constant(true),
  };
  let answered = 0;
  const isSame = async (words, options) => {
    const expected = await onSqlite(words.join(" "), options);
    expect(await onPostgres(words.join(" "), options)).toEqual(expected);
    answered += Math.sign(expected.hits.length);
  };
  await fc.assert(fc.asyncProperty(text, fc.record(filters, { requiredKeys: [] }), isSame), { seed: 2, numRuns: 250 });
  expect(answered).toBeGreaterThan(50);
});

test("words are found through the full-text index, and parts of them through the trigrams", async ({
  home,
  share,
  database,
}) => {
  share();
  await imported(home, (state) => state.session("s", ["the deployment", ...range(1500).map((at) => `line${at}`)]));
  await query(database, "vacuum analyze kerux_search.messages, kerux_search.words");
  expect((await home.run("sessions", "search", "ployme")).stdout).toContain("the deployment");
  const used = () =>
    query(
      database,
      `select indexrelname as name from pg_stat_user_indexes
    where indexrelname in ('messages_lexemes', 'words_trigrams') and idx_scan > 0 order by 1`,
    );
  await expect.poll(used, { timeout: 30_000 }).toEqual([{ name: "messages_lexemes" }, { name: "words_trigrams" }]);
});

test("messages that no tsvector can hold are found by their words and phrases", async ({ home, share, database }) => {
  share();
  const word = `w${randomBytes(2000).toString("hex")}`;
  await imported(home, (state) => {
    state.session("distinct", [`${range(16_000).map(() => randomBytes(32).toString("hex"))} final needle`]);
    state.session("repeated", [`${"red blue ".repeat(9000)} red green`]);
    state.session("word", [`${word} ${"ж".repeat(1500)}`]);
  });
  const search = await openIndex({ url: database });
  const cases = {
    distinct: ['"final needle"', "eedl"],
    repeated: ['"red green"'],
    word: [word, `${word.slice(0, 300)}*`, "ж".repeat(1500)],
    "": ['"needle final"', '"blue green"', word.slice(0, 300), `${word}0`],
  };
  for (const [id, texts] of Object.entries(cases)) {
    for (const text of texts)
      expect((await search(text)).hits.map(({ session }) => session.slice(8)).join(), text.slice(0, 30)).toBe(id);
  }
  expect((await search(range(1200).join(" OR "))).hits).toEqual([]);
});

test("nodes fill the index together, without the write lock, and build it anew when it is gone or stale", async ({
  home,
  share,
  database,
}) => {
  share();
  await imported(home, (state) =>
    state.session(
      "long",
      range(1600).map((at) => `line${at}`),
    ),
  );
  await query(database, "drop schema kerux_search cascade");
  const [writer, filler] = await Promise.all(
    range(2).map(() => connectPostgres(database, { name: "test" }, () => undefined)),
  );
  const engines = range(3).map(() => new PostgresEngine(database));
  onTestFinished(() => Promise.all([writer.end(), filler.end(), ...engines.map((engine) => engine.close())]));
  await writer.query(`begin; select pg_advisory_xact_lock(${lockNumber("'write'")})`);
  await Promise.all(engines.map(catchUp));
  await writer.query("commit");
  expect(await query(database, "select count(*)::int from kerux_search.messages")).toEqual([{ count: 1600 }]);

  // Another node is at it, and this one does not wait for the lock.
  const pear = JSON.stringify({ message: { role: "user", text: "pear" } });
  await query(
    database,
    "insert into steps (turn_id, at, type, data, session) values ('', 1, 'message', $1, 'default/long')",
    [pear],
  );
  await filler.query(`begin; select pg_advisory_xact_lock(${lockNumber("'search'")})`);
  const target = await engines[0].lastId();
  expect(await engines[0].advance(target)).toBeLessThan(target);
  await filler.query("commit");

  await query(database, "update kerux_search.state set ledger = 1; delete from kerux_search.messages");
  const search = await openIndex({ url: database });
  expect((await search("pear OR line1599")).hits.map(({ snippet }) => snippet).sort()).toEqual(["line1599", "pear"]);
});

test("without pg_trgm, parts of words are still found, and the search says what to do", async ({
  home,
  share,
  node,
  database,
}) => {
  share();
  const user = `plain_${randomBytes(4).toString("hex")}`;
  // Kerux's schemas are made for it, and it may create nothing else.
  await query(
    database,
    `create user ${user} password 'its-password'; grant create on database ${new URL(database).pathname.slice(1)} to ${user}`,
  );
  home.env.KERUX_DATABASE_URL = Object.assign(new URL(database), { username: user, password: "its-password" }).href;
  await home.run("chat", "-q", "the deployment");
  await query(database, `revoke create on database ${new URL(database).pathname.slice(1)} from ${user}`);
  await (await node("a")).stop();
  expect(await home.run("sessions", "search", "ployme")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/permission denied.*the schema kerux_search/),
  });

  await query(database, `create schema kerux_search authorization ${user}`);
  expect(await home.run("sessions", "search", "ployme")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("the deployment"),
    stderr: expect.stringMatching(/found slowly.*CREATE EXTENSION pg_trgm/),
  });
  await query(database, "create extension pg_trgm schema public");
  expect((await home.run("sessions", "search", "ployme")).stderr).not.toContain("slowly");
  expect(await query(database, "select from pg_indexes where indexname = 'words_trigrams'")).toHaveLength(1);
});
