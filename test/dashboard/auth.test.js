import { scryptSync } from "node:crypto";
import { once } from "node:events";
import { statSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { afterEach, expect, vi } from "vitest";
import { Attempts } from "../../src/dashboard/attempts.ts";
import { Links, makeLink } from "../../src/dashboard/links.ts";
import { SignIns } from "../../src/dashboard/sign-ins.ts";
import { accessOf, LINK_ONLY } from "../../src/home/dashboard-access.ts";
import { FileGuard } from "../../src/home/guarded-files.ts";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { Client, startDashboard } from "../support/dashboard.js";
import { range, test } from "../support/world.js";

const MINUTE = 60_000;
const PASSWORD = "pässword with spaces";
const SALT = Buffer.from("sixteen bytes!!!");
// Not the usual cost, so that only the stored parameters verify it.
const HASH = `scrypt$1024$4$2$${SALT.toString("base64")}$${scryptSync(PASSWORD, SALT, 32, { N: 1024, r: 4, p: 2 }).toString("base64")}`;
const TOKEN = "a-fixed-token-0123456789";

const login = (client, password = PASSWORD, username = "op") =>
  client.post("/api/auth/password", { username, password });
const statusOf = async (client, headers) => (await client.get("/api/overview", headers)).status;

/** `fetch` will not send another Host. */
async function getAs(dashboard, host) {
  const [response] = await once(request(`${dashboard.url}/api/status`, { headers: { host } }).end(), "response");
  return { status: response.statusCode, body: await json(response) };
}

afterEach(() => vi.useRealTimers());

test("a link signs in, until the sign-out; nothing else passes, and no log holds the token", async ({ home }) => {
  const dashboard = await startDashboard(home, { signIn: false, args: ["--insecure"] });
  await dashboard.lines.until((lines) => lines.some((line) => line.includes("--insecure has no effect")));
  expect((await dashboard.get("/api/status")).body).toEqual({
    ...{ product: "kerux", version: expect.any(String), gateway_running: false, gateway_state: "stopped" },
    ...{ auth_required: true, auth_providers: [] },
  });
  const me = await dashboard.get("/api/auth/me", { authorization: "Bearer of-a-proxy" });
  expect(me.body).toEqual({ password: false, session: null });
  for (const path of ["overview", "series", "inbox", "inbox/x", "events", "doctor", "sessions", "auth/x", "none"])
    expect(await dashboard.get(`/api/${path}`), path).toMatchObject({
      status: 401,
      body: { error: { message: expect.any(String) } },
    });
  expect((await dashboard.post("/api/inbox/retry", { ids: ["x"] })).status).toBe(401);
  expect((await dashboard.signIn(`${dashboard.link}x`)).body.error.message).toContain("kerux dashboard --link");
  expect((await login(dashboard, "", "")).status).toBe(401);
  expect(await statusOf(dashboard, { authorization: "Bearer undefined" })).toBe(401);

  const { headers } = await dashboard.signIn();
  expect(headers.get("set-cookie")).toMatch(/^kerux_\d+=[\w-]{43}; .*HttpOnly; SameSite=Strict$/);
  expect((await dashboard.get("/api/auth/me")).body.session).toMatchObject({ user: null, profiles: ["default"] });
  const { cookie } = dashboard;
  const stream = await dashboard.events("/api/events");
  const stored = home.read("logs/kerux.log") + home.read("run/dashboard/sign-ins.json");
  for (const secret of [cookie.split("=")[1], dashboard.link.split(".").at(-1)]) expect(stored).not.toContain(secret);
  const keyFile = home.path("run/dashboard/run.json");
  expect(statSync(keyFile).mode & 0o077).toBe(0);
  expect(new FileGuard(loadSettings(homeOf(home.dir, "default"), {})).kindOf(keyFile)).toBe("secrets");

  await dashboard.post("/api/auth/logout");
  expect(await statusOf(dashboard, { cookie })).toBe(401);
  expect(await stream.ended).toBe("ended");
});

test("other sites, other names and large bodies are refused, and every answer has the policy", async ({ home }) => {
  const settings = { public_url: "https://kerux.example.com/", allowed_hosts: "Box.lan:9119" };
  home.write("config.yaml", { dashboard: settings });
  // As on a full disk, it can keep no file of its own.
  home.write("run", "not a folder");
  const dashboard = await startDashboard(home);
  await dashboard.lines.until((lines) => lines.some((line) => line.includes("will not find this dashboard")));
  const cancel = async (headers, body = { ids: ["x"] }) =>
    (await dashboard.post("/api/inbox/cancel", body, headers)).status;
  // 404 says that it got as far as looking for the ledger.
  const cases = [
    [{ origin: dashboard.url }, 404],
    [{ origin: "https://kerux.example.com" }, 404],
    [{ "sec-fetch-site": "same-origin" }, 404],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: "null" }, 403],
    [{ "sec-fetch-site": "same-site" }, 403],
    [{ "sec-fetch-site": "cross-site", origin: dashboard.url }, 403],
    [{ "content-type": "text/plain; application/json" }, 415],
    [{ "content-type": "application/x-www-form-urlencoded" }, 415],
  ];
  for (const [headers, status] of cases) expect(await cancel(headers), JSON.stringify(headers)).toBe(status);
  expect(await statusOf(dashboard, { "sec-fetch-site": "cross-site" })).toBe(403);
  expect(await cancel({}, "{")).toBe(400);

  const hosts = {
    "localhost:1": 200,
    "[::1]:2": 200,
    "kerux.example.com": 200,
    "BOX.lan": 200,
    "other.example.com": 403,
    "127.0.0.1.example.com": 403,
  };
  for (const [host, status] of Object.entries(hosts)) expect((await getAs(dashboard, host)).status, host).toBe(status);
  expect((await getAs(dashboard, "other.example.com")).body.error.message).toContain("dashboard.public_url");
  const viaProxy = await dashboard.post(
    "/api/auth/link",
    { token: dashboard.link.split("=")[1] },
    { origin: "https://kerux.example.com" },
  );
  expect(viaProxy.headers.get("set-cookie")).toContain("; Secure");
  expect(dashboard.lines.items.join()).toContain("https://kerux.example.com/#token=");

  const page = await dashboard.get("/inbox/some-id");
  const script = /src="(\/assets\/main-\w+\.js)"/.exec(page.body)[1];
  expect(page.body).not.toMatch(/<style|style=|<script(?![^>]*src=)|https?:/);
  for (const [path, status] of [
    ["/", 200],
    [script, 200],
    ["/assets/..%2Fmain.js", 404],
    ["/api/overview", 200],
    ["/api/x", 404],
  ]) {
    const answer = await dashboard.get(path);
    expect(answer.status, path).toBe(status);
    expect(answer.headers.get("content-security-policy")).toMatch(
      /^default-src 'none'(?!.*unsafe).*frame-ancestors 'none'/,
    );
    expect(answer.headers.get("referrer-policy")).toBe("no-referrer");
    expect(answer.headers.get("cache-control")).toMatch(path === script ? "immutable" : "no-store");
  }
  expect((await login(dashboard, "x".repeat(5000))).status).toBe(413);
  expect(await cancel({}, { ids: ["x".repeat(1_000_000)] })).toBe(413);
});

test("a password: Hermes's hash, a restart, a change, and the limit on guesses", async ({ home }) => {
  home.write("config.yaml", { dashboard: { basic_auth: { username: "op", password: "loses-to-the-hash" } } });
  home.write(".env", `HERMES_DASHBOARD_BASIC_AUTH_PASSWORD_HASH=${HASH}\nHERMES_DASHBOARD_SESSION_TOKEN=${TOKEN}\n`);
  const first = await startDashboard(home, { signIn: false });
  expect((await first.get("/api/status")).body.auth_providers).toEqual(["basic"]);
  expect((await login(first, "loses-to-the-hash")).status).toBe(401);
  expect((await login(first, PASSWORD, "other")).status).toBe(401);
  expect(await statusOf(first, { authorization: `Bearer ${TOKEN}` })).toBe(401);
  expect((await login(first)).status).toBe(200);
  await first.stop();

  const second = await startDashboard(home, { signIn: false });
  second.cookie = first.cookie.replace(/\d+/, new URL(second.url).port);
  expect((await second.get("/api/auth/me")).body.session.user).toBe("op");
  expect((await new Client(second.url).signIn(first.link)).status).toBe(401);
  const { stdout: hash } = await home.run("dashboard", "--hash-password", { input: "a new one\r\n" });
  expect(hash).toMatch(/^scrypt\$16384\$8\$1\$.{22}==\$.{43}=\n$/);
  home.write(".env", `HERMES_DASHBOARD_BASIC_AUTH_PASSWORD_HASH=${hash}`);
  expect(await statusOf(second)).toBe(401);
  expect((await login(second, "a new one")).status).toBe(200);

  const guesses = await Promise.all(range(14).map((at) => login(new Client(second.url), `guess-${at}`)));
  expect(guesses.map(({ status }) => status).sort()).toEqual([...Array(10).fill(401), ...Array(4).fill(429)]);
  const refused = await login(second, "a new one");
  expect([refused.status, Number(refused.headers.get("retry-after")) > 0]).toEqual([429, true]);
  expect((await second.signIn()).status).toBe(200);
  expect(home.read("logs/kerux.log")).not.toContain("guess-");
});

test("broken settings open nothing, and the last good ones stand", async ({ home }) => {
  const auth = `dashboard:\n  basic_auth: {username: op, password_hash: "${HASH}"}\n`;
  home.write(".env", `HERMES_DASHBOARD_SESSION_TOKEN=${TOKEN}\n`);
  home.write("config.yaml", `${auth}model: {api_key: key-in-broken-file\n`);
  const dashboard = await startDashboard(home);
  const visitor = () => new Client(dashboard.url);
  await dashboard.lines.until((lines) => lines.some((line) => line.includes("only a link can sign in")));
  expect([await statusOf(visitor()), await statusOf(visitor(), { "x-hermes-session-token": TOKEN })]).toEqual([
    401, 401,
  ]);
  expect((await login(visitor())).status).toBe(401);
  expect((await dashboard.get("/api/overview")).body.profiles[0].settingsFault).toContain("config.yaml");
  expect((await dashboard.get("/api/key-in-broken-file")).body.error.message).toContain("/api/********");

  home.write("config.yaml", `${auth}agent: {max_turns: many}\n`);
  expect((await login(visitor())).status).toBe(200);
  home.write("config.yaml", auth);
  expect((await login(visitor())).status).toBe(200);
  home.write("config.yaml", "{");
  expect([await statusOf(visitor(), { authorization: `Bearer ${TOKEN}` }), (await login(visitor())).status]).toEqual([
    401, 200,
  ]);
  home.write("config.yaml", "agent: {}\n");
  for (const headers of [{ "x-hermes-session-token": TOKEN }, { authorization: `Bearer ${TOKEN}` }])
    expect(await statusOf(visitor(), headers)).toBe(200);
});

test("what cannot be used is named, and stays shut", ({ home }) => {
  const access = (dashboard, env = {}) =>
    accessOf(
      loadSettings(
        homeOf(home.dir, "default"),
        { HERMES_MANAGED_DIR: home.base, ...env },
        { configText: JSON.stringify({ dashboard }) },
      ),
    );
  const cases = [
    [{ basic_auth: { password: "x" } }, "no username"],
    [{ basic_auth: { username: "op" } }, "neither"],
    [{ basic_auth: { username: "op", password: "${UNSET}" } }, "UNSET"],
    ...[
      "$2b$12$abcdef",
      HASH.replace("1024", "1000"),
      HASH.replace("1024", "1073741824"),
      HASH.replace(/[^$]+$/, ""),
    ].map((password_hash) => [{ basic_auth: { username: "op", password: "x", password_hash } }, "--hash-password"]),
    [{ session_token: "short" }, "fewer than 16"],
    [{ session_token: "${A_VARIABLE_THAT_IS_UNSET}" }, "not set"],
    [{ public_url: "https://example.com/kerux" }, "no path"],
    [{ allowed_hosts: ["*"] }, "no host name"],
  ];
  for (const [settings, fault] of cases)
    expect(access(settings)).toMatchObject({
      login: undefined,
      token: undefined,
      hosts: [],
      faults: [expect.stringContaining(fault)],
    });
  const blank = { username: "", password_hash: "", password: "", secret: "", session_ttl_seconds: 0 };
  expect(access({ basic_auth: blank, public_url: "" })).toEqual(LINK_ONLY);
  const env = { HERMES_DASHBOARD_BASIC_AUTH_PASSWORD: "wins", HERMES_DASHBOARD_BASIC_AUTH_TTL_SECONDS: "60" };
  expect(access({ basic_auth: { username: "op", password_hash: HASH } }, env)).toMatchObject({
    login: { password: "wins" },
    idleMs: MINUTE,
  });
});

test("links, sign-ins and refusals all run out", ({ home }) => {
  vi.useFakeTimers({ toFake: ["Date", "performance"] });
  const links = new Links();
  const token = (kind) => {
    vi.advanceTimersByTime(1);
    return makeLink("", links.key, kind).split("=")[1];
  };
  const [used, unused, late, opened] = [token(), token(), token(), token("opened")];
  const redeem = (...tokens) => tokens.map((each) => links.redeem(each));
  expect(redeem(used, used, opened, opened, used.replace(/^./, "z"))).toEqual([true, true, true, false, false]);
  vi.advanceTimersByTime(15 * MINUTE);
  expect(redeem(used, unused)).toEqual([false, true]);
  vi.advanceTimersByTime(24 * 60 * MINUTE);
  expect(redeem(late)).toEqual([false]);

  // No file can be written there, and signing in works all the same.
  const warnings = [];
  const signIns = new SignIns(home.path("missing/sign-ins.json"), { warn: (line) => warnings.push(line) });
  const [busy, idle] = [signIns.begin("a", LINK_ONLY), signIns.begin("b", LINK_ONLY)];
  expect(warnings[0]).toContain("will not outlast a restart");
  expect(signIns.find(busy, { ...LINK_ONLY, secret: "another" })).toBeUndefined();
  const uses = range(80).map(() => {
    vi.advanceTimersByTime(10 * 60 * MINUTE);
    return signIns.find(busy, LINK_ONLY);
  });
  expect(uses.filter(Boolean)).toHaveLength(71);
  const recent = signIns.begin("c", LINK_ONLY);
  vi.advanceTimersByTime(12 * 60 * MINUTE);
  expect([idle, recent].map((cookie) => signIns.find(cookie, LINK_ONLY))).toEqual([undefined, undefined]);

  const attempts = new Attempts();
  expect(
    range(101)
      .map((at) => attempts.begin(`address ${at}`))
      .filter(Boolean),
  ).toEqual([5 * MINUTE]);
  vi.advanceTimersByTime(5 * MINUTE);
  expect(attempts.begin("address 100")).toBe(0);
});
