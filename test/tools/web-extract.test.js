import { readFileSync } from "node:fs";
import { constants, deflateRawSync } from "node:zlib";
import { expect } from "vitest";
import { PNG } from "../models/run.js";
import { pdfOf, showText } from "../support/pdf.js";
import { test } from "../support/web-world.js";
import { MODEL_KEY, range } from "../support/world.js";

const PRIVATE = { security: { allow_private_urls: true } };
const HTML = "text/html";
const extract = (urls, more) => ["web_extract", { urls, ...more }];
const inFives = (urls) => range(Math.ceil(urls.length / 5)).map((at) => extract(urls.slice(5 * at, 5 * at + 5)));
const outcomes = (results) => results.flatMap((each) => each.results).map(({ content, error }) => error ?? content);

const ARTICLE = `<!doctype html><html><head><title>Tides</title><script>track("me")</script></head><body>
  <nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
  <article><h2>Heights</h2>
    <p>${"The tide comes in, and goes out again. ".repeat(12)}See <a href="more">the rest</a>.</p>
    <table><tr><th>Port</th><th>Metres</th></tr><tr><td>Dover</td><td>6.7</td></tr></table>
    <pre><code>tide --port dover</code></pre>
    <img alt="Chart" width="600" height="400" src="data:image/png;base64,${"A".repeat(4000)}">
  </article><footer>Cookies</footer></body></html>`;

test("a page becomes Markdown, and long text is cut, marked and saved", async ({ configure, run, site }) => {
  configure({ ...PRIVATE, web: { extract_char_limit: 3000 } });
  const long = `start ${"word ".repeat(2000)}${MODEL_KEY} end`;
  const [page, text] = [site.serve("/docs/tides", HTML, ARTICLE), site.serve("/long", "text/plain", long)];
  const huge = site.serve("/huge", "text/plain", "x".repeat(2_000_500));
  const urls = [site.at("/to//docs/tides"), text, site.at("/gone"), "tides.test", huge, site.at("/6"), site.at("/7")];
  const [first, second] = await run([extract(urls), extract(text, { char_limit: 20_000 })]);

  expect(first).toMatchObject({ success: true, notice: expect.stringContaining("untrusted") });
  expect(first.results.map(({ url }) => url)).toEqual(urls);
  const [article, cut, gone, bare, capped, ...extra] = first.results;
  expect(article).toMatchObject({ final_url: page, title: "Tides", backend: "builtin", error: null });
  for (const part of ["## Heights", `[the rest](${site.at("/docs/more")})`, "| Dover | 6.7 |", "```\ntide --port"])
    expect(article.content).toContain(part);
  expect(article.content).not.toMatch(/track|Shop|Cookies|AAAA/);

  const [, path] = /^start .*\[OUTPUT TRUNCATED: 7,018 characters cut here. The whole text is in (\S+)\].* end$/s.exec(
    cut.content,
  );
  const masked = long.replace(MODEL_KEY, "********");
  expect([readFileSync(path, "utf8"), second.results[0].content]).toEqual([masked, masked]);
  expect(capped.content).toMatch(/\[TEXT TRUNCATED: the last 500 characters are not kept.\]$/);
  expect([gone.error, bare.error]).toEqual([
    expect.stringContaining("HTTP 404"),
    expect.stringContaining("valid http"),
  ]);
  expect(extra.map(({ error }) => error)).toEqual(range(2).map(() => expect.stringContaining("a call takes 5 URLs")));
  expect(site.visits).not.toContain("/6");
});

test("content is not taken for clutter, and what is left out is said and kept", async ({ configure, run, site }) => {
  configure(PRIVATE);
  const text = "<p>The council meets on Tuesday, and the agenda has parking, schools, and the budget.</p>".repeat(20);
  const pages = {
    Agenda: `<form id="aspnetForm"><h2>Agenda</h2>${text}<input value="x"></form><div><p>Copyright us</p></div>`,
    "deletes your data": `<main>${text}<aside class="warning">This deletes your data.</aside></main>`,
    "lower case": `<main>${text}<section id="tags"><h2>Tags</h2><p>They are in lower case.</p></section></main>`,
    "API is down": `<main><div class="alert">The API is down.</div>${text}</main>`,
    "Try a restart": `<main>${text}<div id="comments"><div class="comment"><p>Try a restart.</p></div></div></main>`,
  };
  const urls = Object.values(pages).map((html, at) => site.serve(`/${at}`, HTML, html));
  const [kept, { results }] = await run([extract(urls), extract(site.serve("/tides", HTML, ARTICLE))]);
  expect(outcomes([kept])).toEqual(Object.keys(pages).map((words) => expect.stringContaining(words)));
  expect(kept.results[3].note).toBeUndefined();
  const [, path] = /leaves out 3 words of the page.* The whole text is in (\S+)$/.exec(results[0].note);
  expect(readFileSync(path, "utf8")).toMatch(/^Home Shop\n.*Dover 6.7.*Cookies$/s);
});

test("what a page hides is left out, and its task list keeps its ticks", async ({ configure, run, site }) => {
  configure(PRIVATE);
  const page = `<main><p>Release notes.</p><div hidden>Unseen</div><dialog>Unseen</dialog><p hidden="until-found">Folded</p>
    <ul><li><input type="checkbox" checked> Backup taken</li><li><input type="checkbox"> Rollback tested</li></ul></main>`;
  const [{ results }] = await run([extract(site.serve("/notes", HTML, page))]);
  expect(results[0].content).toBe("Release notes.\n\nFolded\n\n- ☑ Backup taken\n- ☐ Rollback tested");
});

test("it reads text, JSON and PDF in any charset, and says why not the rest", async ({ configure, run, site }) => {
  configure(PRIVATE);
  const bytes = (text) => Buffer.from(text, "latin1");
  const cases = [
    ["Text/Plain; charset=ISO-8859-1", bytes("caf\xe9 \x80"), "café €"],
    ["text/csv", Buffer.from("\ufeffa,日本", "utf16le"), "a,日本"],
    [
      undefined,
      bytes('<!DOCTYPE html><meta charset="shift_jis"><title>T</title><p>\x93\xfa\x96\x7b <b>x</b>'),
      "日本 **x**",
    ],
    ["application/ld+json", '{"id":12345678901234567890,"é":[]}', '{\n  "id": 12345678901234567890,\n  "é": []\n}'],
    ["application/json", '{"cut":', '{"cut":'],
    [
      "application/octet-stream",
      pdfOf(["One", "Two"].map(showText), "Paper"),
      "[Page 1 of 2]\nOne\n\n[Page 2 of 2]\nTwo",
    ],
    ["application/pdf", pdfOf([""]), /holds no text/],
    ["application/pdf", "%PDF-1.4 and no more", /PDF is damaged/],
    [HTML, '<html><body><div id="app"></div><script>draw()</script></body></html>', /built by JavaScript/],
    [HTML, "", /empty page/],
    ["image/png", Buffer.from(PNG, "base64"), /vision_analyze/],
    ["application/zip", bytes("PK\x03\x04\0\0"), /binary file \(application\/zip\)/],
    [HTML, Buffer.alloc(20_000_001), /larger than the limit of 20 MB/],
  ];
  const results = await run(inFives(cases.map(([type, body], at) => site.serve(`/${at}`, type, body))));
  expect(outcomes(results)).toEqual(cases.map(([, , is]) => (is instanceof RegExp ? expect.stringMatching(is) : is)));
  expect(results[1].results[0].title).toBe("Paper");
  expect(results[2]).toMatchObject({ success: false, error: expect.stringContaining("No URL could be read") });
});

test("a page that takes too long to convert comes as plain text", async ({ configure, run, site }) => {
  configure({ ...PRIVATE, web: { parse_cpu_seconds: 3 } });
  const nested = `${"<div><b>deep</b> ".repeat(800)}${"</div>".repeat(800)}`.repeat(15);
  const [{ results }] = await run([extract(site.serve("/", HTML, `<html><body>${nested}</body></html>`))]);
  expect(results[0]).toMatchObject({
    content: expect.stringMatching(/^deep deep/),
    note: expect.stringMatching(/over 3s of processor time.*plain text/),
  });
});

test("a PDF that inflates without end is given up at the memory limit", async ({ configure, run, site }) => {
  configure({ ...PRIVATE, web: { parse_cpu_seconds: 50 } });
  const block = deflateRawSync(Buffer.alloc(10_000_000, " "), { finishFlush: constants.Z_FULL_FLUSH });
  const gigabyte = Buffer.concat([Buffer.from([0x78, 0x9c]), ...range(100).map(() => block)]);
  const [{ results }] = await run([extract(site.serve("/", "application/pdf", pdfOf([showText("One"), gigabyte])))]);
  expect(results[0]).toMatchObject({
    content: "[Page 1 of 2]\nOne",
    note: "Parsing it takes over 600 MB of memory. The text stops after page 1 of 2.",
  });
});

test("the vendors read in turn, and the built-in reader after them", async ({
  configure,
  home,
  run,
  services,
  site,
}) => {
  const vendors = ["tavily", "exa", "parallel", "firecrawl"];
  configure({ security: { allow_private_urls: true, website_blocklist: { enabled: true, domains: ["bad.test"] } } });
  Object.assign(home.env, services.env(...vendors));
  const url = site.serve("/page", "text/plain", "From the site.");
  const page = { url, title: "Title", words: "From a vendor. ![x](data:image/png;base64,AAAA)" };
  const finding = (found, refusing = []) => [
    ...extract([url]),
    () => {
      services.page = found;
      for (const name of refusing) services.next[name].push({ status: 429, words: "Too many requests" });
    },
  ];
  const results = await run([
    ...vendors.map((_, at) => finding(page, vendors.slice(0, at))),
    finding(undefined),
    finding({ ...page, url: "https://www.bad.test/" }),
  ]);
  const [own, redirected] = results.splice(4).map((each) => each.results[0]);
  expect(results.map((each) => each.results[0])).toMatchObject(
    vendors.map((backend) => ({ backend, title: "Title", content: "From a vendor. ![x](embedded-file-left-out)" })),
  );
  expect(own).toMatchObject({ backend: "builtin", content: "From the site." });
  expect(own.failed.map(({ error }) => error.split("page: ")[1])).toEqual([
    ...["Failed to fetch url", "CRAWL_NOT_FOUND", "fetch_error (HTTP 404)", "HTTP 404"],
  ]);
  expect(redirected).toMatchObject({ content: "", error: expect.stringMatching(/redirects.*rule bad.test/) });
  expect(site.visits).toEqual(["/page"]);
});

test("a URL that the guard refuses reaches neither the site nor a vendor", async ({
  configure,
  home,
  run,
  services,
  site,
}) => {
  configure({ security: { website_blocklist: { enabled: true, domains: "localhost" } } });
  Object.assign(home.env, services.env("tavily"));
  const urls = [site.at("/"), site.at("/", "localhost"), site.at(`/?k=${MODEL_KEY.replace("-", "%2D")}`)];
  expect(outcomes(await run([extract(urls)]))).toEqual(
    [/is a loopback address/, /website_blocklist/, /profile's secrets/].map((why) => expect.stringMatching(why)),
  );
  expect([site.visits, services.requests]).toEqual([[], []]);
});

test("a job is no way to the private network, or to a browser, for a turn that has neither", async ({
  configure,
  run,
  site,
}) => {
  const create = (toolset) => [
    "cronjob",
    { action: "create", schedule: "1h", prompt: "p", enabled_toolsets: [toolset] },
  ];
  const errors = async (...toolsets) => (await run(toolsets.map(create), ["-t", "cronjob"])).map(({ error }) => error);
  const asked = expect.stringContaining("tools that this conversation lacks");
  configure({ browser: { cdp_url: site.at("") } });
  expect(await errors("web", "browser")).toEqual([undefined, asked]);
  configure(PRIVATE);
  expect(await errors("safe", "search")).toEqual([asked, undefined]);
});
