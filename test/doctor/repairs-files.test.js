import { chmodSync, lstatSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { parse } from "yaml";
import { sendJson, serve } from "../support/http.js";
import { expectRepair, filesOf, test } from "../support/surgery.js";

const CONFIG = ["home/config.yaml"];

function withComments(patient) {
  patient.home.write("config.yaml", `# mine\n${patient.home.read("config.yaml")}# the end\n`);
  chmodSync(patient.home.path("config.yaml"), 0o640);
  return patient.home.read("config.yaml");
}

test.for(["v0.11", "v0.16", "v0.18"])(
  "%s: a {} above indented keys is dropped, and nothing else",
  async (version, { ward, home }) => {
    const patient = ward(version);
    const sound = withComments(patient);
    patient.edit("config.yaml", "\nmemory:\n", "\nmemory: {}\n");
    await expectRepair(patient, ["config.yaml_invalid"], CONFIG);
    expect(home.read("config.yaml")).toBe(sound);
  },
);

test("YAML with more than one reading is shown and left alone", async ({ ward, home }) => {
  const patient = ward("v0.11");
  patient.edit("config.yaml", "\nmemory:\n", "\nmemory: off\n");
  const before = filesOf(home);
  const { findings } = await patient.doctor("--fix", "--yes", "--only", "config.yaml_invalid");
  expect(findings).toMatchObject([
    { fixable: false, evidence: expect.arrayContaining([expect.stringMatching(/config\.yaml:\d+/)]) },
  ]);
  expect(filesOf(home)).toEqual(before);
});

test("quoted lists become real ones, behind a symlink too", async ({ ward, home }) => {
  const patient = ward("v0.11");
  const expected = parse(withComments(patient));
  expected.skills.disabled = ["a", "no"];
  expected.custom_providers[0].models = ["kimi-k2.5", "glm-5"];
  patient.edit("config.yaml", "disabled: []", `disabled: '["a", "no"]' # off for now`);
  patient.edit("config.yaml", / {2}models:\n( {4}.*\n)+/, `  models: '["kimi-k2.5", "glm-5"]'\n`);
  renameSync(home.path("config.yaml"), home.path("real.yaml"));
  symlinkSync("real.yaml", home.path("config.yaml"));
  await expectRepair(patient, ["config.list_as_string"], [...CONFIG, "home/real.yaml"]);
  expect(parse(home.read("config.yaml"), { version: "1.1" })).toEqual(expected);
  expect(home.read("config.yaml").match(/#.*/g)).toEqual(["# mine", "# off for now", "# the end"]);
  expect(lstatSync(home.path("config.yaml")).isSymbolicLink()).toBe(true);
});

test.for(["v0.11", "v0.16"])("%s: web search gets the backend that needs no key", async (version, { ward, home }) => {
  const patient = ward(version);
  patient.edit("config.yaml", "backend: tavily", "backend: ''");
  patient.edit(".env", /TAVILY.*\n/, "");
  const others = (text) => text.replace(/^ {2}search_backend:.*\n/m, "");
  const before = withComments(patient);
  await expectRepair(patient, ["web.no_backend"], CONFIG);
  expect(parse(home.read("config.yaml")).web.search_backend).toBe("ddgs");
  expect(others(home.read("config.yaml"))).toBe(others(before));
});

test.for(["a-key-that-is-long-enough", ""])(
  "an ignored api_server block with the key %j moves to .env",
  async (key, { ward, home }) => {
    const patient = ward("v0.11");
    patient.append("config.yaml", `api_server:\n  enabled: true\n  host: 0.0.0.0\n  port: 8700\n  key: '${key}'\n`);
    patient.append(".env", "# no line break after this");
    const before = home.read(".env");
    const { text } = await expectRepair(patient, ["api.config_ignored"], ["home/.env"]);
    const [, written] = /API_SERVER_KEY=(.{16,})/.exec(home.read(".env"));
    expect(home.read(".env")).toBe(
      `${before}\nAPI_SERVER_ENABLED=true\nAPI_SERVER_KEY=${key || written}\nAPI_SERVER_PORT=8700\n`,
    );
    expect(text).toContain("+API_SERVER_KEY=********");
    expect(text).not.toContain(written);
  },
);

test("NUL bytes are stripped, and every other byte is kept", async ({ ward, home }) => {
  const patient = ward("v0.11");
  const sound = Buffer.concat([readFileSync(home.path("logs/agent.log")), Buffer.from("e9ff0a", "hex")]);
  home.write("logs/agent.log", Buffer.concat([sound.subarray(0, 500), Buffer.alloc(200_000), sound.subarray(500)]));
  await expectRepair(patient, ["logs.nul_bytes"], ["home/logs/agent.log"]);
  expect(readFileSync(home.path("logs/agent.log"))).toEqual(sound);
});

test("only the routes to a session that is gone or has ended are removed", async ({ ward, home }) => {
  const patient = ward("v0.18");
  const sound = home.read("sessions/sessions.json");
  const [{ id }] = patient.query("SELECT id FROM sessions WHERE ended_at");
  const stale = JSON.stringify({ gone: { session_id: "x" }, ended: { session_id: id } }).slice(0, -1);
  patient.edit("sessions/sessions.json", "{", `${stale},`);
  await expectRepair(patient, ["sessions.stale_route"], ["home/sessions/sessions.json"]);
  expect(home.read("sessions/sessions.json").trimEnd()).toBe(sound.trimEnd());
});

test("stale routes are removed from the table that later versions keep them in", async ({ ward }) => {
  const patient = ward("v0.16");
  patient.sql(`CREATE TABLE gateway_routing (scope, session_key, entry_json, updated_at);
    INSERT INTO gateway_routing VALUES ('s', 'stale', '{"session_id": "x"}', 1),
      ('s', 'live', (SELECT json_object('session_id', min(id)) FROM sessions WHERE ended_at IS NULL), 1)`);
  await expectRepair(patient, ["sessions.stale_route"], ["home/state.db"]);
  expect(patient.query("SELECT session_key FROM gateway_routing")).toEqual([{ session_key: "live" }]);
});

test.for([
  [true, "oauth"],
  [false, "token"],
])("where auth_required is %s, the desktop's authMode becomes %s", async ([auth_required, mode], { ward, home }) => {
  const dashboard = await serve((_, response) => sendJson(response, 200, { auth_required }));
  onTestFinished(() => dashboard.close());
  const patient = ward("v0.11");
  const file = ".config/Hermes/connection.json";
  const text = JSON.stringify(
    { mode: "remote", remote: { url: dashboard.url, authMode: "none", token: "desktop-token-0001" } },
    null,
    "\t",
  );
  mkdirSync(join(home.base, ".config/Hermes"), { recursive: true });
  for (const each of [text, text.replace(/\s/g, "")]) {
    writeFileSync(join(home.base, file), each);
    const report = await expectRepair(patient, ["desktop.auth_mode_invalid"], [file], []);
    expect(readFileSync(join(home.base, file), "utf8")).toBe(each.replace("none", mode));
    expect(report.text).not.toContain("desktop-token-0001");
  }
});
