import { chmodSync } from "node:fs";
import { serve } from "../support/http.js";
import { MINUTE } from "../support/patient.js";
import { freePort } from "../support/ports.js";
import { all, append, config, edit, examineEach, fault, log, note, quiet, remove, up } from "./findings-table.js";

const add = (text) => append("config.yaml", text);
const underPlatforms = (text) => config(/^platforms:\n/m, `platforms:\n${text}`);
const neverUsedByHermes = all(...["state.db", "logs", "sessions"].map(remove));
const noSearchKey = edit(".env", /^TAVILY.*\n/m, "");
const noBackend = config("backend: tavily", "backend: ''");
const noWeb = config(/^ +- web\n/m, "");
const API_KEY = "hush-api-key-0123456789";
const API_BLOCK = add(`api_server:\n  enabled: true\n  host: 0.0.0.0\n  port: 18789\n  key: ${API_KEY}\n`);
const apiOn = (port) => append(".env", `API_SERVER_ENABLED=true\nAPI_SERVER_KEY=${API_KEY}\nAPI_SERVER_PORT=${port}\n`);
const apiOnFreePort = async (patient) => apiOn(await freePort())(patient);
const listAsString = config("disabled: []", `disabled: '["old-skill", "other"]'`);
const mode =
  (bits) =>
  ({ home }) => {
    for (const file of [".env", "config.yaml", "webhook_subscriptions.json"]) chmodSync(home.path(file), bits);
  };
const runningWith = (key) => (patient) => void patient.gatewayUp({ env: { ROUTER_API_KEY: key } });
const [v11, v16] = [{ version: "v0.11" }, { version: "v0.16" }];
const profiles = { profiles: true };

examineEach([
  fault("config.yaml_invalid", "{} above keys", config(/^memory:$/m, "memory: {}"), /config\.yaml:\d+/, v16),
  fault(
    "config.yaml_invalid",
    "an open quote on a secret's line",
    config("secret: fake", "secret: 'fake"),
    "config.yaml",
  ),
  fault("config.yaml_invalid", "a tab before a secret", config(/ +secret: fake/, "\tsecret: fake"), "config.yaml", v11),
  fault(
    "config.yaml_invalid",
    "in a profile",
    edit("profiles/reviewer1/config.yaml", /^memory:$/m, "memory: {}"),
    "reviewer1",
    profiles,
  ),
  fault("config.invalid_value", "a port that is no number", config("port: 21618", "port: many"), "port"),
  fault("config.list_as_string", "skills.disabled", listAsString, "skills.disabled"),
  fault(
    "config.list_as_string",
    "naming skills that are in use",
    config("disabled: []", `disabled: '["daily-digest", "risk-check"]'`),
    "skills.disabled",
    v16,
  ),
  fault(
    "config.list_as_string",
    "an endpoint's models",
    config(/ {2}models:\n( {4}.*\n)+/, `  models: '["kimi-k2.5", "glm-5", "glm-5.1"]'\n`),
    "custom_providers.0.models",
    v11,
  ),
  fault(
    "config.list_as_string",
    "as Python writes it",
    config(/ {2}cli:\n( {4}.*\n)+/, `  cli: "['web', 'file']"\n`),
    "platform_toolsets.cli",
  ),
  quiet(
    "brackets in a prompt, a secret's variable in a prompt, and a plugin's keys",
    all(config("'{message}'", `'["\${TICKET}"]'`), add("my_plugin:\n  colour: red\n")),
  ),
  fault("config.duplicate_key", "a second section", add("logging:\n  level: INFO\n"), ["logging", /config\.yaml:\d+/]),
  fault("config.misplaced_key", "a section's key at the top", add("memory_char_limit: 4000\n"), "under memory"),
  fault(
    "config.misplaced_key",
    "a top-level key in a section",
    config(/^agent:\n/m, "agent:\n  fallback_providers: []\n"),
    "top level",
  ),
  fault(
    "config.misplaced_key",
    "a port outside extra",
    all(config("      port: 21618\n", ""), config("  webhook:\n", "  webhook:\n    port: 21618\n")),
    "extra.port",
  ),
  fault("config.misspelt_key", "at the top", config("platform_toolsets:", "platform_toolset:"), "platform_toolsets"),
  fault("config.misspelt_key", "in a section", config("memory_char_limit", "memory_char_limt"), "memory_char_limit"),
  fault("config.misspelt_key", "in a route", config("          skills:", "          skils:"), "skills"),
  fault(
    "config.unset_variable",
    "in a route's secret",
    config("fake-webhook-secret-0002", "${PLAIN_SECRET}"),
    "PLAIN_SECRET",
  ),
  fault("config.unset_variable", "in the router's address", config(/api: http.*/, "api: ${ROUTER_URL}"), "ROUTER_URL", {
    args: ["--offline"],
  }),
  quiet(
    "a variable that .env or the unit sets",
    all(add("timezone: ${ZONE}\nterminal:\n  cwd: ${WORK}\n"), append(".env", "ZONE=UTC\n"), (patient) =>
      patient.unit("hermes-gateway", { Environment: "WORK=/srv" }),
    ),
  ),
  fault(
    "config.literal_secret",
    "while Hermes serves the route",
    all(config("fake-webhook-secret-0002", "${PLAIN}"), append(".env", "PLAIN=hush-0000000\n"), up),
    "PLAIN",
  ),
  note("config.unsupported", "another platform", underPlatforms("  discord:\n    enabled: true\n"), "discord"),

  fault("env.invalid_line", "a bare secret", append(".env", "sk hush 000000000\n"), ".env"),
  note("env.differs", "an older key in the process", runningWith("sk-hush-the-older-key"), "ROUTER_API_KEY"),
  note("env.permissions", "readable by all", mode(0o644), "chmod 600"),
  quiet(
    "private files, and the same key in the process",
    all(mode(0o600), runningWith("sk-fake-router-key-000000000000")),
    { absent: ["env.permissions", "env.differs"] },
  ),

  fault(
    "web.no_backend",
    "blank backends and no key",
    all(noBackend, noSearchKey),
    ["backend", "pip install ddgs"],
    v16,
  ),
  fault(
    "web.no_backend",
    "no web section and a blank key",
    all(config(/^web:\n.*\n/m, ""), edit(".env", /tvly.*/, "")),
    "backend",
    v11,
  ),
  fault("web.no_backend", "a named backend without its key", noSearchKey, "TAVILY_API_KEY"),
  quiet("a blank backend beside a search key", noBackend),
  note(
    "web.cannot_extract",
    "ddgs, which needs no key",
    all(config("backend: tavily", "search_backend: ddgs"), noSearchKey),
    "ddgs",
  ),
  fault(
    "web.no_backend",
    "web.backend without its key, beside a search backend that works",
    config("backend: tavily", "backend: exa\n  search_backend: tavily"),
    "EXA_API_KEY",
  ),
  quiet("no backend, where only Kerux runs", all(neverUsedByHermes, noBackend, noSearchKey), {
    absent: ["web.no_backend", "web.backend_unusable"],
  }),
  fault("web.backend_unusable", "no key, where only Kerux runs", all(neverUsedByHermes, noSearchKey), "TAVILY_API_KEY"),
  fault(
    "web.backend_unusable",
    "a slip in a name, and an address without a scheme",
    all(config("backend: tavily", "extract_backend: firecrawll"), append(".env", "SEARXNG_URL=localhost:8888\n")),
    [/config.yaml:\d+: firecrawll.*Did you mean "firecrawl"/, "SEARXNG_URL is no valid URL"],
  ),
  fault(
    "web.blocklist_unreadable",
    "a shared file that is gone",
    config(/^security:\n/m, "security:\n  website_blocklist: {enabled: true, shared_files: [gone.txt]}\n"),
    "gone.txt",
  ),
  quiet("no web toolset and no backend", all(noWeb, noBackend, noSearchKey)),
  fault("tools.web_missing", "removed from cli", noWeb, "platform_toolsets", v11),
  note("tools.browser_missing", "as in the samples", () => undefined, "platform_toolsets"),
  quiet("a preset that holds both toolsets", config(/ {2}cli:\n( {4}.*\n)+/, "  cli: [hermes-cli]\n"), {
    absent: ["tools.browser_missing"],
  }),

  fault("api.config_ignored", "a top-level block, while the gateway runs", all(API_BLOCK, up), "API_SERVER_"),
  fault(
    "api.config_ignored",
    "a block that only enables it",
    add("api_server:\n  enabled: true\n"),
    "API_SERVER_",
    v11,
  ),
  fault(
    "api.config_ignored",
    "a block that only gives the usual address",
    add("api_server:\n  host: 127.0.0.1\n  port: 8642\n"),
    "API_SERVER_",
    v16,
  ),
  fault(
    "api.config_ignored",
    "a key outside extra",
    underPlatforms(`  api_server:\n    enabled: true\n    key: ${API_KEY}\n`),
    "API_SERVER_",
  ),
  quiet(
    "an API server under platforms",
    underPlatforms(`  api_server:\n    enabled: true\n    extra:\n      key: ${API_KEY}\n      port: 18789\n`),
  ),
  quiet("a top-level block that .env stands in for", all(API_BLOCK, apiOn(18789))),
  quiet("a top-level block that is switched off", add("api_server:\n  enabled: false\n  port: 18789\n")),
  fault("api.key_missing", "enabled in .env", all(append(".env", "API_SERVER_ENABLED=true\n"), up), "API_SERVER_KEY"),
  fault(
    "api.not_listening",
    "while the gateway runs",
    all(
      apiOnFreePort,
      up,
      log([[MINUTE, "ERROR gateway.platforms.api_server: Refusing to start: API_SERVER_KEY is a placeholder"]]),
    ),
    "Refusing",
  ),
  quiet("a silent API port while the gateway is down", apiOnFreePort),
  quiet("an API server that listens", async (patient, later) => {
    const server = await serve(() => undefined);
    later(server.close);
    await all(apiOn(server.port), up)(patient);
  }),

  note("api.config_ignored", "on a home that Hermes never used", all(neverUsedByHermes, API_BLOCK)),
  quiet(
    "Hermes's other faults on a home that it never used",
    all(
      neverUsedByHermes,
      listAsString,
      noBackend,
      noSearchKey,
      config("  webhook:\n", "  webhook:\n    port: 21618\n"),
    ),
  ),
]);
