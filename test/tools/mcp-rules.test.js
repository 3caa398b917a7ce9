import fc from "fast-check";
import { expect } from "vitest";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { grantedServers } from "../../src/tools/choose.ts";
import { review } from "../../src/tools/cron/review.ts";
import { entriesOf, mcpNotices } from "../../src/tools/mcp/entries.ts";
import { namer } from "../../src/tools/mcp/names.ts";
import { toArguments } from "../../src/tools/mcp/schema.ts";
import { test } from "../support/world.js";

const SEEDED = { seed: 8, numRuns: 300 };
const load = (home, config) =>
  loadSettings(homeOf(home.write("config.yaml", config).dir, "default"), { HERMES_MANAGED_DIR: home.path("none") });
const SERVERS = { a: { command: "a" }, b: { command: "b" }, memory: { command: "m" } };
const ALL = Object.keys(SERVERS);

test.for([
  ["telegram", {}, undefined, ALL],
  ["cron", { cron: [] }, undefined, ALL],
  ["cli", { cli: ["file", "a"] }, undefined, ["a"]],
  ["cli", { cli: ["mcp-b", "mcp-memory"] }, undefined, ["b", "memory"]],
  ["cli", { cli: ["a", "no_mcp"] }, undefined, []],
  ["cli", { cli: ["mcp-removed"] }, undefined, []],
  ["cli", {}, ["file"], []],
  ["kanban", { cli: ["b"] }, undefined, ["b"]],
  ["webhook", {}, undefined, []],
  ["webhook", { webhook: ["hermes-cli", "memory"] }, undefined, []],
  ["webhook", { webhook: ["a"] }, undefined, ["a"]],
  ["webhook", { webhook: ["a"] }, ["b"], ["b"]],
  ["webhook", {}, ["all"], ALL],
])("%s with the lists %j and its own %j gets %j", ([platform, platform_toolsets, own, expected], { home }) => {
  const config = { mcp_servers: SERVERS, platform_toolsets };
  expect(grantedServers(load(home, config), platform, own)).toEqual(expected);
  const without = load(home, { ...config, agent: { disabled_toolsets: ["a"] } });
  expect(grantedServers(without, platform, own)).toEqual(expected.filter((name) => name !== "a"));
});

test("a turn cannot gain a server by scheduling a job", ({ home }) => {
  const settings = load(home, { mcp_servers: SERVERS, platform_toolsets: { cron: ["todo"] } });
  const turn = { servers: (platform, own) => grantedServers(settings, platform, own) };
  const ask = (offered) => review({ action: "create", prompt: "x", schedule: "1h" }, { settings, offered, turn });
  expect(ask(["mcp_a_x"]).action).toContain("Further tools: mcp_b_*, mcp_memory_*");
  expect(ask(["mcp_a_x", "mcp_b_x", "mcp_memory_x"])).toBeUndefined();
});

test.for([
  [null, "must be a mapping with a command or a url"],
  [{ args: ["x"] }, "has neither a command nor a url"],
  [{ url: "example.com" }, ".url: expected an http or https address"],
  [{ command: "x", timeout: "soon" }, ".timeout: expected a number"],
  [{ command: "x", env: ["A=b"] }, ".env: expected a mapping"],
  [{ command: "x", transport: "sse" }, "needs a url"],
  [{ command: "x", args: ["${UNSET}"] }, ".args.0 uses ${UNSET}, which is not set"],
  [{ url: "http://127.0.0.1", headers: { A: "x\ny" } }, ".headers.A: expected one line"],
  [{ url: "http://127.0.0.1", auth: "oauth" }, "does not support oauth"],
  [{ url: "http://127.0.0.1", client_key: "k" }, "needs a client_cert"],
  [{ url: "http://127.0.0.1", env: { A: "b" } }, ".env has no effect on a server with a url"],
  [{ command: "x", timout: 5 }, 'Did you mean "timeout"?'],
  [{ command: "x", tools: { includes: ["a"] } }, "tools.includes is not a setting"],
  [{ command: "x", tools: { include: "a", exclude: "b" } }, "tools.exclude has no effect"],
  [{ command: "x", sampling: { model: "m" } }, "sampling is not supported"],
])("the entry %j is reported, and harms no other", ([entry, words], { home }) => {
  const settings = load(home, { mcp_servers: { s: entry, good: { command: "x", sampling: { enabled: false } } } });
  expect(mcpNotices(settings).map(({ message }) => message)).toEqual([expect.stringContaining(words)]);
  expect(entriesOf(settings)[1].state).toBe("open");
});

test("values are read as people write them", ({ home }) => {
  const loose = { command: "x", args: '["-p", 80]', env: { A: 1, B: true, C: null }, timeout: "5", enabled: "yes" };
  expect(entriesOf(load(home, { mcp_servers: { s: loose } }))[0].config).toMatchObject({
    ...{ args: ["-p", "80"], env: { A: "1", B: "true", C: "" }, timeout: 5 },
  });
});

test("what a server is given is masked, but for ordinary words and places", ({ home }) => {
  const env = { PGPASSWORD: "swordfish", DB_PW: "tuna-fish", DSN: "postgres://ada:secret@db/app", ID: "k7Qw2xLp9" };
  Object.assign(env, { SMTP_CREDS: "blue-horse", MAIL: "qwer tyui opas dfgh", SEAT: "4821-9930-1174-5528" });
  const plain = [
    ...["production", "/srv/notes/vault", "https://git.example.com/api/v4", "http://127.0.0.1:8080/"],
    ...["application/json", "us-east-1", "acme-corp", "ada@example.com", "Europe/Berlin", "2025-06-18"],
  ];
  const { mask } = load(home, {
    mcp_servers: {
      s: { env: { ...env, ...Object.fromEntries(plain.map((value, at) => [`V${at}`, value])) } },
      t: { headers: { "X-Id": "9f8e7d6c5b", Authorization: "Bearer in-a-header", Accept: "application/json" } },
      u: { args: ["--api-key", "after-a-flag"], url: "http://127.0.0.1/s/0a1b2c3d4e5f6a7b8c/mcp?token=in-a-query" },
      v: { args: ["--header=Authorization: Bearer in-a-word", '{"region":"us-east-1","githubToken":"in-some-json"}'] },
      w: { args: ["--auth=anonymous", "--url=http://127.0.0.1/9a1b2c3d4e5f6a7b8d/mcp"] },
      x: { url: "http://127.0.0.1/GoogleCloudPlatform/qWx7RtYuIoPaSdFg/kQwXzRtYuIoPaSdFg" },
    },
  });
  const hidden = [
    ...Object.values(env),
    ...["9f8e7d6c5b", "in-a-header", "after-a-flag", "0a1b2c3d4e5f6a7b8c", "in-a-query", "in-a-word", "in-some-json"],
    ...["9a1b2c3d4e5f6a7b8d", "qWx7RtYuIoPaSdFg", "kQwXzRtYuIoPaSdFg"],
  ];
  expect(hidden.map(mask)).toEqual(hidden.map(() => "********"));
  expect(plain.map(mask)).toEqual(plain);
  expect(mask("GoogleCloudPlatform, anonymous")).toBe("GoogleCloudPlatform, anonymous");
});

test("every tool of every server has a name of its own that providers take", () => {
  expect(namer("my-api", ["my-api"])("list.items")).toBe("mcp_my_api_list_items");
  const word = fc.array(fc.constantFrom("a", "_", "-", "é", "b".repeat(30)), { minLength: 1, maxLength: 3 });
  const words = fc.uniqueArray(word.map((parts) => parts.join("")));
  const holds = (servers, tools) => {
    const names = servers.flatMap((server) => tools.map(namer(server, servers)));
    return new Set(names).size === names.length && names.every((name) => /^\w{1,64}$/.test(name));
  };
  fc.assert(fc.property(words, words, holds), SEEDED);
});

const TEXT = { type: "string" };
const TREE = { properties: { children: { type: "array", items: { $ref: "#/definitions/Tree" } } } };

test.for([
  [undefined, {}],
  [{ $schema: "x", properties: { a: TEXT }, required: ["a", "gone"] }, { a: TEXT }, ["a"]],
  [{ properties: { a: { type: "array", required: true } } }, { a: { type: "array", items: {} } }],
  [{ properties: { a: { type: ["string", "null"] } } }, { a: { anyOf: [TEXT, { type: "null" }] } }],
  [{ properties: { a: { type: "array", items: [TEXT] } } }, { a: { type: "array", items: { anyOf: [TEXT] } } }],
  [{ properties: { a: TEXT, b: { $ref: "#/properties/a" }, c: { $ref: "other.json" } } }, { a: TEXT, b: TEXT, c: {} }],
  [{ $ref: "#/definitions/Tree", definitions: { Tree: TREE } }, { children: { type: "array", items: {} } }],
  [{ oneOf: [{ properties: { a: TEXT }, required: ["a"] }, { properties: { b: TEXT } }] }, { a: TEXT, b: TEXT }],
  [{ allOf: [{ properties: { a: TEXT }, required: ["a"] }] }, { a: TEXT }, ["a"]],
  [{ properties: { a: TEXT }, anyOf: [{ required: ["a"] }] }, { a: TEXT }],
  [
    { properties: { $top: TEXT, _top: TEXT, definitions: TEXT }, required: ["$top"] },
    { _top_2: TEXT, _top: TEXT, definitions: TEXT },
    ["_top_2"],
  ],
])("the schema %j is made plain", ([schema, properties, required]) => {
  expect(toArguments(schema).parameters).toEqual({ type: "object", properties, required });
});

test("any JSON passes for a schema, and references cannot make one explode", () => {
  const keys = fc.constantFrom("type", "properties", "items", "required", "anyOf", "allOf", "$ref", "a");
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      fc.constantFrom("#", "array", null, true, 1),
      fc.array(tie("schema"), { maxLength: 2 }),
      fc.dictionary(keys, tie("schema"), { maxKeys: 3 }),
    ),
  }));
  fc.assert(
    fc.property(schema, (any) => toArguments(any).parameters.type === "object"),
    SEEDED,
  );
  const pair = (at) => ({ properties: { a: { $ref: `#/$defs/${at + 1}` }, b: { $ref: `#/$defs/${at + 1}` } } });
  const bomb = { ...pair(-1), $defs: Array.from({ length: 60 }, (_, at) => pair(at)) };
  expect(JSON.stringify(toArguments(bomb).parameters).length).toBeLessThan(200_000);
});
