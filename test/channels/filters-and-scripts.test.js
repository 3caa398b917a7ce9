import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { MODEL_KEY, test } from "../support/world.js";

test("filters", async ({ home, start }) => {
  home.write("lines.txt", "ann\r\nbob\r\n").write("keys.json", { bob: 1 }).write("list.json", "[7]");
  const payload = {
    action: "opened",
    n: 7,
    nothing: null,
    user: { login: "bob" },
    labels: ["bug"],
    title: "Fix: crash",
  };
  const matching = [
    { field: "action", equals: "opened" },
    { field: "payload.n", equals: 7 },
    { field: "absent", not_equals: 1 },
    { field: "nothing", exists: true },
    { field: "absent", missing: true },
    { field: "title", contains: "crash" },
    { field: "labels", contains: "bug" },
    { field: "user", contains: "login" },
    { field: "event", in: ["issues", "push"] },
    { field: "headers.X-Custom", equals: 5 },
    { field: "user.login", in_file: "lines.txt" },
    { field: "user.login", in_file: "keys.json" },
    { field: "n", in_file: "list.json" },
    { field: "title", regex: "(?i)^(?P<verb>fix):" },
    { any: [{ field: "n", equals: 1 }, { all: [{ field: "n", equals: 7 }] }] },
  ];
  const routes = Object.fromEntries(
    matching.flatMap((filter, at) => [
      [`yes${at}`, { filters: [filter] }],
      [`no${at}`, { filters: [{ not: filter }] }],
    ]),
  );
  const gateway = await start({ routes });
  const headers = { "x-github-event": "issues", "x-custom": "5" };
  for (const [at, filter] of matching.entries()) {
    expect([filter, (await gateway.post(`yes${at}`, payload, { headers })).status]).toEqual([filter, 202]);
    expect((await gateway.post(`no${at}`, payload, { headers })).body).toEqual({ status: "ignored", reason: "filter" });
  }
  expect((await gateway.post("yes1", { n: 7, payload: { n: 8 } })).body.status).toBe("ignored");
});

test("a filter whose file is gone fails loudly instead of dropping events", async ({ home, start }) => {
  const gateway = await start({ route: { filters: { field: "message", in_file: "gone.txt" } } });
  expect((await gateway.post("r")).status).toBe(500);
  expect(await home.incidents()).toMatchObject([
    { id: "webhook.script_failed", evidence: expect.stringContaining("gone.txt") },
  ]);
});

test("a script replaces, adds to or drops the payload, and sees no keys", async ({ home, start, model }) => {
  const scripts = {
    replace: `sed 's/hello/changed/'`,
    add: 'echo "$HERMES_WEBHOOK_EVENT_TYPE $HERMES_WEBHOOK_DELIVERY_ID [$MODEL_KEY$OUTER_TOKEN]"',
    empty: "true",
    silent: "echo '[SILENT]'",
    ignore: `echo '{"__hermes_ignore__": true}'`,
  };
  for (const [name, code] of Object.entries(scripts)) home.write(`scripts/${name}.sh`, code);
  const routes = Object.fromEntries(Object.keys(scripts).map((name) => [name, { script: `${name}.sh` }]));
  routes.add.prompt = "{message}: {script_output}";
  const gateway = await start({ routes }, { env: { OUTER_TOKEN: MODEL_KEY } });

  await gateway.post("replace");
  expect((await model.requests.nth(1)).user).toBe("changed");
  await gateway.post("add", undefined, { id: "d1", headers: { "x-github-event": "$(id)" } });
  expect((await model.requests.nth(2)).user).toBe("hello: $(id) d1 []");
  for (const name of ["empty", "silent", "ignore"])
    expect((await gateway.post(name)).body).toEqual({ status: "ignored", reason: "script" });
});

test("a script that fails gives 500 and frees the id; a repeat of one that worked does not run it", async ({
  home,
  start,
}) => {
  home.write("scripts/s.sh", "echo oops >&2; exit 3").write("outside.sh", "cat");
  const gateway = await start({
    route: { script: "s.sh" },
    routes: { absent: { script: "no.sh" }, outside: { script: "../outside.sh" } },
  });
  for (const name of ["r", "absent", "outside"])
    expect((await gateway.post(name, undefined, { id: "d" })).status).toBe(500);
  await gateway.logged(/exited with 3\. oops/);

  home.write("scripts/s.sh", "echo ran >> runs; cat");
  expect((await gateway.post("r", undefined, { id: "d" })).status).toBe(202);
  expect((await gateway.post("r", undefined, { id: "d" })).body.status).toBe("duplicate");
  expect(home.read("scripts/runs")).toBe("ran\n");
});

test.skipIf(process.platform !== "linux")("a script's time limit ends what it started too", async ({ home, start }) => {
  home.write("scripts/s.sh", "sleep 600 & echo $! > pid; wait");
  const gateway = await start({ route: { script: "s.sh" }, extra: { script_timeout_seconds: 1 } });
  expect((await gateway.post("r")).status).toBe(500);
  await gateway.logged("took longer than 1 s");
  const commandLine = () =>
    readFileSync(`/proc/${home.read("scripts/pid").trim()}/cmdline`, "utf8") ||
    expect.fail("ENOENT: only a zombie is left");
  expect(commandLine).toThrow(/ENOENT|ESRCH/);
});
