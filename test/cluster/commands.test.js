import { existsSync, rmSync } from "node:fs";
import { expect, inject } from "vitest";
import { createDatabase, dropDatabase, PASSWORD } from "../support/postgres.js";
import { MANY_PROCESSES, nameOf } from "./health-support.js";
import { test } from "./support.js";

const shown = (url) => url.replace(`:${PASSWORD}`, "");

test("both audits read the ledger, whatever text it holds", async ({ home, share, node, model, telegram }) => {
  for (const name of ["viewed", "loaded", "idle"]) home.skill(name);
  share({ route: { skills: ["loaded"] } });
  const replies = [{ calls: [{ name: "skill_view", args: { name: "viewed" } }] }, "done"];
  model.respond = () => replies.shift();
  await (await node("a")).post("r", { message: "a NUL \0, half a character \ud83d, and the text \\u0000" });
  await telegram.messages.nth(1);
  // Only the ledger now knows that the skill was used.
  share();
  expect((await home.json("skills", "audit")).issues).toMatchObject([{ kind: "never_used", skill: "idle" }]);
  expect((await home.json("doctor", "--performance")).metrics.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["ledger in PostgreSQL", "default: model custom/a", "default: tool skill_view"]),
  );
});

test("commands name the database, and make no kerux.db", async ({ home, share, node, database }) => {
  share();
  await node("a");
  expect(await home.json("kanban", "init")).toEqual({ database: shown(database) });

  const other = await createDatabase(inject("postgres"));
  const tryIt = () => home.run("webhook", "test", "r", { env: { KERUX_DATABASE_URL: other } });
  const marked = await tryIt();
  rmSync(home.path("kerux.cluster"));
  const { stderr } = await tryIt();
  await dropDatabase(inject("postgres"), other);
  expect(stderr).toContain(`it is not in ${shown(other)}.`);
  expect(marked.stderr).toContain(`${shown(other)} does not hold this home's ledger`);
  expect(existsSync(home.path("kerux.db"))).toBe(false);
});

test("a profile is not deleted while a node serves it", MANY_PROCESSES, async ({ home, share, node }) => {
  share();
  await home.run("profile", "create", "side", "--clone");
  const side = await node("a", { args: ["-p", "side"] });
  expect(await home.run("profile", "delete", "side", "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(nameOf(side)),
  });
  expect(existsSync(home.path("profiles/side/config.yaml"))).toBe(true);
  await side.stop();
  expect((await home.run("profile", "delete", "side", "--yes")).code).toBe(0);
});

test("a node that is ready still shows the cluster's incidents in its metrics", async ({ share, node, model }) => {
  share();
  model.respond = () => ({ status: 400 });
  const a = await node("a");
  await a.post("r");
  await a.logged("Turn parked");
  const metrics = await (await fetch(`${a.url}/metrics`)).text();
  expect(metrics).toContain('kerux_ready{profile="default"} 1');
  expect(metrics).toMatch(/^kerux_incidents.*id="turn.parked".* 1$/m);
});

test("a busy port's advice names WEBHOOK_PORT, which beats the file", async ({ home, share, node }) => {
  share();
  const env = { WEBHOOK_PORT: new URL((await node("a")).url).port };
  expect((await home.run("gateway", "run", { env })).stderr).toContain("or change WEBHOOK_PORT.");
});
