import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { sendJson } from "./http.js";

// Stand-ins for the search services, with the requests, replies and errors that their makers' clients describe.

export const SERVICE_KEY = "hush-search-key-0001";

const query = z.string().min(1);
const upTo = (most) => z.int().min(1).max(most);
const oneUrl = z.array(z.url()).min(1).max(20);
const bearer = ({ authorization }) => authorization?.replace(/^Bearer /, "");
const escaped = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

const duckResult = ({ url, title, words }, at) => `
  <div class="result results_links results_links_deep web-result "><div class="links_main links_deep result__body">
    <h2 class="result__title"><a rel="nofollow" class="result__a"
      href="${escaped(at % 2 ? url : `//duckduckgo.com/l/?uddg=${encodeURIComponent(url)}&rut=0a1b`)}">${escaped(title)}</a></h2>
    <a class="result__snippet" href="${escaped(url)}"><b>${escaped(words)}</b></a>
  </div></div>`;
const DUCK_AD = `<div class="result results_links result--ad"><a class="result__a" href="https://duckduckgo.com/y.js?ad_domain=a.test">Buy</a></div>`;
const DUCK_NONE = `<div class="result results_links result--no-result"><span class="no-results">No results.</span></div>`;
const duckPage = (body) => `<!DOCTYPE html><html><body><div id="links" class="results">${body}</div></body></html>`;
export const DUCK_CHALLENGE = duckPage(
  `<form id="challenge-form"><div class="anomaly-modal__title">Unfortunately, bots use DuckDuckGo too.</div></form>`,
);

/** For each: its variables, where its key goes, its errors, and its routes as `[request, reply]`. */
const SERVICES = {
  tavily: {
    variables: ["TAVILY_BASE_URL", "TAVILY_API_KEY"],
    keyIn: bearer,
    error: (error) => ({ detail: { error } }),
    "POST /search": [
      z.strictObject({ query, max_results: upTo(20) }),
      (hits) => ({ results: hits.map(({ url, title, words }) => ({ url, title, content: words, score: 0.5 })) }),
    ],
    "POST /extract": [
      z.strictObject({ urls: oneUrl }),
      (_, page) => ({
        results: page ? [{ url: page.url, title: page.title, raw_content: page.words }] : [],
        failed_results: page ? [] : [{ url: "", error: "Failed to fetch url" }],
      }),
    ],
  },
  exa: {
    variables: ["EXA_BASE_URL", "EXA_API_KEY"],
    keyIn: (headers) => headers["x-api-key"],
    error: (error) => ({ requestId: "r", error }),
    "POST /search": [
      z.strictObject({ query, numResults: upTo(100), contents: z.strictObject({ highlights: z.literal(true) }) }),
      (hits) => ({ results: hits.map(({ url, title, words }) => ({ id: url, url, title, highlights: [words] })) }),
    ],
    "POST /contents": [
      z.strictObject({ urls: oneUrl, text: z.literal(true) }),
      (_, page) => ({
        results: page ? [{ url: page.url, title: page.title, text: page.words }] : [],
        statuses: [page ? { status: "success" } : { status: "error", error: { tag: "CRAWL_NOT_FOUND" } }],
      }),
    ],
  },
  parallel: {
    variables: ["PARALLEL_BASE_URL", "PARALLEL_API_KEY"],
    keyIn: (headers) => headers["x-api-key"],
    error: (message) => ({ type: "error", error: { ref_id: "r", message } }),
    "POST /v1/search": [
      z.strictObject({
        search_queries: z.array(query).min(1),
        mode: z.enum(["turbo", "fast", "basic", "advanced"]),
        advanced_settings: z.strictObject({ max_results: upTo(20) }),
      }),
      (hits) => ({ search_id: "s", results: hits.map(({ url, title, words }) => ({ url, title, excerpts: [words] })) }),
    ],
    "POST /v1/extract": [
      z.strictObject({ urls: oneUrl, advanced_settings: z.strictObject({ full_content: z.literal(true) }) }),
      (_, page) => ({
        results: page ? [{ url: page.url, title: page.title, excerpts: [], full_content: page.words }] : [],
        errors: page ? [] : [{ url: "", error_type: "fetch_error", http_status_code: 404, content: null }],
      }),
    ],
  },
  firecrawl: {
    variables: ["FIRECRAWL_API_URL", "FIRECRAWL_API_KEY"],
    keyIn: bearer,
    error: (error) => ({ success: false, error }),
    "POST /v2/search": [
      z.strictObject({ query, limit: upTo(100) }),
      (hits) => ({
        success: true,
        data: hits.length ? { web: hits.map(({ url, title, words }) => ({ url, title, description: words })) } : {},
      }),
    ],
    "POST /v2/scrape": [
      z.strictObject({ url: z.url(), formats: z.tuple([z.literal("markdown")]) }),
      (_, page) => ({
        success: true,
        data: {
          markdown: page?.words ?? "Not found",
          metadata: { title: page?.title, url: page?.url, statusCode: page ? 200 : 404 },
        },
      }),
    ],
  },
  searxng: {
    variables: ["SEARXNG_URL"],
    error: (words) => words,
    "GET /search": [
      z.strictObject({ q: query, format: z.literal("json"), pageno: z.literal("1") }),
      (hits) => ({
        results: hits
          .map(({ url, title, words }, at) => ({ url, title, content: words, score: 1 / (at + 1) }))
          .reverse(),
        unresponsive_engines: [],
      }),
    ],
  },
  "brave-free": {
    variables: ["BRAVE_SEARCH_BASE_URL", "BRAVE_SEARCH_API_KEY"],
    keyIn: (headers) => headers["x-subscription-token"],
    wrongKey: 422,
    error: (detail) => ({ type: "ErrorResponse", error: { id: "r", detail } }),
    "GET /res/v1/web/search": [
      z.strictObject({
        q: query.max(400),
        count: z.coerce.number().pipe(upTo(20)),
        text_decorations: z.literal("false"),
      }),
      (hits) => ({
        type: "search",
        ...(hits.length && {
          web: { results: hits.map(({ url, title, words }) => ({ url, title, description: words })) },
        }),
      }),
    ],
  },
  ddgs: {
    variables: ["DDGS_BASE_URL"],
    error: (words) => words,
    "POST /html/": [
      z.strictObject({ q: query, b: z.literal("") }),
      (hits) => duckPage(hits.length ? DUCK_AD + hits.slice(0, 10).map(duckResult).join("") : DUCK_NONE),
    ],
  },
  xai: {
    variables: ["XAI_BASE_URL", "XAI_API_KEY"],
    keyIn: bearer,
    error: (error) => ({ code: "Client specified an invalid argument", error }),
    "POST /responses": [
      z.strictObject({
        model: z.string().startsWith("grok"),
        input: z.array(z.strictObject({ role: z.enum(["system", "user"]), content: query })),
        tools: z.tuple([z.strictObject({ type: z.literal("web_search"), filters: z.looseObject({}).optional() })]),
        include: z.tuple([z.literal("no_inline_citations")]),
        store: z.boolean(),
      }),
      (hits) => {
        const results = hits.map(({ url, title, words }) => ({ url, title, description: words }));
        return grokSays(`\`\`\`json\n${JSON.stringify({ results })}\n\`\`\``);
      },
    ],
  },
};

export const SERVICE_NAMES = Object.keys(SERVICES);

export const grokSays = (words, annotations = []) => ({
  error: null,
  output: [
    { type: "web_search_call", status: "completed" },
    { type: "message", role: "assistant", content: [{ type: "output_text", text: words, annotations }] },
  ],
});

function argumentsOf(request, url, body) {
  const type = request.headers["content-type"];
  if (request.method === "GET") return Object.fromEntries(url.searchParams);
  if (type === "application/x-www-form-urlencoded") return Object.fromEntries(new URLSearchParams(body));
  return type === "application/json" ? JSON.parse(body) : undefined;
}

/** All of them on one loopback port, each under its name. */
export async function startWebServices() {
  const services = {
    hits: [],
    /** What a vendor finds at any URL. Undefined for nothing. */
    page: undefined,
    requests: [],
    /** By name, answers to give before the usual ones: `{ status, words | body, headers }`, or `{ hang: true }`. */
    next: Object.fromEntries(SERVICE_NAMES.map((name) => [name, []])),
    /** The keys of those named. Every address is set, but for two that would count as a set-up. */
    env(...names) {
      const pairs = Object.entries(SERVICES).flatMap(
        ([
          name,
          {
            variables: [address, key],
          },
        ]) => {
          const isNamed = names.includes(name);
          return [
            ...(isNamed || !["firecrawl", "searxng"].includes(name) ? [[address, `${services.url}/${name}/`]] : []),
            ...(isNamed && key ? [[key, SERVICE_KEY]] : []),
          ];
        },
      );
      return Object.fromEntries(pairs);
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, services.url);
    const [, name, path] = /^\/([^/]+)(.*)/.exec(url.pathname);
    const service = SERVICES[name];
    const args = argumentsOf(request, url, await text(request));
    services.requests.push({ name, args, headers: request.headers });
    const refuse = (status, words) => sendJson(response, status, service.error(words));
    const [shape, reply] = service[`${request.method} ${path}`] ?? [];
    if (!shape) return refuse(404, "No such route");
    const key = service.keyIn?.(request.headers);
    if (service.keyIn && key !== SERVICE_KEY) return refuse(service.wrongKey ?? 401, `The key ${key} is invalid`);
    const { error } = shape.safeParse(args);
    if (error) return refuse(400, error.message);
    const { status = 200, words, body, headers, hang } = services.next[name].shift() ?? {};
    if (hang) return server.emit("hanging");
    sendJson(response, status, body ?? (words ? service.error(words) : reply(services.hits, services.page)), headers);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(services, { server, url: `http://127.0.0.1:${server.address().port}` });
}
