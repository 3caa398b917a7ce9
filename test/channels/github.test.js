import { chmodSync } from "node:fs";
import { expect } from "vitest";
import { GITHUB_TOKEN } from "../support/github.js";
import { test } from "../support/world.js";

const route = { deliver: "github_comment", deliver_extra: { repo: "{repo}", pr_number: "{number}" } };
const event = { message: "m", repo: "octo/hello.js", number: 12 };

test("a reply becomes comments on the pull request, with code fences kept whole", async ({ start, model, github }) => {
  model.respond = () => `Look:\n\`\`\`js\n${"const line = 1;\n".repeat(5000)}\`\`\`\nDone.`;
  await (await start({ route })).post("r", event);
  await github.comments.nth(2);
  const [first, second] = github.comments.items;
  expect(first.path).toBe("/repos/octo/hello.js/issues/12/comments");
  expect([first.body.endsWith(";\n```"), second.body.startsWith("```js\nconst")]).toEqual([true, true]);
  expect((first.body + second.body).match(/const line/g)).toHaveLength(5000);
});

test("a payload cannot steer the request's path", async ({ home, start, model }) => {
  const gateway = await start({ route });
  for (const fields of [
    { repo: "a/.." },
    { repo: "a/b/../../user" },
    { repo: "a/b?x" },
    { number: "1/../2" },
    { number: 0 },
  ]) {
    await gateway.post("r", { ...event, ...fields });
  }
  await gateway.logged("Turn parked", 5);
  expect(await home.json("inbox", "list", "--parked")).toHaveLength(5);
  expect(model.requests.items).toEqual([]);
});

test.for([
  [{ status: 502 }, "owed", 1],
  [{ status: 403, message: "API rate limit exceeded", headers: { "retry-after": "90" } }, "owed", 90],
  [{ status: 403, message: "You have exceeded a secondary rate limit" }, "owed", 60],
  [{ status: 403, message: "Resource not accessible by personal access token" }, "owed", 10],
  [{ status: 404, message: "Not Found" }, "parked", undefined],
])("%j leaves the reply %s", async ([fault, status, wait], { home, start, github }) => {
  github.intercept = () => fault;
  const gateway = await start({ route });
  const { id } = await gateway.post("r", event);
  await gateway.logged("Send failed");
  await gateway.stop();
  const turn = await home.json("inbox", "show", id);
  expect(turn).toMatchObject({ status, cause: expect.stringContaining(`HTTP ${fault.status}`) });
  const due = turn.parts[0].next_attempt_at;
  expect(due ? Math.round((Date.parse(due) - Date.parse(turn.steps.at(-1).at)) / 1000) : undefined).toBe(wait);
});

test("a renamed repository is followed, and gh's login serves when .env has no token", async ({
  home,
  start,
  github,
}) => {
  home
    .write(".env", home.read(".env").replace(/^GITHUB_TOKEN=.*$/m, ""))
    .write("bin/gh", `#!/bin/sh\n[ "$*" = "auth token" ] && echo ${GITHUB_TOKEN}`);
  chmodSync(home.path("bin/gh"), 0o755);
  github.intercept = (path) =>
    path.includes("/octo/") && { status: 307, headers: { location: "/repos/new/name/issues/12/comments" } };
  await (await start({ route }, { env: { PATH: home.path("bin") } })).post("r", event);
  expect(await github.comments.nth(1)).toEqual({ path: "/repos/new/name/issues/12/comments", body: "ok" });
});
