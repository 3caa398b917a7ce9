import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { query } from "../support/postgres.js";
import { call } from "../support/script.js";
import { never } from "../support/signals.js";
import { USER } from "../support/telegram.js";
import { lastPrompt } from "../support/telegram-world.js";
import { test } from "./support.js";

const CHAT = { platforms: { telegram: { extra: { allow_from: [USER] } } } };
const DAY = 86_400_000;

/** The next node then has a cache of its own. */
const loseCache = (home) => rmSync(home.path("cache"), { recursive: true });

test("a message's file is there for the node that resumes its turn, a later turn or a child", async ({
  home,
  share,
  node,
  model,
  telegram,
}) => {
  share(CHAT);
  const bytes = randomBytes(2_500_000);
  model.respond = () => never;
  const first = await node("a");
  telegram.write("read it", { document: telegram.file(bytes, { file_name: "data.bin" }) });
  await model.requests.nth(1);
  const [path] = /\S+data\.bin/.exec(lastPrompt(model));
  await first.stop();
  telegram.files.clear();
  loseCache(home);

  const found = [];
  model.respond = () => {
    found.push(existsSync(path) && readFileSync(path).equals(bytes));
    rmSync(path, { force: true });
    return found.length === 2 ? call("delegate_task", { goal: "look at it" }) : "done";
  };
  await node("b");
  await telegram.messages.nth(1);
  await telegram.ask("once more");
  expect(found).toEqual([true, true, true, true]);
});

test("a reply's file is sent by a node that never had it, and is pruned like the cache", async ({
  home,
  share,
  node,
  model,
  telegram,
  database,
}) => {
  share(CHAT);
  const [path, bytes] = [join(home.base, "report.bin"), randomBytes(1_200_000)];
  writeFileSync(path, bytes);
  model.respond = () => `MEDIA:${path}`;
  telegram.intercept = () => ({ status: 502, html: "Bad Gateway" });
  const first = await node("a");
  telegram.write("send it");
  await first.logged("Send failed");
  await first.stop();
  loseCache(home);
  rmSync(path);

  await query(database, `insert into files values ('default', 'images/old', 0, 1, null, ${Date.now() - 3 * DAY}, '')`);
  telegram.intercept = () => undefined;
  await node("b");
  const { file } = await telegram.messages.nth(1);
  expect([file.name, bytes.equals(file.bytes)]).toEqual(["report.bin", true]);
  const kept = () => query(database, "select distinct split_part(name, '/', 1) as kind from files");
  await expect.poll(kept, { timeout: 30_000 }).toEqual([{ kind: "outgoing" }]);
});
