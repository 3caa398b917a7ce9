import { once } from "node:events";
import { describe, expect } from "vitest";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { choicesFor, choicesForPrivate } from "../../src/tools/web/choose.ts";
import { search } from "../../src/tools/web/search.ts";
import { freePort } from "../support/ports.js";
import { DUCK_CHALLENGE, grokSays, SERVICE_KEY, SERVICE_NAMES } from "../support/web-services.js";
import { test as base } from "../support/web-world.js";
import { MODEL_KEY, range } from "../support/world.js";

const QUERY = `C++ & "日本語" #1 100%?`;
const HITS = range(25).map((at) => ({
  url: `https://site.test/${at}?a=1&b=%20`,
  title: `Tom & Jerry <${at}>`,
  words: `Über\n  page ${at}`,
}));
const expected = (count) =>
  HITS.slice(0, count).map(({ url, title }, at) => ({ url, title, description: `Über page ${at}`, position: at + 1 }));

const test = base.extend({
  settingsWith: async ({ home }, use) => {
    await use((web, env) => loadSettings(homeOf(home.write("config.yaml", { web }).dir, "default"), env));
  },
  /** Searches with one back end alone, in this process. Gives the result, or the error's message. */
  ask: async ({ services, settingsWith }, use) => {
    services.hits = HITS;
    await use((name, { limit = 3, env, web, signal = new AbortController().signal } = {}) => {
      const settings = settingsWith(
        { search_backend: name, fallback: false, ...web },
        { ...services.env(name), ...env },
      );
      return search(QUERY, limit, { settings, signal, log: { warn: () => undefined } }).catch(({ message }) => message);
    });
  },
});

// ddgs parses in a process of the built program, and is tested through that below.
describe.for(SERVICE_NAMES.filter((name) => name !== "ddgs"))("%s", (name) => {
  test("gives its hits in order, as many as it allows, or none", async ({ ask, services }) => {
    expect(await ask(name)).toEqual({
      ...{ success: true, backend: name, notice: expect.stringContaining("untrusted") },
      data: { web: expected(3) },
    });
    expect(JSON.stringify(services.requests[0].args)).toContain(JSON.stringify(QUERY));
    expect((await ask(name, { limit: 100 })).data.web).toEqual(expected(25));
    services.hits = [];
    expect(await ask(name)).toMatchObject({ success: true, data: { web: [] } });
  });

  test("reports a refusal, a rate limit and a strange answer as errors", async ({ ask, services }) => {
    services.next[name].push(
      { status: 401, words: "Unauthorized" },
      { status: 429, words: "Too many requests", headers: { "retry-after": "60" } },
      { body: "<html>Sign in to this network</html>" },
      { body: { unexpected: true } },
      { status: 307, words: "Moved", headers: { location: "/elsewhere" } },
    );
    expect(await ask(name)).toMatch(new RegExp(`^${name}: HTTP 401.*Check \\w+_(KEY|URL)`));
    expect(await ask(name)).toMatch(/HTTP 429.*rate limit.*Try again in 60s/);
    expect(await ask(name)).toMatch(/not JSON/);
    expect(await ask(name)).toMatch(/holds no results/);
    expect(await ask(name)).toMatch(/HTTP 307.*Check \w+_URL/);
    expect(services.requests).toHaveLength(5);
  });

  test.skipIf(name === "searxng")("names a wrong key's variable, and never the key", async ({ ask, services }) => {
    const [variable] = Object.entries(services.env(name)).find(([, value]) => value === SERVICE_KEY);
    const message = await ask(name, { env: { [variable]: "hush-wrong-key-0002" } });
    expect(message).toContain(`It says: "The key ******** is invalid". Check ${variable}`);
    expect(await ask(name, { env: { [variable]: "“hush-pasted-key”" } })).toMatch(/_KEY holds a space or another/);
  });
});

test("a short rate limit is waited out, three tries at most", async ({ ask, services }) => {
  const busy = (left, reset) => ({
    ...{ status: 429, words: "Request rate limit exceeded for plan." },
    headers: { "x-ratelimit-remaining": left, "x-ratelimit-reset": reset },
  });
  services.next["brave-free"].push(busy("0, 1500", "0, 86400"), {}, busy("1, 0", "0, 7200"));
  expect(await ask("brave-free")).toMatchObject({ data: { web: expected(3) } });
  expect(await ask("brave-free")).toMatch(/Try again in 2h/);
  services.next["brave-free"].push(...range(3).map(() => busy("0, 9", "0, 86400")));
  expect(await ask("brave-free")).toMatch(/rate limit is reached/);
});

test("a service that is down, hangs or sends too much is named, and a stop ends the wait", async ({
  ask,
  services,
}) => {
  expect(await ask("exa", { env: { EXA_BASE_URL: `http://127.0.0.1:${await freePort()}` } })).toMatch(/ECONNREFUSED/);
  services.next.exa.push({ body: " ".repeat(10_000_001) }, { hang: true }, { hang: true });
  expect(await ask("exa")).toMatch(/larger than the limit of 10 MB/);
  const stop = new AbortController();
  const stopped = ask("exa", { signal: stop.signal });
  await once(services.server, "hanging");
  stop.abort(new Error("Stopped."));
  expect(await stopped).toBe("Stopped.");
  expect(await ask("exa", { web: { timeout: 0.05 } })).toBe("exa: It gave no answer within 50ms.");
});

test("SearXNG's failed engines and closed JSON format are errors, and its login is sent", async ({ ask, services }) => {
  services.next.searxng.push(
    { body: { results: [], unresponsive_engines: [["google", "Suspended: CAPTCHA"]] } },
    { status: 403, words: "Forbidden" },
  );
  expect(await ask("searxng")).toMatch(/these engines failed: google: Suspended: CAPTCHA/);
  expect(await ask("searxng")).toMatch(/lists json under search.formats/);
  await ask("searxng", { env: { SEARXNG_URL: `${services.url.replace("//", "//me:p%40ss@")}/searxng` } });
  expect(services.requests.at(-1).headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
});

test("xAI's prose gives its citations or an error, and the vendors' own settings are honoured", async ({
  ask,
  services,
}) => {
  const cited = { type: "url_citation", url: "https://site.test/" };
  services.next.xai.push({ body: grokSays("See this.", [cited, cited]) }, { body: grokSays("I cannot search.") });
  expect((await ask("xai")).data.web).toEqual([{ url: cited.url, title: "", description: "", position: 1 }]);
  expect(await ask("xai")).toMatch(/neither a list of results nor citations/);
  await ask("xai", { web: { xai: { model: "grok-x", excluded_domains: "a.test, b.test" } } });
  expect(services.requests.at(-1).args).toMatchObject({
    model: "grok-x",
    tools: [{ filters: { excluded_domains: ["a.test", "b.test"] } }],
  });
  expect(await ask("xai", { web: { xai: { allowed_domains: "a", excluded_domains: "b" } } })).toMatch(/not both/);
  await ask("parallel", { env: { PARALLEL_SEARCH_MODE: "One-Shot" } });
  expect(services.requests.at(-1).args.mode).toBe("basic");
  expect(await ask("parallel", { env: { PARALLEL_SEARCH_MODE: "slow" } })).toMatch(/must be one of/);
});

// Nothing is called here. A name with ! is reported, and not tried.
test.for([
  [{}, [], "ddgs", "builtin"],
  [{ backend: "", search_backend: null }, ["brave-free", "exa", "xai"], "exa brave-free ddgs", "exa builtin"],
  [{ backend: " Firecrawl " }, ["tavily", "firecrawl"], "firecrawl tavily ddgs", "firecrawl tavily builtin"],
  [{ backend: "searxng" }, ["searxng"], "searxng ddgs", "builtin"],
  [{ backend: "tavily", search_backend: "xai" }, ["xai"], "xai tavily! ddgs", "tavily! builtin"],
  [{ backend: "builtin" }, ["exa"], "exa ddgs", "builtin exa"],
  [{ search_backend: "tavilly", extract_backend: "ddgs" }, [], "tavilly! ddgs", "ddgs! builtin"],
  [{ backend: "exa", fallback: "no" }, ["tavily"], "exa!", "exa!"],
])("%j with the keys %j tries %s, and reads with %s", ([web, keys, searches, reads], { services, settingsWith }) => {
  const order = (ability) =>
    choicesFor(ability, settingsWith(web, services.env(...keys))).map(
      ({ name, problem }) => name + (problem ? "!" : ""),
    );
  expect([order("search").join(" "), order("extract").join(" ")]).toEqual([searches, reads]);
});

test("a private address goes to no service on the internet", ({ settingsWith }) => {
  const env = { TAVILY_API_KEY: SERVICE_KEY, FIRECRAWL_API_URL: "http://firecrawl:3002" };
  const names = (web) => choicesForPrivate(settingsWith(web, env)).map(({ name }) => name);
  expect([names({}), names({ fallback: false })]).toEqual([["firecrawl", "builtin"], ["builtin"]]);
});

test("with no setup the default tools search DuckDuckGo, whose block page is an error", async ({
  configure,
  run,
  services,
}) => {
  configure();
  services.hits = HITS;
  const answered = (answer) => ["web_search", { query: QUERY }, () => services.next.ddgs.push(answer)];
  const [found, none, ...failed] = await run(
    [
      ["web_search", { query: QUERY, limit: "20" }],
      ["web_search", { query: QUERY }, () => (services.hits = [])],
      answered({ status: 202, body: DUCK_CHALLENGE }),
      answered({ body: DUCK_CHALLENGE }),
      answered({ body: "<html><body>Something new</body></html>" }),
      answered({ status: 401, words: "No" }),
      answered({ status: 429, words: "No" }),
      ["web_search", { query: `why does ${MODEL_KEY} fail` }],
      ["web_search", { query: " " }],
    ],
    [],
  );
  expect(found).toMatchObject({ backend: "ddgs", note: expect.stringContaining("10 results") });
  expect(found.data.web).toEqual(expected(10));
  expect(none).toMatchObject({ success: true, data: { web: [] } });
  expect(failed.map(({ error }) => error)).toEqual(
    [/202.*blocking/, /blocking/, /may be a block page/, /401/, /rate limit/, /profile's secrets/, /is empty/].map(
      (words) => expect.stringMatching(words),
    ),
  );
  expect(services.requests.map(({ args }) => args.q)).toEqual(range(7).map(() => QUERY));
});

test("failures fall through and are named, also for a script, and no key is shown", async ({
  configure,
  home,
  run,
  services,
}) => {
  configure({ web: { search_backend: "parallel" } });
  Object.assign(home.env, services.env("tavily", "exa", "brave-free"), { TAVILY_API_KEY: "hush-wrong-key-0002" });
  services.hits = [{ ...HITS[0], words: "long ".repeat(300) }];
  services.next.exa.push({ status: 500, words: "Internal" });
  const code = `from hermes_tools import *\nprint(web_search("x")["backend"], web_extract(["ftp://x"])["success"])`;
  const results = await run(
    [
      ["web_search", { query: "x" }],
      ["execute_code", { code }],
    ],
    ["-t", "search,web,code_execution", "--yolo"],
  );
  expect(results).toMatchObject([
    {
      backend: "brave-free",
      failed: [
        { backend: "parallel", error: expect.stringContaining("needs PARALLEL_API_KEY") },
        { backend: "tavily", error: expect.stringContaining("HTTP 401") },
        { backend: "exa", error: expect.stringContaining("HTTP 500") },
      ],
      data: { web: [{ description: expect.stringMatching(/^.{999}…$/) }] },
    },
    { output: "exa False" },
  ]);
  expect(home.read("logs/kerux.log")).toContain("The web back end tavily failed");
  expect(home.read("logs/kerux.log") + JSON.stringify(results)).not.toContain("hush");
});
