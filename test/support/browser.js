import { spawn } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { commandOf, procFile } from "../../src/base/processes.ts";
import { CHROMIUM, QUIET_FLAGS } from "./chromium.js";
import { call, resultsOf } from "./script.js";
import { Recording } from "./signals.js";
import { test as base } from "./world.js";

const FORM = `<title>Order</title><h1>Order a pizza</h1>
<form method="post" action="/order">
  <label>Name <input name="name" value="Nobody"></label>
  <label>Size <select name="size"><option value="s">Small<option value="l">Large</select></label>
  <label><input type="checkbox" name="olives"> Olives</label>
  <button>Send</button>
</form>`;

/** A web site. `/html?TEXT` is any page, and `/to?URL` a redirect. `visits` has `host/path` of all but the icon. */
export async function startSite(host = "127.0.0.1") {
  const visits = new Recording();
  const orders = [];
  const waiting = [];
  const server = createServer({ maxHeaderSize: 1 << 20 }, async (request, response) => {
    const { pathname, search } = new URL(request.url, "http://site");
    const query = decodeURIComponent(search.slice(1));
    const page = (html, headers) =>
      response.writeHead(200, { "content-type": "text/html; charset=utf-8", ...headers }).end(html);
    if (pathname !== "/favicon.ico") visits.add(request.headers.host.replace(/:\d+$/, "") + pathname);
    if (pathname === "/form") page(FORM);
    else if (pathname === "/html") page(query);
    else if (pathname === "/to") response.writeHead(302, { location: query }).end();
    else if (pathname === "/login") page("Welcome", { "set-cookie": `who=${query}` });
    else if (pathname === "/who") page(`<p>Cookie: ${request.headers.cookie ?? "none"}</p>`);
    else if (pathname === "/order") {
      orders.push(Object.fromEntries(new URLSearchParams(await text(request))));
      page(`<title>Done</title><p>Thank you, ${orders.at(-1).name}</p>`);
    } else if (pathname === "/never") waiting.push(response);
    else response.writeHead(404, { "content-type": "text/html" }).end("No such page");
  });
  server.on("upgrade", ({ headers }, socket) => {
    visits.add(`${headers.host.replace(/:\d+$/, "")}/socket`);
    const proof = createHash("sha1").update(`${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`);
    const head = `Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${proof.digest("base64")}`;
    socket.on("error", () => socket.destroy()).write(`HTTP/1.1 101 OK\r\n${head}\r\n\r\n`);
  });
  await once(server.listen(0, host), "listening");
  const { port } = server.address();
  const at = (path, query = "", name = host) =>
    `http://${name}:${port}${path}${query && `?${encodeURIComponent(query)}`}`;
  return {
    ...{ visits, orders, port, at },
    html: (html, name) => at("/html", html, name),
    answerLate() {
      for (const response of waiting) response.end();
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** A Chromium that somebody else started, with a debugging port. It can resolve only names under .test. */
export async function startOwnChromium() {
  const profile = mkdtempSync(join(tmpdir(), "kerux-chromium-"));
  const rules = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*";
  const flags = [...QUIET_FLAGS, rules, "--headless", "--remote-debugging-port=0", `--user-data-dir=${profile}`];
  const env = { PATH: process.env.PATH, HOME: profile };
  const child = spawn(CHROMIUM, [...flags, "about:blank"], {
    env,
    detached: true,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const lines = new Recording();
  createInterface({ input: child.stderr }).on("line", (line) => lines.add(line));
  const socket = await lines.until((all) => /DevTools listening on (\S+)/.exec(all.join("\n"))?.[1]);
  const url = `http://${new URL(socket).host}`;
  return {
    url,
    socket,
    tabs: async () => (await (await fetch(`${url}/json/list`)).json()).filter(({ type }) => type === "page"),
    open: async (page) => (await fetch(`${url}/json/new?${encodeURIComponent(page)}`, { method: "PUT" })).json(),
    async close() {
      process.kill(-child.pid, "SIGKILL");
      await once(child, "exit");
      rmSync(profile, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}

/** Settings under which route `r` may browse this machine, in one long turn. */
export const browsing = (browser = {}, config = {}) => ({
  route: { toolsets: ["browser"], deliver: "log" },
  agent: { max_turns: 500 },
  compression: { enabled: false },
  browser: { allow_private_urls: true, ...browser },
  ...config,
});

const turnsOf = new WeakMap();

/**
 * Starts a turn in a new conversation, in which the test plays the model. `await use("click", { ref })` makes it call
 * browser_click, and gives the result. Any other request to the model is taken for one about an image.
 */
export async function converse(gateway, model) {
  const turns = turnsOf.get(model) ?? new Map();
  turnsOf.set(model, turns);
  model.respond = (request) => {
    const turn = turns.get(/conversation:(\S+)/.exec(request.user)?.[1]);
    if (!turn) return "I see a form.";
    const results = resultsOf(request);
    if (results.length > turn.results.items.length) turn.results.add(results.at(-1));
    return turn.orders.nth(results.length + 1);
  };
  const [id, orders, results] = [randomUUID(), new Recording(), new Recording()];
  turns.set(id, { orders, results });
  await gateway.post("r", { message: `conversation:${id}` });
  return (verb, args) => {
    orders.add(call(`browser_${verb}`, args));
    return results.nth(orders.items.length);
  };
}

/** The ref on the line of a result's snapshot that has this text. */
export function refOf({ snapshot, error }, label) {
  const line = snapshot?.split("\n").find((each) => each.includes(label)) ?? "";
  const [ref] = /@e\d+/.exec(line) ?? [];
  if (!ref) throw new Error(`No ref for ${label} in: ${snapshot ?? error}`);
  return ref;
}

/** Fills in the form at /form and sends it. Gives the last result. */
export async function orderPizza(use, site) {
  const form = await use("navigate", { url: site.at("/form") });
  await use("type", { ref: refOf(form, 'textbox "Name"'), text: "Zoë & Co" });
  await use("type", { ref: refOf(form, 'combobox "Size"'), text: "large" });
  await use("click", { ref: refOf(form, 'checkbox "Olives"') });
  return use("click", { ref: refOf(form, 'button "Send"') });
}

export const PIZZA = { name: "Zoë & Co", size: "l", olives: "on" };

/** The processes that this one started, at any remove, nearest first. */
export function descendantsOf(pid) {
  const parentOf = (each) => Number(/^PPid:\s*(\d+)/m.exec(procFile(each, "status") ?? "")?.[1]);
  const all = readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? [[Number(name), parentOf(name)]] : []));
  const family = [pid];
  for (const member of family) family.push(...all.flatMap(([child, parent]) => (parent === member ? [child] : [])));
  return family.slice(1).filter(commandOf);
}

export const test = base.extend({
  site: async ({ home: _ }, use) => {
    const site = await startSite();
    await use(site);
    site.close();
  },
});

export const failure = (pattern) => ({ success: false, error: expect.stringMatching(pattern) });
export const noting = (pattern) => ({ notes: expect.arrayContaining([expect.stringMatching(pattern)]) });
