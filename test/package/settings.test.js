import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv";
import { expect } from "vitest";
import { parse } from "yaml";
import { nest, valueAt } from "../../src/base/records.ts";
import { configJsonSchema } from "../../src/cli/reference/json-schema.ts";
import { settingsMarkdown } from "../../src/cli/reference/markdown.ts";
import { TOPICS } from "../../src/cli/reference/meanings.ts";
import { configShape, settingsOf } from "../../src/cli/reference/shape.ts";
import { parseYaml } from "../../src/home/yaml.ts";
import { REPO } from "../support/program.js";
import { hasShared, SHARED, test } from "../support/world.js";

const schema = JSON.parse(JSON.stringify(configJsonSchema()));
const validate = new Ajv({ allowUnionTypes: true, strictTypes: false }).compile(schema);
const faultsOf = (data) =>
  validate(data) ? [] : validate.errors.map((error) => `${error.instancePath} ${error.message}`);
const route = (keys) => `platforms: {webhook: {extra: {routes: {r: {${keys}}}}}}`;

/** As Kerux reads a file, and as an editor does, which goes by YAML 1.2. */
function expectValid(text, name = text) {
  for (const data of [parseYaml(text, name).data, parse(text, { uniqueKeys: false, merge: true })])
    expect(faultsOf(data), name).toEqual([]);
}

function expectAllValid(folder, isConfig) {
  const files = readdirSync(folder, { recursive: true }).filter(isConfig);
  expect(files.length).toBeGreaterThan(3);
  for (const file of files) expectValid(readFileSync(join(folder, file), "utf8"), file);
}

test("the program prints the schema, with meanings and defaults, and needs no home", async ({ home }) => {
  const printed = JSON.parse((await home.run("config", "schema")).stdout);
  expect(printed).toEqual(schema);
  expect(printed.properties.agent.properties.max_turns).toMatchObject({
    description: "Model replies in one turn",
    default: 90,
    minimum: 1,
  });
  expect(readdirSync(home.base)).toEqual([]);
});

test("Hermes's own files and the examples are valid", () => {
  for (const folder of ["test/fixtures", "examples"])
    expectAllValid(join(REPO, folder), (file) => file.endsWith("config.yaml"));
});

test("other people's published files are valid", ({ skip }) => {
  skip(!hasShared, "../shared/field-files is not there");
  expectAllValid(join(SHARED, "field-files/config"), (file) => file.endsWith(".yaml"));
});

test("what people write is valid", () => {
  [
    "model: gpt-5",
    "agent: {max_turns: '90', reasoning_effort: High}\ngateway: {max_backlog: 250_000, max_age: 600}",
    "agent: {max_turns: '${TURNS}'}\napprovals: {mode: '${MODE}'}\ncompression: {enabled: '${ON}'}",
    "approvals: {mode: off}\nmemory: {memory_enabled: yes, write_approval: 'False'}\nskills:\nweb: ''",
    'skills: {disabled: \'["a", "b"]\', external_dirs: ~/skills}\ndisplay: {compact: true}\nagent: {verbose: 1}',
    "storage: {keep_payloads: forever}\nTELEGRAM_HOME_CHANNEL: 42\nmcp_discovery_timeout: 0",
    "providers: [{name: a, base_url: http://a}]\ncustom_providers: {base_url: http://b}\nfallback_model: x",
    "providers: {a: {url: http://a, models: {glm: {context_length: 65536}}}, b: {models: [{id: m}]}}",
    "providers: {name: a, base_url: http://a}",
    "platforms: {telegram: {extra: {allow_from: [1, '2'], group_topics: {chat_id: -1, topics: [{thread_id: 5}]}}}}",
    "mcp_servers: {a: {command: npx, args: [-y, 1, true], env: {A: 1, B: true, C: }, ssl_verify: ca.pem}}",
    "mcp_servers: '{a: {command: x}}'",
    route("secret: 123, deliver: [log, {deliver: http, deliver_extra: {url: 'http://a/{id}'}}], events: push"),
    route("deliver: 'log, telegram', deliver_extra: {chat_id: -100}, coalesce: {key: a.b}, panel: '{profiles: [a]}'"),
  ].forEach((text) => void expectValid(text));
});

test("every key takes whatever its parser takes", () => {
  const scalars = [null, "", true, false, 0, 1, 5, 0.5, 2000, "0", "5", "0.5", "yes", "No", "off", "2h", "a, b"];
  const values = [...scalars, "forever", "http://a", "[a]", "{}", [], ["a", 1, null], {}, { a: "b" }];
  let tried = 0;
  for (const [key, shape] of settingsOf(configShape())) {
    const words = (shape.words ?? []).flatMap((word) => [word, ` ${word.toUpperCase()}`]);
    // Some fields make text of anything, so that an empty list passes for a word. Nobody writes that.
    const isMeant = (value) => typeof value !== "object" || !["choice", "flag"].includes(shape.kind);
    for (const value of [...values.filter(isMeant), ...words].filter(shape.accepts)) {
      const data = nest(key.split("."), value);
      const coalesce = valueAt(data, "platforms.webhook.extra.routes.NAME.coalesce".split("."));
      if (coalesce) coalesce.key ??= "id";
      expect.soft(faultsOf(data), `${key}: ${JSON.stringify(value)}`).toEqual([]);
      tried++;
    }
  }
  expect(tried).toBeGreaterThan(3000);
});

test.for([
  ["agent: {max_turns: many}", "/agent/max_turns"],
  ["agent: {max_turns: 0}", "/agent/max_turns"],
  ["agent: [max_turns]", "/agent"],
  ["approvals: {mode: sometimes}", "/approvals/mode"],
  ["compression: {enabled: maybe}", "/compression/enabled"],
  ["gateway: {max_age: 24 hours}", "/gateway/max_age"],
  ["storage: {keep_payloads: 30}", "/storage/keep_payloads"],
  ["dashboard: {port: 70000}", "/dashboard/port"],
  ["mcp_servers: {a: {timeout: soon}}", "/mcp_servers/a/timeout"],
  ["providers: {a: {context_length: large}}", "/providers/a/context_length"],
  [route("prompt: {message}"), "/routes/r/prompt"],
  [route("expect: {atempts: 2}"), "/routes/r/expect"],
  [route("coalesce: {window_seconds: 2}"), "/routes/r/coalesce"],
])("a mistake is marked: %s", ([text, place]) => {
  expect(faultsOf(parse(text))[0]).toContain(`${place} `);
});

test("the reference is current; if not, run `npm run docs`", () => {
  // The formatter pads the tables.
  const unpadded = (text) => text.replace(/ +/g, " ").replace(/-{3,}/g, "---").trimEnd();
  expect(unpadded(readFileSync(join(REPO, "docs/settings-reference.md"), "utf8"))).toBe(unpadded(settingsMarkdown()));
});

test("a key with no entry, or an entry with no key, stops the reference", () => {
  expect(() => settingsMarkdown(TOPICS.slice(1))).toThrow("model.default has no entry");
  const gone = { title: "Gone", page: "chat.md", under: "agent.", keys: { colour: "Its colour" } };
  expect(() => settingsMarkdown([...TOPICS, gone])).toThrow("agent.colour is not a setting");
});
