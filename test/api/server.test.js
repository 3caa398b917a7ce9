import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { apiNotices, apiSettings } from "../../src/api/settings.ts";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { serve as occupy } from "../support/http.js";
import { runDoctor } from "../support/patient.js";
import { REPO } from "../support/program.js";
import { Api, KEY, test, withApi } from "./support.js";

const CHAT = "/v1/chat/completions";
const say = (content) => ({ messages: [{ role: "user", content }] });

test("bad requests are refused with their cause, and store nothing", async ({ serve, model }) => {
  const api = await serve();
  const large = JSON.stringify(say("x".repeat(10_000_000)));
  const rows = [
    [401, "Invalid API key", CHAT, say("hi"), { authorization: "" }],
    [401, "Invalid API key", CHAT, say("hi"), { authorization: `Bearer ${KEY}0` }],
    [401, "Invalid API key", "/v1/runs", { input: "hi" }, { authorization: KEY }],
    [403, "API_SERVER_CORS_ORIGINS", CHAT, say("hi"), { origin: "http://localhost:3000" }],
    [404, "No such route", "/v1/embeddings", {}],
    [404, "Run not found", "/v1/runs/run_none/stop"],
    [413, "10 MB", CHAT, large],
    [413, "10 MB", CHAT, new Blob([large]).stream()],
    [400, "Invalid JSON", CHAT, "{"],
    [400, "nested deeper than 100 levels", CHAT, "[".repeat(5_000_000)],
    [400, "Invalid JSON", CHAT, Buffer.from([0x22, 0xff, 0x22])],
    [400, "JSON object", CHAT, "[]"],
    [400, "'messages'", CHAT, {}],
    [400, "No user message", CHAT, { messages: [{ role: "system", content: "hi" }] }],
    [400, "No user message", CHAT, say(" \n")],
    [400, "messages[0]", CHAT, { messages: [null] }],
    [400, "messages[0].role", CHAT, { messages: [{ role: { toString: 1 }, content: "hi" }] }],
    [400, "messages[0].content", CHAT, say(7)],
    [400, "10,000 messages", CHAT, { messages: Array(10_001).fill("hi") }],
    [400, '"file"', CHAT, say([{ type: "file", file: {} }])],
    [400, "base64", CHAT, say([{ type: "image_url", image_url: { url: "data:text/plain;base64,aGk=" } }])],
    [400, "'stream'", CHAT, { ...say("hi"), stream: "perhaps" }],
    [400, "'stream'", CHAT, { ...say("hi"), stream: { toString: 1 } }],
    ...["../x", "a\\b", "x".repeat(257)].map((id) => [
      400,
      "Session-Id",
      CHAT,
      say("hi"),
      { "x-hermes-session-id": id },
    ]),
    [400, "Session-Key", CHAT, say("hi"), { "x-hermes-session-key": "x".repeat(257) }],
    [400, "Missing 'input'", "/v1/responses", {}],
    [400, "both", "/v1/responses", { input: "hi", conversation: "c", previous_response_id: "r" }],
    [400, "conversation_history", "/v1/runs", { input: "hi", conversation_history: "no" }],
    [404, "Response not found", "/v1/runs", { input: "hi", previous_response_id: "resp_none" }],
    [400, "session_id", "/v1/runs", { input: "hi", session_id: "a\0b" }],
  ];
  for (const [status, cause, ...request] of rows) {
    const type = "invalid_request_error";
    expect(await api.post(...request), cause).toMatchObject({
      status,
      body: { error: { type, message: expect.stringContaining(cause) } },
    });
  }
  expect((await api.get("/api/sessions?limit=many")).body.error.param).toBe("limit");
  expect((await api.get("/api/sessions")).body.data).toEqual([]);
  expect(model.requests.items).toEqual([]);

  const typed = await api.post(`${CHAT}/`, `\ufeff${JSON.stringify({ ...say("a\0b"), model: null, stream: null })}`);
  expect([typed.body.model, model.requests.items[0].user]).toEqual(["hermes-agent", "a\0b"]);
});

test("it describes itself truly, and takes new settings at the next request", async ({ serve, home, model }) => {
  home.skill("ops/deploy");
  home.skill("ops/secret");
  const api = await serve({
    skills: { platform_disabled: { api_server: ["secret"] } },
    platform_toolsets: { api_server: ["todo"] },
  });
  const keyless = { authorization: "" };
  for (const path of ["/health", "/v1/health"]) expect((await api.get(path, keyless)).body.status).toBe("ok");
  const { endpoints } = (await api.get("/v1/capabilities")).body;
  for (const { method, path } of Object.values(endpoints).filter(({ path }) => path !== "/health")) {
    expect((await api.call(method, path, undefined, keyless)).status, path).toBe(401);
    const body = method === "GET" ? undefined : { id: 7 };
    expect((await api.call(method, path, body)).body.error?.code, path).not.toBe("unknown_route");
  }
  expect((await api.get("/v1/skills")).body.data).toEqual([
    { name: "deploy", description: "A test skill.", category: "ops" },
  ]);
  const toolsets = (await api.get("/v1/toolsets")).body.data;
  expect(toolsets.filter(({ enabled }) => enabled)).toMatchObject([{ name: "todo", tools: ["todo"] }]);
  expect(toolsets.find(({ name }) => name === "terminal").reasons.terminal).toContain("platform_toolsets.api_server");

  const ids = async () => (await api.get("/health/detailed")).body.problems.map(({ id }) => id);
  expect(await api.get("/health/detailed")).toMatchObject({
    status: 200,
    body: { status: "ok", active_agents: 0, platforms: { api_server: { state: "connected" } } },
  });
  model.respond = () => ({ status: 401 });
  await api.chat("hi");
  expect(await api.get("/health/detailed")).toMatchObject({ status: 503, body: { status: "degraded" } });
  expect(await ids()).toEqual([expect.stringMatching(/^provider\./)]);

  const lines = [`KEY=${KEY}-new`, "MODEL_NAME=mine", "CORS_ORIGINS=http://a.test/, http://B.test:3000"];
  appendFileSync(home.path(".env"), lines.map((line) => `API_SERVER_${line}\r\n`).join(""));
  expect((await api.get("/v1/models")).status).toBe(401);
  const page = { origin: "http://b.test:3000", authorization: `bearer ${KEY}-new` };
  expect((await api.get("/v1/models", page)).body.data[0].id).toBe("mine");
  const preflight = { ...keyless, origin: "http://a.test", "access-control-request-headers": "x-stainless-os" };
  expect(Object.fromEntries((await api.call("OPTIONS", CHAT, undefined, preflight)).headers)).toMatchObject({
    "access-control-allow-origin": "http://a.test",
    "access-control-allow-headers": "x-stainless-os",
  });
  model.respond = () => "ok";
  for (const body of [{}, { ...say("hi"), stream: true }]) {
    const { headers } = await api.send("POST", CHAT, body, page);
    expect(headers.get("access-control-allow-origin")).toBe(page.origin);
    expect(headers.get("access-control-expose-headers")).toContain("X-Hermes-Session-Id");
  }
  expect((await api.get("/health", { origin: "http://c.test" })).status).toBe(403);
});

test("settings are read from every place, in one order", ({ home }) => {
  const read = (config, env = "") => {
    home.write("config.yaml", config).write(".env", env);
    const settings = loadSettings(homeOf(home.dir, "default"), { HERMES_MANAGED_DIR: home.base });
    const notices = [...settings.notices, ...apiNotices(settings)].map(({ message }) => message).join("\n");
    return { ...apiSettings(settings), notices };
  };
  const saying = (text) => expect.stringContaining(text);
  const at = (port) => ({ key: `${KEY}-${port}`, port: String(port) });
  const found = (port) => ({ enabled: true, host: "127.0.0.1", key: `${KEY}-${port}`, port });
  const everywhere = { api_server: at(4), platforms: { api_server: { ...at(3), extra: at(2) } } };
  const keyed = (key, more) => ({ api_server: { enabled: true, key, ...more } });
  const rows = [
    [{}, "", { enabled: false, notices: "" }],
    [{}, `API_SERVER_KEY=${KEY}`, { enabled: true, host: "127.0.0.1", port: 8642, maxRuns: 10, notices: "" }],
    [everywhere, `API_SERVER_KEY=${KEY}-1\nAPI_SERVER_PORT=1`, found(1)],
    [everywhere, "", { ...found(2), notices: saying("api_server.port has no effect") }],
    [{ api_server: at(4), platforms: { api_server: at(3) } }, "", found(3)],
    [{ gateway: { platforms: { api_server: { extra: at(2) } } } }, "", found(2)],
    [{ api_server: at(4) }, "", { ...found(4), notices: "" }],
    [{ api_server: { extra: at(4) } }, "", { ...found(4), notices: "" }],
    [
      { api_server: at(4) },
      "API_SERVER_PORT=tcp://x:80",
      { port: 4, notices: saying("API_SERVER_PORT has no effect") },
    ],
    [
      keyed(KEY),
      `API_SERVER_ENABLED=false\nAPI_SERVER_KEY=${KEY}`,
      { enabled: false, notices: saying("switched off") },
    ],
    [keyed("${MINE}"), `MINE=${KEY}`, { key: KEY }],
    [keyed("${MINE}"), "", { key: undefined, keyFault: saying("MINE, which is not set") }],
    [keyed(""), "", { key: undefined, notices: saying("API_SERVER_KEY is not set") }],
    ...["changeme", "change-me-local-dev", "your-api-key-here", "***", "<key>"].map((key) => [
      ...[keyed(key), "", { key: undefined, keyFault: saying("placeholder") }],
    ]),
    [keyed("short-key"), "", { key: "short-key", notices: saying("loopback only") }],
    [keyed("short-key", { host: "0.0.0.0" }), "", { key: undefined, keyFault: saying("other machines") }],
    [keyed(KEY, { cors_origins: '["localhost:3000"]' }), "", { notices: saying("no browser sends") }],
  ];
  for (const [config, env, expected] of rows) expect(read(config, env), JSON.stringify(config)).toMatchObject(expected);
});

test("with no key or a busy port it opens an incident, and listens once that is mended", async ({
  start,
  home,
  configure,
  onTestFinished,
}) => {
  const squatter = await occupy(() => undefined);
  onTestFinished(squatter.close);
  // Hermes has run here too, and would not read this block.
  home.write("gateway_state.json", { gateway_state: "stopped" });
  const block = (more) => ({ api_server: { enabled: true, port: squatter.port, ...more } });
  const incidents = async () => (await gateway.get("/health/ready")).body.reasons.map(({ id }) => id);
  const doctor = async () => (await runDoctor(home, "--offline", "--only", "api")).problems;

  let gateway = await start(block());
  expect(gateway.banner).toContain("API_SERVER_KEY is not set");
  expect((await gateway.post("r")).status).toBe(202);
  expect([await incidents(), await doctor()]).toEqual([["api.key_missing"], ["api.key_missing"]]);
  await gateway.stop();

  gateway = await start(block({ key: KEY }));
  expect(gateway.banner).toContain("api_server: not receiving");
  expect([await incidents(), await doctor()]).toEqual([["api.not_listening"], ["api.not_listening"]]);

  configure(block({ key: KEY, port: 0 }));
  const [, origin] = /(http:\S+)\/v1/.exec(await gateway.logged(/Channel started.*api_server/));
  const api = new Api(gateway, origin);
  expect((await api.chat("hi")).status).toBe(200);
  expect([await incidents(), await doctor()]).toEqual([[], []]);

  configure(block({ key: "changeme", port: 0 }));
  await gateway.logged("is a placeholder");
  await gateway.logged(/Channel stopped.*api_server/);
  await expect(api.get("/health")).rejects.toThrow("fetch failed");
});

test("its routes are loaded only when it is configured", async ({ start, home }) => {
  const ownChunks = readdirSync(join(REPO, "dist")).filter(
    (name) => name.endsWith(".js") && readFileSync(join(REPO, "dist", name), "utf8").includes("/v1/capabilities"),
  );
  const loadsRoutes = async (config, name) => {
    const gateway = await start(config, { env: { NODE_V8_COVERAGE: join(home.base, name) } });
    await gateway.stop();
    const loaded = readdirSync(join(home.base, name)).map((file) => readFileSync(join(home.base, name, file), "utf8"));
    return ownChunks.some((chunk) => loaded.join().includes(chunk));
  };
  expect([await loadsRoutes({}, "off"), await loadsRoutes(withApi(), "on")]).toEqual([false, true]);
});
