import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { verdictOn } from "../../src/tools/browser/vet.ts";
import { refusalOfMethod } from "../../src/tools/browser/worker/cdp-rules.ts";
import { closeLocalBrowsers } from "../../src/tools/browser/worker/connect.ts";
import { startProxy } from "../../src/tools/browser/worker/proxy.ts";
import { openSession } from "../../src/tools/browser/worker/session.ts";
import { refOf, startOwnChromium, startSite } from "../support/browser.js";
import { CHROMIUM, lacksChromium } from "../support/chromium.js";

vi.setConfig({ testTimeout: 180_000 });

// 127.0.0.1 plays the internet here, and 127.0.0.2 the private network.
const [OUTSIDE, INSIDE] = ["127.0.0.1", "127.0.0.2"];
const NAMES = { "good.test": OUTSIDE, "other.test": OUTSIDE, "inward.test": INSIDE };
const asked = new Set();
const guard = {
  refusalOf: (address) => (address === OUTSIDE ? undefined : "a private address"),
  refusalOfUrl: () => undefined,
  async resolve(host) {
    asked.add(host);
    if (!NAMES[host]) throw new Error("ENOTFOUND");
    return [NAMES[host]];
  },
};
const vet = (url) => verdictOn(url, guard);

let site;
let secret;
beforeAll(async () => {
  [site, secret] = await Promise.all([startSite(OUTSIDE), startSite(INSIDE)]);
  return () => [site, secret].map((each) => each.close());
});

describe.skipIf(lacksChromium)("the guard in a browser", () => {
  let own;
  beforeAll(async () => {
    own = await startOwnChromium();
  });
  afterAll(() => Promise.all([own.close(), closeLocalBrowsers()]));

  async function open(place, dialogs = { policy: "must_respond", limitMs: 60_000 }) {
    const session = await openSession({ place, env: {}, allowsPrivate: false, dialogs }, vet);
    onTestFinished(() => session.close());
    return (verb, args) => session.act({ verb, ...args }, 60_000);
  }
  const click = (act, { tree }, label) => act("click", { ref: refOf({ snapshot: tree }, label).slice(1) });

  const PLACES = {
    local: () => ({ kind: "local", program: CHROMIUM }),
    "over CDP": () => ({ kind: "cdp", url: own.url, shared: false }),
    "with the user's logins": () => ({ kind: "cdp", url: own.url, shared: true }),
    "in a cloud": () => ({ kind: "cloud", url: own.socket }),
  };

  test.each(Object.keys(PLACES))("%s, keeps pages from the private network", async (mode) => {
    const act = await open(PLACES[mode]());
    const isProxied = mode === "local" || mode === "over CDP";
    const inside = secret.at("/form");
    const refused = /did not load.*is refused: it (is|leads to) a private address/;

    expect((await act("navigate", { url: site.at("/to", site.at("/form"), "good.test") })).title).toBe("Order");
    expect((await act("navigate", { url: site.at("/to", inside) })).error).toMatch(refused);
    expect((await act("navigate", { url: site.at("/to", site.at("/who", "", "inward.test")) })).error).toMatch(refused);
    const links = await act("navigate", { url: site.html(`<a href="${site.at("/to", inside)}">Go</a>`) });
    expect((await click(act, links, "Go")).error).toMatch(refused);

    const socket = (at) =>
      `new Promise((done) => Object.assign(new WebSocket("${at("/").replace("http", "ws")}"), { onopen: () => done("open"), onclose: () => done("shut") }))`;
    const fetching = (url) => `fetch("${url}", { mode: "no-cors" }).then(() => "open", () => "shut")`;
    const inWorker = (code) =>
      `new Promise((done) => { new Worker(URL.createObjectURL(new Blob([${JSON.stringify(`${code}.then(postMessage)`)}]))).onmessage = ({ data }) => done(data) })`;
    const tries = [
      [fetching(site.at("/who")), "open"],
      [fetching(inside), "shut"],
      [fetching(site.at("/to", inside)), "shut"],
      [fetching(`file://${import.meta.filename}`), "shut"],
      [inWorker(fetching(inside)), "shut"],
      [socket(site.at), "open"],
      ...(mode === "in a cloud" ? [] : [[socket(secret.at), "shut"]]),
      ...(isProxied ? [[inWorker(socket(secret.at)), "shut"]] : []),
    ];
    const script = `Promise.all([${tries.map(([code]) => code)}]).then((all) => alert(all))`;
    const notes = [];
    let last = await act("navigate", { url: site.html(`<img src="${inside}"><script>${script}</script>`) });
    for (notes.push(...last.notes); !last.dialog; notes.push(...last.notes)) last = await act("scroll", {});
    expect(last.dialog.message).toBe(tries.map(([, fate]) => fate).join());
    expect(notes).toContainEqual(expect.stringMatching(/^A request of the page was blocked. 127.0.0.2 is refused/));
    await act("dialog", { accept: true });

    const goTo = (url) => act("cdp", { method: "Page.navigate", params: { url } });
    if (mode === "with the user's logins") {
      expect((await act("evaluate", { expression: "1" })).error).toMatch(/scripts and CDP commands are refused/);
      expect((await goTo(site.at("/form"))).error).toMatch(/scripts and CDP commands are refused/);
    } else {
      expect((await act("evaluate", { expression: fetching(inside) })).json).toBe('"shut"');
      expect((await goTo(inside)).error).toMatch(/is refused/);
      expect((await goTo(`file://${import.meta.filename}`)).error).toMatch(/Only a valid http/);
      const leaving = await act("evaluate", { expression: `location = "file://${import.meta.filename}"` });
      expect(leaving.url).toMatch(/^http/);
      expect((await act("evaluate", { expression: `void open("${inside}")` })).tree ?? "").not.toContain("pizza");
    }
    expect(secret.visits.items).toEqual([]);
    expect(site.visits.items).not.toContain("inward.test/who");
  });

  test.each(["local", "over CDP"])("%s, calls nobody unasked, and dismisses an unanswered dialog", async (mode) => {
    const act = await open(PLACES[mode](), { policy: "must_respond", limitMs: 1 });
    const form = await act("navigate", { url: site.at("/form", "", "good.test") });
    expect((await click(act, form, "Send")).title).toBe("Done");
    const notes = (await act("evaluate", { expression: "confirm('Sure?')" })).notes;
    await expect
      .poll(async () => notes.concat((await act("snapshot")).notes).join(), { timeout: 60_000 })
      .toMatch(/"Sure\?" was dismissed after 1ms/);
    expect([...asked].filter((host) => !NAMES[host])).toEqual([]);
  });
});

describe("the proxy", () => {
  async function proxyWith(vetting, env = {}) {
    const reports = [];
    const proxy = await startProxy(vetting, env, (_url, problem) => reports.push(problem));
    onTestFinished(proxy.close);
    const get = async (url) => {
      const sent = request(proxy.server, { path: url, headers: { host: new URL(url).host }, agent: false }).end();
      return text((await once(sent, "response"))[0]);
    };
    const tunnel = async (path) => {
      const [, socket] = await once(request(proxy.server, { method: "CONNECT", path, agent: false }).end(), "connect");
      socket.write(`GET /who HTTP/1.1\r\nHost: ${path}\r\nConnection: close\r\n\r\n`);
      return text(socket);
    };
    return { get, tunnel, reports };
  }

  test("connects to the address that it vetted, and asks again for each connection", async () => {
    const answers = [OUTSIDE, INSIDE, OUTSIDE, INSIDE];
    const { get, tunnel, reports } = await proxyWith((url) =>
      verdictOn(url, { ...guard, resolve: async () => [answers.shift()] }),
    );
    const url = site.at("/who", "", "fickle.test");
    expect(await get(url)).toContain("Cookie: none");
    await expect(get(url)).rejects.toThrow("socket hang up");
    expect(await tunnel(new URL(url).host)).toContain("Cookie: none");
    await expect(tunnel(new URL(url).host)).rejects.toThrow("socket hang up");
    expect(reports).toEqual(Array(2).fill("fickle.test is refused: it leads to a private address."));
  });

  test("goes through the operator's own proxy, but for NO_PROXY", async () => {
    const seen = [];
    const record = ({ method, url, headers }) => seen.push(`${method} ${url} ${headers["proxy-authorization"]}`);
    const upstream = createServer((incoming, response) => record(incoming) && response.end("from upstream"));
    upstream.on("connect", (incoming, socket) => record(incoming) && socket.end("HTTP/1.1 403 No\r\n\r\n"));
    await once(upstream.listen(0, OUTSIDE), "listening");
    onTestFinished(() => upstream.close());
    const HTTP_PROXY = `http://me:p%40ss@${OUTSIDE}:${upstream.address().port}`;
    const { get, tunnel, reports } = await proxyWith(vet, { HTTP_PROXY, NO_PROXY: "x.test, .other.test" });

    expect(await get("http://good.test/a")).toBe("from upstream");
    expect(await get(site.at("/who", "", "other.test"))).toContain("Cookie: none");
    await expect(get("http://inward.test/")).rejects.toThrow("socket hang up");
    await expect(tunnel("good.test:443")).rejects.toThrow("socket hang up");
    const login = `Basic ${btoa("me:p@ss")}`;
    expect(seen).toEqual([`GET http://good.test/a ${login}`, `CONNECT good.test:443 ${login}`]);
    expect(reports.at(-1)).toMatch(/the proxy .* answered HTTP 403/);
  });
});

test("CDP methods that reach files, the network or other tabs are refused", () => {
  const refused = `DOM.setFileInputFiles DOM.getFileInfo Input.dispatchDragEvent Network.loadNetworkResource Fetch.disable
    Page.setDownloadBehavior Browser.setDownloadBehavior Browser.close Page.createIsolatedWorld Target.createTarget
    Target.createBrowserContext Target.attachToTarget Target.sendMessageToTarget Target.exposeDevToolsProtocol
    Extensions.loadUnpacked IO.read Storage.getCookies Page.navigateToHistoryEntry Tomorrow.newMethod`;
  for (const method of refused.split(/\s+/)) expect(refusalOfMethod(method, false), method).toMatch(/is refused/);
  for (const method of ["DOM.getDocument", "Network.getAllCookies", "Emulation.setDeviceMetricsOverride"])
    expect(refusalOfMethod(method, false)).toBeUndefined();
  expect(refusalOfMethod("Network.getAllCookies", true)).toMatch(/the user's logins/);
  expect(refusalOfMethod("navigate", false)).toMatch(/no CDP method/);
});
