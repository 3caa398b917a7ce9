import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { expect, onTestFinished, vi } from "vitest";
import { finishClosing } from "../../src/base/sqlite.ts";
import { find } from "../../src/sessions/search/find.ts";
import { PostgresEngine } from "../../src/sessions/search/postgres/engine.ts";
import { Feed } from "../../src/sessions/search/sqlite/feed.ts";
import { IndexFile } from "../../src/sessions/search/sqlite/file.ts";
import { advance } from "../../src/sessions/search/sqlite/fill.ts";
import { indexPath } from "../../src/sessions/search/sqlite/path.ts";
import { shelfOf } from "../../src/sessions/search/sqlite/shelf.ts";
import { HermesState } from "../support/hermes-state.js";
import { ledgerRows } from "../support/ledger.js";

/** Changes a state.db as Hermes would, and leaves it closed. */
export async function asHermes(home, change, file = "state.db") {
  const state = new HermesState(home.path(file));
  change(state);
  state.close();
  await finishClosing();
}

export async function imported(home, change) {
  await asHermes(home, change);
  const [report] = (await home.json("import")).profiles;
  expect(report.problems).toEqual([]);
  return report;
}

/** Each message of a session as `type: text`. */
export const stepsOf = async (home, id) =>
  (await ledgerRows(home, `SELECT type, data FROM steps WHERE session = 'default/${id}' ORDER BY id`)).map(
    ({ type, data }) => `${type}: ${JSON.parse(data).message?.text}`,
  );

export const routesOf = async (home) =>
  Object.fromEntries(
    (await ledgerRows(home, "SELECT conversation, id FROM sessions WHERE conversation IS NOT NULL")).map(Object.values),
  );

/** The digest of each file that is not Kerux's own. */
export function hermesFiles(home) {
  const files = readdirSync(home.dir, { recursive: true, withFileTypes: true });
  const theirs = files.filter((file) => file.isFile() && !file.name.startsWith("kerux"));
  const digest = (path) => [path, createHash("sha1").update(readFileSync(path)).digest("hex")];
  return Object.fromEntries(theirs.map((file) => digest(`${file.parentPath}/${file.name}`)));
}

/** The index's own code in this process, where thousands of queries are cheap. */
export async function openIndex({ path, url }) {
  const engine = url ? new PostgresEngine(url) : await sqliteEngine(path);
  onTestFinished(() => engine.close());
  await catchUp(engine);
  return (text, options) =>
    engine.find({ profile: "default", text, limit: 20, order: "relevance", secrets: [], ...options });
}

export async function catchUp(engine) {
  const target = await engine.lastId();
  await vi.waitUntil(async () => (await engine.advance(target)) >= target, { timeout: 60_000, interval: 20 });
}

async function sqliteEngine(path) {
  const [file, feed] = [await IndexFile.open(indexPath(path)), new Feed(path)];
  return {
    lastId: () => feed.lastId(),
    advance: (target) => advance(file, feed, target),
    find: (query) => find(shelfOf(file), query),
    close: () => file.close(),
  };
}

export const SEARCHING_ROUTE = { route: { toolsets: ["session_search"] } };

/** Has the model make these calls of session_search in one turn, and gives their results. */
export async function recall(gateway, model, calls) {
  const results = new Promise((resolve) => {
    model.respond = ({ body }) => {
      const answers = body.messages.filter(({ role }) => role === "tool");
      if (answers.length === 0) return { calls: calls.map((args) => ({ name: "session_search", args })) };
      resolve(answers.map(({ content }) => JSON.parse(content)));
      return "done";
    };
  });
  await gateway.post("r");
  return results;
}

export const sessionsIn = ({ results, error }) => error ?? results.map(({ session_id }) => session_id);
