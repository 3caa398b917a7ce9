import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { finishClosing, withDatabase } from "../../src/base/sqlite.ts";
import { runDoctor } from "../support/patient.js";
import { test } from "../support/world.js";

test("a damaged index of kerux.db is rebuilt once the gateway has stopped, and the gateway goes on with it", async ({
  home,
  start,
}) => {
  const first = await start();
  await first.post("r", undefined, { id: "before" });
  await first.logged("Reply sent");
  await first.stop();
  const story = await home.json("inbox", "show", "before");
  const { rootpage } = withDatabase(home.path("kerux.db"), "read", (db) =>
    db.prepare("SELECT rootpage FROM sqlite_master WHERE name = 'steps_turn'").get(),
  );
  await finishClosing();
  home.write("kerux.db", readFileSync(home.path("kerux.db")).fill(0xa5, (rootpage - 1) * 4096, rootpage * 4096));
  const repair = async () => (await runDoctor(home, "--fix", "--yes", "--only", "storage")).findings;

  const running = await home.start();
  expect(await repair()).toMatchObject([
    { id: "storage.corrupt", fixed: false, repair: expect.stringContaining("Stop it first") },
  ]);
  await running.stop();
  expect(await repair()).toMatchObject([{ id: "storage.corrupt", fixed: true }]);

  expect(await home.json("inbox", "show", "before")).toEqual(story);
  const last = await home.start();
  expect((await last.post("r", undefined, { id: "before" })).body.status).toBe("duplicate");
  await last.post("r");
  await last.logged("Reply sent");
});
