import { randomUUID } from "node:crypto";
import { sendJson, serve } from "./http.js";
import { Recording } from "./signals.js";

export const CLOUD_KEY = "cloud-key-0123456789";

const only = (body, names) => Object.keys(body ?? {}).every((name) => names.includes(name));
const between = (value, least, most) =>
  value === undefined || (Number.isInteger(value) && value >= least && value <= most);

/** Each vendor's API for sessions, as its reference describes it. */
const VENDORS = {
  browserbase: {
    env: (url) => ({ BROWSERBASE_BASE_URL: url, BROWSERBASE_API_KEY: CLOUD_KEY, BROWSERBASE_PROJECT_ID: "p-1" }),
    path: "/v1/sessions",
    keyOf: (headers) => headers["x-bb-api-key"],
    accepts: (body) =>
      only(body, ["projectId", "proxies", "timeout", "keepAlive", "browserSettings"]) &&
      body.projectId === "p-1" &&
      between(body.timeout, 60, 21_600),
    reply: (id, connectUrl) => [201, { id, connectUrl, status: "RUNNING" }],
    ends: ({ method, body }) => method === "POST" && body.status === "REQUEST_RELEASE" && body.projectId === "p-1",
  },
  "browser-use": {
    env: (url) => ({ BROWSER_USE_BASE_URL: `${url}/api/v3`, BROWSER_USE_API_KEY: CLOUD_KEY }),
    path: "/api/v3/browsers",
    keyOf: (headers) => headers["x-browser-use-api-key"],
    accepts: (body) => only(body, ["timeout", "profileId", "proxyCountryCode"]),
    reply: (id, cdpUrl) => [201, { id, cdpUrl, status: "active" }],
    ends: ({ method, body }) => method === "PATCH" && body.action === "stop",
  },
  firecrawl: {
    env: (url) => ({ FIRECRAWL_API_URL: url, FIRECRAWL_API_KEY: CLOUD_KEY }),
    path: "/v2/browser",
    keyOf: (headers) => /^Bearer (.*)/.exec(headers.authorization)?.[1],
    accepts: (body) => only(body, ["ttl", "activityTtl"]) && between(body.ttl, 30, 3600),
    reply: (id, cdpUrl) => [200, { success: true, id, cdpUrl }],
    ends: ({ method }) => method === "DELETE",
  },
};

/** A cloud on a free plan that hands out `address`. Set `status` to make it refuse. */
export async function startCloud(name, address) {
  const vendor = VENDORS[name];
  const cloud = { address, status: undefined, started: [], ended: new Recording() };
  const server = await serve((request, response) => {
    const { method, path, headers, body } = request;
    const refuse = (status, error) => sendJson(response, status, { error });
    if (vendor.keyOf(headers) !== CLOUD_KEY) return refuse(401, "Unauthorized");
    if (body && headers["content-type"] !== "application/json") return refuse(415, "Not JSON");
    if (method === "POST" && path === vendor.path) {
      if (cloud.status) return refuse(cloud.status, "Not now");
      if (!body || !vendor.accepts(body)) return refuse(400, "Bad body");
      if (body.proxies || body.keepAlive) return refuse(402, "Not on the free plan");
      cloud.started.push(randomUUID());
      return sendJson(response, ...vendor.reply(cloud.started.at(-1), cloud.address));
    }
    const id = cloud.started.find((each) => path === `${vendor.path}/${each}`);
    if (!id || !vendor.ends(request)) return refuse(404, "Not found");
    cloud.ended.add(id);
    sendJson(response, 200, { id, success: true });
  });
  return Object.assign(cloud, server, { env: vendor.env(server.url) });
}

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const TREE = '- heading "Shop" [level=1]\n- textbox "Name" [e1]\n- link "Away" [e2]';

/** Camofox's routes, with one made-up page. Its link leads to `away`, and `tree` is handed out in pieces. */
export async function startCamofox() {
  const camofox = { tabs: new Map(), calls: [], tree: TREE, away: "" };
  const server = await serve(({ method, path, headers, body }, response) => {
    const { pathname, searchParams } = new URL(path, "http://camofox");
    const { userId, ...args } = method === "POST" ? body : Object.fromEntries(searchParams);
    const [, kind, id, verb] = pathname.split("/");
    const reply = (data, status = 200) => sendJson(response, status, data);
    if (headers.authorization !== `Bearer ${CLOUD_KEY}`) return reply({ error: "Unauthorized" }, 401);
    camofox.calls.push({ route: `${method} ${verb ?? kind}`, userId, ...args });
    const tabsOf = (user) => [...camofox.tabs.values()].filter((tab) => tab.userId === user);
    if (kind === "sessions" && method === "DELETE") {
      for (const { tabId } of tabsOf(id)) camofox.tabs.delete(tabId);
      return reply({ ok: true });
    }
    if (!userId) return reply({ error: "userId required" }, 400);
    if (!id && method === "GET") return reply({ running: true, tabs: tabsOf(userId) });
    if (!id) {
      if (!args.sessionKey) return reply({ error: "userId and sessionKey required" }, 400);
      const tab = { tabId: randomUUID(), userId, listItemId: args.sessionKey, url: "about:blank" };
      camofox.tabs.set(tab.tabId, tab);
      return reply({ tabId: tab.tabId, url: tab.url });
    }
    const tab = tabsOf(userId).find(({ tabId }) => tabId === id);
    if (!tab) return reply({ error: "Tab not found" }, 404);
    if (args.ref && !/^e[12]$/.test(args.ref))
      return reply({ error: `Unknown ref: ${args.ref}`, code: "stale_refs" }, 422);
    switch (`${method} ${verb}`) {
      case "POST navigate":
      case "POST click":
        tab.url = args.url ?? camofox.away;
        return reply({ ok: true, url: tab.url });
      case "POST type":
      case "POST press":
      case "POST scroll":
      case "POST back":
        return reply({ ok: true });
      case "POST evaluate":
        return reply({ ok: true, result: 42 });
      case "GET stats":
        return reply({ tabId: id, url: tab.url });
      case "GET snapshot": {
        const [start, end] = [Number(args.offset), Number(args.offset) + 30];
        const more = end < camofox.tree.length;
        const snapshot = camofox.tree.slice(start, end) + (more ? "\n[... truncated ...]\ntail" : "");
        return reply({ url: tab.url, snapshot, hasMore: more, nextOffset: more ? end : null });
      }
      case "GET images":
        return reply({ images: [{ src: "http://127.0.0.1/cat.png", alt: "A cat", width: 1, height: 1 }] });
      case "GET screenshot":
        return response.writeHead(200, { "content-type": "image/png" }).end(Buffer.from(PNG, "base64"));
      case "DELETE undefined":
        return reply({ ok: camofox.tabs.delete(id) });
      default:
        return reply({ error: "No such route" }, 404);
    }
  });
  return Object.assign(camofox, server, { env: { CAMOFOX_URL: `${server.url}/`, CAMOFOX_ACCESS_KEY: CLOUD_KEY } });
}
