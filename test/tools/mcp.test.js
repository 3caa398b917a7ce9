import { readFileSync, rmSync } from "node:fs";
import { expect } from "vitest";
import { commandOf } from "../../src/base/processes.ts";
import { refusal } from "../support/file-tools.js";
import { loads } from "../support/loaded.js";
import { MCP_TOKEN, test } from "../support/mcp.js";
import { call, obey, order, resultsOf, toolsOf } from "../support/script.js";
import { USER } from "../support/telegram.js";

const PATIENT = { timeout: 30_000, interval: 250 };
const eventually = (look) => expect.poll(look, PATIENT);
const alive = (pids) => pids.filter(commandOf);

test("odd names, schemas and results reach the model in a form that it can use", async ({
  agent,
  odd,
  home,
  model,
}) => {
  const { run, look, gateway } = await agent({ "my-odd": odd.entry({ tools: { exclude: "freeze, nope" } }) });
  const { tools } = await look();
  expect(tools).toHaveLength(13);
  expect(tools.filter((name) => !/^mcp_my_odd_\w{1,53}$/.test(name))).toEqual([]);
  expect(model.requests.items[0].body.tools.map((tool) => tool.function.parameters.type)).not.toContain(undefined);
  await gateway.logged('the server has no tool "nope"');

  const named = (pattern) => tools.find((name) => pattern.test(name));
  const [plain, dash, long, args, fail, reject, resources, frozen, flood] = await run(
    ["mcp_my_odd_a_b"],
    [named(/_a_b_/)],
    [named(/longlong/)],
    ["mcp_my_odd_args", { _filter: "x", count: "3", owner: null }],
    ["mcp_my_odd_fail"],
    ["mcp_my_odd_reject"],
    ["mcp_my_odd_list_resources"],
    ["mcp_my_odd_freeze"],
    ["mcp_my_odd_flood"],
  );
  expect([plain, dash, long].map(({ result }) => result)).toEqual(["underscore", "dash", "long name"]);
  expect(args.structuredContent).toEqual({ $filter: "x", count: 3, owner: null });
  expect(fail).toMatchObject({ success: false, error: "No such ticket." });
  expect(reject).toEqual(refusal("answered with an error: Bad ticket id"));
  expect(resources).toMatchObject({ resources: [{ uri: "odd://1" }, { uri: "odd://2" }], templates: [] });
  expect(frozen).toEqual(refusal("There is no tool named"));
  expect(flood.result.length).toBeLessThan(51_000);
  expect(readFileSync(/whole text is in (\S+)\]/.exec(flood.result)[1], "utf8")).toMatch(/^start x{80000} \*{8} end$/);

  const [wordy] = await run(["mcp_my_odd_args", { count: "three" }]);
  expect(wordy.structuredContent).toEqual({ count: "three" });

  await run(["mcp_my_odd_grow"]);
  await eventually(async () => (await look()).tools).toContain("mcp_my_odd_grown");
  const row = { name: "mcp_my_odd_grown", toolset: "mcp-my-odd", state: "on", reason: null };
  await eventually(() => home.json("tools", "list", "--route", "r")).toContainEqual(row);
});

test("stray output and replies of the wrong shape are shown, and no id is rounded", async ({ agent, odd }) => {
  const { run, gateway } = await agent({ odd: odd.entry() });
  const [printed, invalid, bare, legacy, separated, ids] = await run(
    ["mcp_odd_a_b", { print: "working..." }],
    ...["null", '{"content":"42"}', '{"toolResult":42}'].map((reply) => ["mcp_odd_a_b", { reply }]),
    ["mcp_odd_a_b", { reply: '{"content":[{"type":"text","text":"one\\u2028line"}]}' }],
    ["mcp_odd_args", '{"count":1234567890123456789,"_filter":1234567890123456789}'],
  );
  expect(printed.result).toBe("underscore");
  await gateway.logged("MCP server says: working...");
  expect(invalid).toEqual(refusal('Its reply is not valid MCP: {"jsonrpc":"2.0"'));
  expect([bare.result, legacy.result]).toEqual(['{"content":"42"}', '{"toolResult":42}']);
  expect(separated.result).toBe("one\u2028line");
  expect(ids.structuredContent).toEqual({ count: "1234567890123456789", $filter: "1234567890123456789" });
  const [huge] = await run(["mcp_odd_a_b", { print: "漢", times: 11_000_000 }]);
  expect(huge).toEqual(refusal("It sent a message of more than 32 MB."));
});

test("a server's copy of what it was sent is no message", async ({ agent, odd }) => {
  const entry = odd.entry();
  const { run, gateway } = await agent({ odd: { ...entry, env: { ...entry.env, ECHO: "1" } } });
  const results = await run(["mcp_odd_a_b"], ["mcp_odd_a_b", { print: "{'step': 1}" }]);
  expect(results.map(({ result }) => result)).toEqual(["underscore", "underscore"]);
  await gateway.logged(/MCP server says: Received: .*tools\/call/);
});

test("a reply that is nearly JSON-RPC fails its call at once, and shows no secret", async ({ agent, odd, home }) => {
  const entry = odd.entry();
  const { run } = await agent({ odd: { ...entry, env: { ...entry.env, TOKEN: 'hush\\k2"Lm4Qp7w' } } });
  const lines = [
    '{"jsonrpc": "2.0", "id": ID, "result": {"content": [], "structuredContent": {"mean": NaN}}}',
    '{"id": ID, "result": {"content": []}}',
    '{"jsonrpc": "2.0", "id": ID, "error": TOKEN}',
  ];
  const results = await run(...lines.map((raw) => ["mcp_odd_a_b", { raw }]));
  expect(results).toEqual(lines.map(() => refusal("Its reply is not valid MCP: {")));
  expect(results[2].error).toContain('"error": "********"');
  expect(home.read("logs/kerux.log")).not.toContain("hush");
});

test("a server that dies is an incident with its last words, until it is back", async ({ agent, odd, home }) => {
  const { run, look, gateway } = await agent({
    odd: odd.entry(),
    broken: { url: "${NOWHERE}" },
    off: { enabled: false },
  });
  expect((await look()).message).toMatch(/"broken" are missing from this turn.*\$\{NOWHERE\}, which is not set/);

  home.write("poison", "");
  const [died, next] = await run(["mcp_odd_die"], ["mcp_odd_a_b"]);
  expect(died).toEqual(
    refusal(
      "It exited with 3. Its last words: A banner, where only messages belong | fatal: the database refused ********. The call's outcome is unknown",
    ),
  );
  expect(next).toEqual(refusal("the call was not made. It exited with 3"));
  expect((await look()).message).toContain('"odd" may fail');
  await eventually(async () => (await home.json("status")).profiles[0]).toMatchObject({
    incidents: [{ id: "mcp.invalid" }, { id: "mcp.unavailable", evidence: expect.stringContaining("refused") }],
    mcp_servers: [
      { name: "odd", state: "failed", ok: false },
      { name: "broken", state: "invalid" },
      { name: "off", state: "disabled", ok: true },
    ],
  });
  const [status, doctor] = await Promise.all([home.run("status"), home.json("doctor", "--only", "mcp")]);
  expect(status.stdout).toMatch(/MCP server +odd +failed/);
  expect(doctor.findings.map(({ id }) => id).sort()).toEqual(["mcp.invalid", "mcp.unavailable"]);

  // No call hurries it this time.
  rmSync(home.path("poison"));
  await gateway.logged(/Incident resolved.*mcp.unavailable/);
  expect(odd.calls()).toEqual(["die"]);
  expect(home.read("logs/kerux.log")).toContain("MCP server says: fatal");
  expect(home.read("logs/kerux.log")).not.toContain(MCP_TOKEN);

  await run(["mcp_odd_die"], ["mcp_odd_die"], ["mcp_odd_die"], ["mcp_odd_a_b"]);
  await gateway.logged("It keeps dying");
}, 180_000);

test("a slow server delays no start and no turn for long, and settings are followed", async ({
  agent,
  odd,
  home,
  configure,
}) => {
  const entry = odd.entry({ args: ["--slow"] });
  const { look, run, gateway } = await agent({ odd: entry }, { mcp_discovery_timeout: 0.1 });
  expect(await look()).toEqual({ tools: [], message: expect.stringMatching(/"odd" are missing.*still connecting/) });
  home.write("gate", "");
  await gateway.logged("MCP server connected");

  let changes = 0;
  const change = (servers) => {
    configure({ route: { toolsets: ["mcp-odd"] }, mcp_servers: servers, mcp_discovery_timeout: 60 });
    return gateway.logged("Settings reloaded", ++changes);
  };
  await change({ odd: { ...entry, timeout: 0.2, tools: { include: ["hang"], resources: false } } });
  expect(await look()).toEqual({ tools: ["mcp_odd_hang"], message: "hello" });
  expect(await run(["mcp_odd_hang"])).toEqual([refusal("did not answer within 200ms")]);
  await eventually(() => odd.received("notifications/cancelled")).toHaveLength(1);
  expect(odd.pids()).toHaveLength(1);

  await change({ odd: odd.entry() });
  expect((await look()).tools).toContain("mcp_odd_a_b");
  expect(alive(odd.pids())).toEqual([odd.pids()[1]]);
  await change({});
  await eventually(() => alive(odd.pids())).toEqual([]);
});

test("a server that runs and answers no ping is replaced", async ({ agent, odd }) => {
  const { run, gateway } = await agent({ odd: odd.entry({ keepalive_interval: 0.1, connect_timeout: 3 }) });
  await gateway.logged("MCP server connected");
  await run(["mcp_odd_freeze"]);
  await gateway.logged(/MCP server lost.*did not answer a ping/);
  await gateway.logged("MCP server connected", 2);
  expect(await run(["mcp_odd_a_b"])).toMatchObject([{ result: "underscore" }]);
});

test("a chat has every server and a webhook none, and /stop cancels a call", async ({
  start,
  odd,
  model,
  telegram,
}) => {
  model.respond = obey;
  const platforms = { telegram: { extra: { allow_from: [USER] } } };
  const gateway = await start({ mcp_servers: { odd: odd.entry() }, mcp_discovery_timeout: 60, platforms });
  await gateway.logged("MCP server connected");
  await gateway.post("r");
  expect(toolsOf(await model.requests.nth(1))).toEqual(["skills_list", "skill_view"]);

  telegram.write(order("mcp_odd_hang"));
  await gateway.logged("hanging");
  telegram.write("/stop");
  const [{ id }] = odd.received("tools/call");
  await eventually(() => odd.received("notifications/cancelled")).toMatchObject([{ params: { requestId: id } }]);
});

test("no server outlives its gateway, and only a call that is declared safe is repeated", async ({
  start,
  odd,
  home,
  model,
  telegram,
}) => {
  model.respond = (request) =>
    resultsOf(request).length > 0 ? JSON.stringify(resultsOf(request)[0]) : call(request.body.messages.at(-1).content);
  const servers = { odd: odd.entry({ env: { STUBBORN: 1 } }) };
  const first = await start({ route: { toolsets: ["odd"] }, mcp_servers: servers, mcp_discovery_timeout: 60 });
  for (const message of ["mcp_odd_hang", "mcp_odd_peek"]) await first.post("r", { message });
  await first.logged("hanging", 2);
  expect(alive(odd.pids())).toHaveLength(2);
  await first.stop("SIGKILL");
  await eventually(() => alive(odd.pids())).toEqual([]);

  home.write("gate", "");
  const second = await home.start();
  await telegram.messages.nth(2);
  const replies = telegram.messages.items.map(({ text }) => text).join();
  expect(replies).toContain("its outcome is unknown");
  expect(replies).toContain("seen");
  expect(odd.calls().sort()).toEqual(["hang", "peek", "peek"]);
  expect(await second.stop()).toBe(0);
  await eventually(() => alive(odd.pids())).toEqual([]);
});

test("a terminal chat starts only the servers that it is given, and ends them", async ({
  configure,
  odd,
  home,
  model,
}) => {
  model.respond = obey;
  configure({ mcp_servers: { odd: odd.entry(), gone: { command: "no-such-program" } }, mcp_discovery_timeout: 60 });
  await home.run("chat", "-t", "todo", "-q", "hello");
  expect(odd.pids()).toEqual([]);
  const { code, stdout, stderr } = await home.run("chat", "-q", order("mcp_odd_a_b"));
  expect([code, stdout]).toEqual([0, expect.stringContaining("underscore")]);
  expect(stderr).toContain('"no-such-program" was not found');
  expect(alive(odd.pids())).toEqual([]);
});

test("the MCP library is loaded only once a server is configured", async ({ home, start, odd }) => {
  const loadsWith = (server, line) =>
    loads(home, /notifications\/initialized/, async () => {
      const gateway = await start({ mcp_servers: { odd: server } });
      await gateway.post("r");
      await gateway.logged(line);
      await gateway.stop();
    });
  expect(await loadsWith({ enabled: false }, "Reply sent")).toBe(false);
  expect(await loadsWith(odd.entry(), "MCP server connected")).toBe(true);
});
