import { formatLocalTime } from "../../src/base/time.ts";
import { HOUR, MINUTE } from "../support/patient.js";
import { freePort } from "../support/ports.js";
import { all, append, config, edit, examineEach, fault, log, note, quiet, repeated, unit } from "./findings-table.js";

const LOOP = "[20261225_112534_85d54e] agent.conversation_loop:";
const attempt = (type, summary, { n = 1, model = "kimi-k2.5" } = {}) =>
  `WARNING ${LOOP} API call failed (attempt ${n}/3) error_type=${type} thread=MainThread:1404 provider=custom base_url=http://127.0.0.1:21080/v1 model=${model} summary=${summary}`;
const gaveUp = (summary) =>
  `ERROR ${LOOP} API call failed after 3 retries. ${summary} | provider=custom model=kimi-k2.5 msgs=2 tokens=~12,226`;
const success = (model = "kimi-k2.5") =>
  `INFO ${LOOP} API call #1: model=${model} provider=custom in=1200 out=24 total=1224 latency=0.8s`;
const ready = (seconds) =>
  `INFO gateway.run: response ready: platform=telegram chat=4242 time=${seconds}s api_calls=1 response=36 chars`;
const REFUSED = attempt("AuthenticationError", "HTTP 401: Incorrect API key provided: sk-hush-an-earlier-key");
const REFUSED_011 = "ERROR [s1] root: Non-retryable client error: Error code: 401 - {'error': {'message': 'No'}}";
const LIMITED = "HTTP 429: Rate limit reached for requests";

const recent = (...records) => log(repeated(1, 0, 10 * MINUTE, ...records));
const journal = (...messages) => unit("hermes-gateway", {}, repeated(1, 0, 10 * MINUTE, ...messages));
const prints = (...messages) =>
  unit(
    "hermes-gateway",
    {},
    messages.map((message) => [10 * MINUTE, message]),
  );
const stamped = (ago, record) => `${formatLocalTime(Date.now() - ago)},000 ${record}\n`;
/** Writes the line as a machine in that zone would. */
const inZone = (zone, ago) => (patient) => {
  patient.home.env.TZ = zone;
  const stamp = new Date(Date.now() - ago).toLocaleString("sv-SE", { timeZone: zone });
  patient.append("logs/agent.log", `${stamp},000 ${REFUSED}\n`);
};
const serves =
  (...models) =>
  ({ model }) =>
    Object.assign(model, { models });
const answers =
  (reply) =>
  ({ model }) =>
    Object.assign(model, { respond: () => reply });
const routerDown = async (patient) =>
  patient.edit("config.yaml", new RegExp(patient.model.url, "g"), `http://127.0.0.1:${await freePort()}`);
const KEY = /^ROUTER_API_KEY=.*\n/m;
const old = { version: "v0.11" };
const deep = { args: ["--deep"] };

examineEach([
  quiet(
    "the key is in the unit's Environment",
    all(
      edit(".env", /^ROUTER_API_KEY=.*$/m, ""),
      unit("hermes-gateway", { Environment: "PATH=/bin ROUTER_API_KEY=sk-fake-router-key-000000000000" }),
    ),
  ),
  fault(
    "provider.not_found",
    "the main model is retired, so the list lacks it too",
    all(serves("glm-5", "glm-5.1"), recent(attempt("NotFoundError", "HTTP 404: no such model"))),
    "kimi-k2.5",
  ),
  fault("provider.key_missing", "removed", edit(".env", KEY, ""), "ROUTER_API_KEY", old),
  fault("provider.key_missing", "blank", edit(".env", KEY, 'ROUTER_API_KEY=""\n'), "ROUTER_API_KEY", {
    version: "v0.16",
  }),
  fault(
    "provider.key_missing",
    "commented out, with the 401s that follow",
    all(edit(".env", /^ROUTER/, "# ROUTER"), recent(REFUSED)),
    "ROUTER_API_KEY",
  ),
  fault(
    "provider.key_missing",
    "in a profile",
    edit("profiles/reviewer2/.env", KEY, ""),
    ["ROUTER_API_KEY", "reviewer2"],
    { profiles: true },
  ),
  quiet("an exported and quoted key", edit(".env", /^(ROUTER_API_KEY)=(.*)/, 'export $1="$2"')),
  fault("provider.unknown", "a misspelt provider", config("custom:router", "opnrouter"), "opnrouter", {
    args: ["--offline"],
  }),
  fault(
    "provider.not_configured",
    "no model at all",
    all(config(/^model:\n( .*\n)+/, ""), config(/^providers:\n( .*\n)+/m, "")),
    "kerux setup",
    { args: ["--offline"] },
  ),

  fault(
    "provider.auth",
    "the model list is refused",
    ({ model }) => Object.assign(model, { key: "other" }),
    "401",
    old,
  ),
  fault("provider.auth", "in agent.log", recent(REFUSED), ["401", /agent\.log:\d+/]),
  fault(
    "provider.auth",
    "with the reply that carries the error",
    log([
      [HOUR, REFUSED_011],
      [HOUR - 5000, ready(5.3)],
    ]),
    "401",
    old,
  ),
  fault(
    "provider.auth",
    "in a profile",
    log([[HOUR, REFUSED]], "profiles/reviewer3/logs/agent.log"),
    ["401", "reviewer3"],
    { profiles: true },
  ),
  fault("provider.auth", "in a rotated log", log([[HOUR, REFUSED]], "logs/agent.log.1"), "401"),
  fault(
    "provider.auth",
    "only in a traceback",
    recent(
      'ERROR gateway.run: Agent error in session s1\nTraceback (most recent call last):\n  File "x.py", line 1\nopenai.AuthenticationError: Error code: 401 - {}',
    ),
    "401",
  ),
  fault(
    "provider.auth",
    "in other words",
    recent("ERROR run_agent: Provider authentication failed: 401 Unauthorized"),
    "401",
  ),
  fault("provider.auth", "only in the journal", journal(REFUSED), ["401", "journal"]),
  fault(
    "provider.auth",
    "in the journal as bytes",
    journal([...Buffer.from(`\x1b[33m${REFUSED}\x1b[0m`), 0xff]),
    "401",
  ),
  fault(
    "provider.auth",
    "as plain prints",
    prints(
      "⚠️  API call failed (attempt 1/3): AuthenticationError [HTTP 401]",
      "   🔌 Provider: custom  Model: kimi-k2.5",
      "❌ Non-retryable error (HTTP 401). Aborting.",
    ),
    "401",
    old,
  ),
  fault(
    "provider.auth",
    "in a profile's journal",
    unit("hermes-gateway-reviewer1", {}, [[HOUR, REFUSED]]),
    "reviewer1",
    { profiles: true },
  ),
  fault(
    "provider.auth",
    "after NUL bytes",
    append("logs/agent.log", "\0".repeat(200_000) + stamped(HOUR, REFUSED)),
    "401",
    { args: ["--skip", "logs.nul_bytes"] },
  ),
  fault(
    "provider.auth",
    "after a line that NUL bytes cut short",
    append("logs/agent.log", `${stamped(30 * HOUR, "INFO gateway.run: Stopp").trim()}\0\0\0${stamped(HOUR, REFUSED)}`),
    "401",
    { args: ["--skip", "logs.nul_bytes"] },
  ),
  fault("provider.auth", "23 hours old, west of UTC", inZone("America/Los_Angeles", 23 * HOUR), "401"),
  quiet("a 401 that is 25 hours old, east of UTC", inZone("Asia/Tokyo", 25 * HOUR)),
  quiet("a 401 in the journal, and a later success in the log", all(journal(REFUSED), log([[MINUTE, success()]]))),
  quiet(
    "a 401 and a later reply",
    log([
      [HOUR, REFUSED_011],
      [MINUTE, ready(2.1)],
    ]),
    old,
  ),
  quiet(
    "401, 404 and 429 as numbers, in chat, and from other services",
    recent(
      `INFO ${LOOP} API call #2: model=kimi-k2.5 provider=custom in=401 out=404 total=429 latency=0.1s`,
      "INFO gateway.platforms.webhook: [webhook] POST event=unknown route=plain prompt_len=401 delivery=429",
      "WARNING agent.context_compressor: Context at 401 tokens, 404 messages, 429 chars",
      "INFO gateway.run: inbound message: platform=telegram user=Op chat=4242 msg='API call failed: HTTP 401'",
      "INFO gateway.platforms.webhook: [webhook] Response for webhook:plain:1: It says\nopenai.AuthenticationError: Error code: 401",
      "WARNING tools.web_tools: Tavily search failed: Error code: 401 Unauthorized",
      "ERROR gateway.platforms.telegram: [Telegram] Failed to fetch a file: HTTP 404 Not Found",
    ),
  ),

  fault(
    "provider.not_found",
    "in agent.log",
    recent(attempt("NotFoundError", "HTTP 404: Not found", { model: "glm-4-retired" })),
    "glm-4-retired",
  ),
  fault(
    "provider.not_found",
    "named only by the provider",
    recent(
      "ERROR root: Non-retryable client error: Error code: 404 - {'error': {'message': 'The model `glm-4-retired` does not exist'}}",
    ),
    "glm-4-retired",
    old,
  ),
  fault(
    "provider.not_found",
    "named in Ollama's words",
    recent(
      `ERROR root: Non-retryable client error: Error code: 404 - {'error': {'message': "model 'glm-4-retired' not found"}}`,
    ),
    "for glm-4-retired",
    old,
  ),
  fault(
    "provider.rate_limited",
    "retries used up",
    recent(...[1, 2, 3].map((n) => attempt("RateLimitError", LIMITED, { n })), gaveUp(LIMITED)),
    "429",
  ),
  fault(
    "provider.rate_limited",
    "as plain prints",
    prints(
      "⚠️  API call failed (attempt 1/3): RateLimitError [HTTP 429]",
      `❌ Rate limited after 3 retries — ${LIMITED}`,
    ),
    "429",
    old,
  ),
  quiet(
    "a 401 and a success in one millisecond",
    append("logs/agent.log", stamped(HOUR, REFUSED).replace(/(.{24}).*\n/, `$&$1${success()}\n`)),
  ),
  quiet("a 429 that a retry cured", recent(attempt("RateLimitError", LIMITED)), old),
  quiet("429s that were followed by normal work", all(recent(gaveUp(LIMITED)), log([[MINUTE, success()]]))),
  fault(
    "provider.forbidden",
    "a 403",
    recent(attempt("PermissionDeniedError", "HTTP 403: Region not supported")),
    "403",
  ),
  fault("provider.billing", "a 402", recent(attempt("APIStatusError", "HTTP 402: Insufficient credits")), "402"),
  fault("provider.unavailable", "a 503", recent(gaveUp("HTTP 503: The model is overloaded")), "HTTP 503 for kimi-k2.5"),
  fault(
    "provider.unavailable",
    "timeouts",
    recent(...Array(3).fill(attempt("APITimeoutError", "Request timed out."))),
    "timeouts",
  ),
  fault(
    "provider.unavailable",
    "a fallback answers for the main model",
    log([
      [HOUR, gaveUp("HTTP 502: Bad gateway")],
      [HOUR - 2000, success("glm-5")],
      [HOUR - 3000, ready(2.5)],
    ]),
    "502",
  ),
  quiet(
    "one timeout, and a 403 from before a success",
    log([
      [HOUR, attempt("PermissionDeniedError", "HTTP 403")],
      [9 * MINUTE, success()],
      [MINUTE, attempt("APITimeoutError", "Request timed out.")],
    ]),
  ),
  fault(
    "provider.unreachable",
    "the router is down, and the log says so too",
    all(routerDown, recent(gaveUp("Connection error."))),
    "router",
  ),
  quiet("a router that is down, under --offline", routerDown, { args: ["--offline"], skipped: "--offline" }),

  fault("model.not_served", "a listed model", serves("kimi-k2.5", "glm-5"), "glm-5.1", old),
  fault("model.not_served", "the default model", config("default: kimi-k2.5", "default: kimi-k3"), "kimi-k3"),
  fault(
    "model.not_served",
    "in a profile",
    edit("profiles/reviewer1/config.yaml", "      glm-5:", "      glm-4-retired:"),
    ["glm-4-retired", "reviewer1"],
    { profiles: true },
  ),
  note("model.not_listed", "an extra model", serves("kimi-k2.5", "glm-5", "glm-5.1", "qwen-9"), "qwen-9"),
  fault(
    "model.call_failed",
    "the list answers and a call does not",
    answers({ status: 400, message: "No template" }),
    "No template",
    deep,
  ),
  fault("provider.forbidden", "a real call", answers({ status: 403 }), "403", deep),
  quiet("every model answers a real call", answers("ok"), deep),
]);
