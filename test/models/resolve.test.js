import { createHash } from "node:crypto";
import { describe, expect } from "vitest";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { callEndpoint } from "../../src/models/call.ts";
import { faultFromBody } from "../../src/models/faults.ts";
import { separateReasoning } from "../../src/models/reply.ts";
import { resolveModels } from "../../src/models/resolve.ts";
import { test } from "../support/world.js";

// Resolution is checked without a call, because its answers are vendors' real addresses.
function resolve(home, config, env = {}) {
  home.write("config.yaml", config);
  return resolveModels(loadSettings(homeOf(home.dir, "default"), { HERMES_MANAGED_DIR: home.base, ...env }));
}

const KEY = "key-0000-0000";
const url = (address) => ({ urls: [address] });
const key = (source) => ({ key: { source } });
const unusable = (pattern) => ({ kind: "unusable", fault: { message: expect.stringMatching(pattern) } });
const named = { name: "My Router", base_url: "http://127.0.0.1:9/v1" };

describe("the main model", () => {
  test.for([
    [
      "a lone OpenAI key stays with OpenAI",
      { model: "openai/gpt-5.4" },
      { OPENAI_API_KEY: KEY },
      { provider: "openai-api", model: "gpt-5.4", wire: "codex_responses" },
    ],
    [
      "and is not sent to OpenRouter",
      { model: { provider: "or", default: "m" } },
      { OPENAI_API_KEY: KEY },
      unusable(/OPENROUTER_API_KEY/),
    ],
    [
      "an OpenRouter key under that name is",
      { model: "a/b" },
      { OPENAI_API_KEY: "sk-or-v1-0" },
      { provider: "openrouter", model: "a/b" },
    ],
    [
      "auto follows Hermes's order",
      { model: "m" },
      { DEEPSEEK_API_KEY: KEY, ANTHROPIC_API_KEY: KEY, KIMI_API_KEY: "changeme" },
      { provider: "anthropic" },
    ],
    ["no key at all", { model: "m" }, {}, unusable(/kerux setup/)],
    [
      "the provider may come from the environment",
      { model: "m" },
      { HERMES_INFERENCE_PROVIDER: "grok", XAI_API_KEY: KEY },
      { provider: "xai" },
    ],
    [
      "ollama has no default address",
      { model: { provider: "ollama", default: "m" } },
      { OPENROUTER_API_KEY: KEY },
      unusable(/base_url/),
    ],
    ["openai is no id", { model: { provider: "openai", default: "m" } }, {}, unusable(/openai-api/)],
    ["bailian is no id", { model: { provider: "bailian", default: "m" } }, {}, unusable(/alibaba/)],
    [
      "a mistyped DeepSeek model is not swapped",
      { model: { provider: "deepseek", default: "deepsek-chta" } },
      { DEEPSEEK_API_KEY: KEY },
      { model: "deepsek-chta" },
    ],
    [
      "DeepSeek's reasoning names",
      { model: { provider: "deepseek", default: "deepseek/deepseek-r1" } },
      { DEEPSEEK_API_KEY: KEY },
      { model: "deepseek-reasoner" },
    ],
    [
      "Anthropic's hyphens",
      { model: { provider: "claude", name: "anthropic/claude-opus-4.6" } },
      { ANTHROPIC_TOKEN: KEY },
      { model: "claude-opus-4-6" },
    ],
    [
      "Kimi's coding keys",
      { model: { provider: "kimi", default: "k" } },
      { KIMI_API_KEY: "sk-kimi-0" },
      { ...url("https://api.kimi.com/coding"), wire: "anthropic_messages" },
    ],
    [
      "Gemini's compatible endpoint",
      { model: { provider: "google", default: "g" } },
      { GEMINI_API_KEY: KEY },
      url("https://generativelanguage.googleapis.com/v1beta/openai"),
    ],
    [
      "OpenCode by model",
      { model: { provider: "go", default: "minimax-m2" } },
      { OPENCODE_GO_API_KEY: KEY },
      { wire: "anthropic_messages" },
    ],
    [
      "the URL variable beats base_url",
      { model: { provider: "zai", default: "g", base_url: "http://127.0.0.1:1" } },
      { GLM_API_KEY: KEY, GLM_BASE_URL: "http://127.0.0.1:2/" },
      url("http://127.0.0.1:2"),
    ],
    [
      "legacy top-level keys",
      { model: "m", provider: "vllm", api_base: "http://127.0.0.1:1/anthropic" },
      {},
      { provider: "custom", wire: "anthropic_messages" },
    ],
    [
      "a key named after the host",
      { model: { provider: "custom", default: "m", base_url: "https://api.groq.com/v1" } },
      { GROQ_API_KEY: KEY, OPENAI_API_KEY: KEY },
      key("GROQ_API_KEY"),
    ],
    [
      "but not for a look-alike host",
      { model: { provider: "custom", default: "m", base_url: "https://api.openai.example/v1" } },
      { OPENAI_API_KEY: KEY },
      { key: undefined },
    ],
    [
      "an unset variable is no key",
      { model: { provider: "custom", default: "m", base_url: named.base_url, api_key: "${GONE}" } },
      {},
      unusable(/Set GONE/),
    ],
    [
      "a list entry: its literal key first",
      {
        model: { provider: "custom:my-router", default: "m" },
        custom_providers: [{ ...named, api_key: KEY, key_env: "E" }],
      },
      { E: KEY },
      key("custom_providers.0.api_key"),
    ],
    [
      "a mapping entry: its variable first",
      {
        model: { provider: "r", default: "m" },
        providers: { r: { url: named.base_url, apiKey: KEY, apiKeyEnv: "E" } },
      },
      { E: KEY },
      key("E"),
    ],
    [
      "custom_providers as a mapping",
      {
        model: { provider: "r" },
        custom_providers: { r: { baseUrl: named.base_url, defaultModel: "d", transport: "codex_responses" } },
      },
      {},
      { model: "d", wire: "codex_responses" },
    ],
    [
      "custom_providers as a string",
      { model: { provider: "My Router", default: "m" }, custom_providers: JSON.stringify([named]) },
      {},
      url(named.base_url),
    ],
    [
      "an endpoint beats an alias",
      { model: { provider: "glm", default: "m" }, providers: { glm: named } },
      {},
      { provider: "custom:glm" },
    ],
    [
      "an id beats an endpoint",
      { model: { provider: "deepseek", default: "m" }, providers: { deepseek: named } },
      { DEEPSEEK_API_KEY: KEY },
      { provider: "deepseek" },
    ],
    [
      "a bad entry is named",
      { model: { provider: "r", default: "m" }, providers: { r: { ...named, max_tokens: "many" } } },
      {},
      unusable(/providers.r: max_output_tokens/),
    ],
  ])("%s", ([, config, env, expected], { home }) => {
    expect(resolve(home, config, env).chain[0]).toMatchObject(expected);
  });
});

test.for([[{ m1: { context_length: 1 } }], [["m1"]], [[{ id: "m1" }]], [[{ name: "m1" }]], ['["m1"]']])(
  "models as %j",
  ([models], { home }) => {
    expect(resolve(home, { providers: { r: { ...named, models } } }).named[0].listed).toEqual(["m1"]);
  },
);

test("fallbacks keep their order, lose duplicates, and never vanish unannounced", ({ home }) => {
  const entry = (model) => ({ provider: "lmstudio", model });
  const { chain, notices } = resolve(home, {
    model: entry("a"),
    fallback_providers: [entry("b"), entry("a"), { provider: "zai" }],
    fallback_model: entry("c"),
  });
  expect(chain.map(({ model }) => model)).toEqual(["a", "b", "c"]);
  expect(notices).toEqual([
    { level: "warning", message: expect.stringMatching(/fallback_providers.2 \(zai\) needs both/) },
  ]);
});

test("Z.AI: the recorded endpoint if it is for this key, else all four", ({ home }) => {
  const key_hash = createHash("sha256").update(KEY).digest("hex").slice(0, 16);
  home.write("auth.json", {
    providers: { zai: { detected_endpoint: { base_url: "https://api.z.ai/api/coding/paas/v4", key_hash } } },
  });
  const urls = (GLM_API_KEY) =>
    resolve(home, { model: { provider: "zai", default: "glm-5" } }, { GLM_API_KEY }).chain[0].urls;
  expect(urls(KEY)).toEqual(["https://api.z.ai/api/coding/paas/v4"]);
  expect(urls("another-key")).toHaveLength(4);
});

describe("requests", () => {
  const history = [
    { role: "user", text: "u" },
    { role: "assistant", text: "", toolCalls: [{ id: "1", name: "t", arguments: "{}", extraContent: { sig: 1 } }] },
    { role: "tool", callId: "1", text: "r" },
  ];
  const tools = [
    {
      name: "t",
      description: "d",
      parameters: { type: "object", properties: { pattern: { type: "string", pattern: "^a" } } },
    },
  ];
  const ask = (endpoint, messages = history) =>
    callEndpoint(endpoint, { system: "s", messages, tools }, new AbortController().signal, async () => undefined);

  function endpointOn(model, home, provider, id, effort, { apiKey = KEY, section = {}, ...more } = {}) {
    model.key = undefined;
    const config = {
      model: { provider, default: id, base_url: model.baseUrl, api_key: apiKey, ...section },
      agent: { reasoning_effort: effort },
      ...more,
    };
    return resolve(home, config).chain[0];
  }

  test.for([
    [
      "deepseek",
      "deepseek-v4-pro",
      "xhigh",
      { thinking: { type: "enabled" }, reasoning_effort: "max", messages: [{}, {}, { reasoning_content: " " }, {}] },
      ["extra_content"],
    ],
    ["deepseek", "deepseek-v4-pro", "none", { thinking: { type: "disabled" } }, ["reasoning_effort"]],
    ["kimi", "kimi-k2.5", "high", { reasoning_effort: "high", max_tokens: 32_000 }, ["thinking", "temperature"]],
    ["kimi", "kimi-k2.5", undefined, { thinking: { type: "enabled" } }, ["reasoning_effort"]],
    [
      "gemini",
      "gemini-3",
      undefined,
      { messages: [{}, {}, { tool_calls: [{ extra_content: { sig: 1 } }] }, {}] },
      ["reasoning_content"],
    ],
    [
      "azure",
      "gpt-5.4",
      "low",
      { max_completion_tokens: 9, messages: [{ role: "developer" }, {}, {}, {}] },
      ["max_tokens"],
      { section: { max_tokens: 9 } },
    ],
    [
      "openrouter",
      "a/b",
      "high",
      { reasoning: { enabled: true, effort: "high" }, provider: { sort: "price" } },
      [],
      { provider_routing: { sort: "price" } },
    ],
    [
      "ollama",
      "qwen",
      "none",
      { think: false, max_tokens: 65_536, options: { num_ctx: 8192 } },
      [],
      { section: { context_length: 8192 } },
    ],
    [
      "anthropic",
      "claude-sonnet-4-5",
      "medium",
      { thinking: { type: "enabled", budget_tokens: 8000 } },
      ["output_config"],
    ],
    [
      "anthropic",
      "claude-opus-4-7",
      "xhigh",
      { thinking: { type: "adaptive" }, output_config: { effort: "xhigh" } },
      ["budget_tokens"],
    ],
    ["openai-api", "gpt-5.4", "high", { reasoning: { effort: "high" }, store: false }, []],
    ["lmstudio", "m", undefined, { top_k: 3 }, [], { providers: { lmstudio: { extra_body: { top_k: 3 } } } }],
  ])("%s, %s, effort %s", async ([provider, id, effort, present, absent, more], { home, model }) => {
    await ask(endpointOn(model, home, provider, id, effort, more));
    const { body } = model.requests.items[0];
    expect(body).toMatchObject(present);
    for (const field of absent) expect(JSON.stringify(body)).not.toContain(`"${field}"`);
  });

  test.for([
    ["anthropic", "sk-ant-api03-0", { "x-api-key": "sk-ant-api03-0" }],
    ["anthropic", "sk-ant-oat01-0", { authorization: "Bearer sk-ant-oat01-0", "anthropic-beta": "oauth-2025-04-20" }],
    ["minimax", KEY, { authorization: `Bearer ${KEY}` }],
    ["openrouter", KEY, { "x-title": "Kerux", "http-referer": expect.any(String) }],
  ])("%s with the key %s", async ([provider, apiKey, headers], { home, model }) => {
    await ask(endpointOn(model, home, provider, "m", undefined, { apiKey }));
    expect(model.requests.items[0].headers).toMatchObject(headers);
  });

  test.for([
    ["custom", "error parsing grammar", '"pattern":"^a"'],
    ["custom", "Unrecognized request argument: stream_options", '"stream_options"'],
    ["custom", "max_tokens is too large: 65536", '"max_tokens"'],
    ["anthropic", "Invalid signature in thinking block", '"signature"'],
  ])("%s: a 400 saying %j is met by leaving out %s", async ([provider, message, field], { home, model }) => {
    model.respond = ({ body }) => (JSON.stringify(body).includes(field) ? { status: 400, message } : "ok");
    const sealed = { endpoint: "anthropic/m", items: [{ type: "thinking", thinking: "t", signature: "s" }] };
    const reply = await ask(endpointOn(model, home, provider, "m"), history.with(1, { ...history[1], sealed }));
    expect(reply.message.text).toBe("ok");
    expect(model.requests.items).toHaveLength(2);
  });

  test("of several addresses, the one that takes the key is found and kept", async ({ home, model, backup }) => {
    const endpoint = { ...endpointOn(model, home, "zai", "glm-5"), urls: [model.baseUrl, backup.baseUrl] };
    model.respond = () => ({ status: 429, message: "Insufficient balance or no resource package" });
    await ask(endpoint);
    await ask(endpoint);
    expect([model.requests.items.length, backup.requests.items.length]).toEqual([1, 2]);
  });
});

test.for([
  [403, { message: "Key limit exceeded" }, "billing"],
  [402, { message: "Quota used, resets at noon" }, "rate_limit"],
  [429, { message: "You exceeded your current quota" }, "billing"],
  [429, { message: "busy", code: "1305" }, "overloaded"],
  [429, { message: "too many tokens per minute" }, "rate_limit"],
  [404, "<html>Not Found</html>", "not_found"],
  [400, { message: "Provider returned error", metadata: { raw: "x is not a valid model ID" } }, "not_found"],
  [400, { message: "too big", code: "context_length_exceeded" }, "overflow"],
  [400, { message: "max_tokens must be positive" }, "format"],
  [400, { message: "Bad request" }, "format"],
  [400, '[{"error":{"message":"API key not valid"}}]', "auth"],
  [502, { message: "Unsupported parameter: x" }, "format"],
  [500, { message: "file does not exist" }, "server"],
  [529, "", "overloaded"],
  [undefined, { message: "slow down", code: 429 }, "rate_limit"],
])("HTTP %s with %j is %s", ([status, error, reason]) => {
  expect(faultFromBody(status, typeof error === "string" ? error : JSON.stringify({ error })).reason).toBe(reason);
});

test.for([
  ["<think>a</think>\nanswer", { text: "answer", reasoning: "a" }],
  ["<REASONING_SCRATCHPAD>a</REASONING_SCRATCHPAD>answer", { text: "answer", reasoning: "a" }],
  ["a\n</think>\n\nanswer", { text: "answer", reasoning: "a\n" }],
  ["a</think>answer", { text: "answer", reasoning: "a" }],
  ["See:\n```\n</think>\n```\nDone", { text: "See:\n```\n</think>\n```\nDone" }],
  ["It uses <thinking> and </thinking> tags", { text: "It uses <thinking> and </thinking> tags" }],
  ["<thinking>never closed", { text: "", reasoning: "never closed" }],
  ["Use `<think>x</think>` tags", { text: "Use `<think>x</think>` tags" }],
])("inline reasoning in %j", ([text, expected]) => {
  expect(separateReasoning(text, "")).toEqual(expected);
});
