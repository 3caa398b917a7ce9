import { once } from "node:events";
import { symlinkSync, truncateSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { describe, expect } from "vitest";
import { download } from "../../src/base/download.ts";
import { createUrlGuard } from "../../src/base/url-guard.ts";
import { PNG } from "../models/run.js";
import { call, resultsOf } from "../support/script.js";
import { test as base, MODEL_KEY } from "../support/world.js";

const IMAGE = Buffer.from(PNG, "base64");
const JPEG = Buffer.from("ffd8ffe000104a464946", "hex");

/** A site on loopback. `/to/URL` redirects. */
const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  site: async ({}, use) => {
    const pages = {
      "/image": (response) => response.writeHead(200, { "content-type": "text/plain" }).end(IMAGE),
      "/page.png": (response) => response.writeHead(200, { "content-type": "image/png" }).end("<html>"),
      "/loop": (response) => response.writeHead(302, { location: "/loop" }).end(),
      "/announced": (response) => response.writeHead(200, { "content-length": 1e9 }).write("x"),
      "/packed": (response) =>
        response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(99_000))),
      "/endless": (response) => response.writeHead(200).write("x"),
    };
    const visits = [];
    const server = createServer(({ url, headers }, response) => {
      visits.push(`${headers.host.split(":")[0]}${url}`);
      if (url.startsWith("/to/")) response.writeHead(302, { location: url.slice(4) }).end();
      else if (pages[url]) pages[url](response);
      else response.writeHead(404).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    await use({ server, visits, at: (path, host = "127.0.0.1") => `http://${host}:${server.address().port}${path}` });
    server.closeAllConnections();
    server.close();
  },
});

describe("the URL guard", () => {
  // Judged as text. Nothing connects to these.
  test.for([
    ["93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822 172.32.0.1", /^undefined/],
    ["127.0.0.1 127.9.9.9 ::1 ::ffff:7f00:1 64:ff9b::7f00:1", /^a loopback.*allow_private_urls/],
    ["10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1", /^a private/],
    ["169.254.1.1 fe80::1 fe80::1%eth0", /^a link-local/],
    ["0.0.0.0 :: 224.0.0.1 255.255.255.255 198.18.0.1 2002:7f00:1:: ::7f00:1 fec0::1", /^a reserved/],
  ])("judges %s", ([addresses, verdict]) => {
    for (const address of addresses.split(" ")) {
      expect(`${createUrlGuard(false).refusalOf(address)} (${address})`).toMatch(verdict);
      expect(createUrlGuard(true).refusalOf(address)).toBeUndefined();
    }
  });

  test("has no setting that allows a cloud's metadata service", () => {
    for (const address of ["169.254.169.254", "::ffff:a9fe:a9fe", "fd00:ec2:0::254"])
      expect(createUrlGuard(true).refusalOf(address)).toMatch(/never allowed/);
  });

  const strict = { ...createUrlGuard(false), resolve: async () => ["127.0.0.1"] };
  const open = { ...strict, refusalOf: () => undefined };
  const get = (url, guard, options) =>
    download(url, {
      guard,
      env: {},
      accept: "*/*",
      maxBytes: 9000,
      limitMs: 60_000,
      signal: new AbortController().signal,
      ...options,
    }).then(({ bytes }) => bytes);

  test("refuses loopback under any spelling or name, before connecting", async ({ site }) => {
    for (const host of ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "localhost", "site.test"])
      await expect(get(site.at("/image", host), strict)).rejects.toThrow(/is refused: it (is|leads to) a loopback/);
    expect(site.visits).toEqual([]);
  });

  test("judges every redirect and every answer of a name, and connects to what it judged", async ({ site }) => {
    // Both are the site's address, and the second stands for a private one.
    const [allowed, refused] = ["127.0.0.1", "::ffff:7f00:1"];
    const answers = {
      "good.test": [[allowed], [allowed]],
      "bad.test": [[refused]],
      "both.test": [[allowed, refused]],
      "fickle.test": [[allowed], [refused]],
    };
    const guard = {
      ...strict,
      refusalOf: (address) => (address === allowed ? undefined : "private"),
      resolve: async (host) => answers[host].shift(),
    };
    const via = (host) => `/to/${site.at("/image", host)}`;
    expect(await get(site.at("/to//image", "good.test"), guard)).toEqual(IMAGE);
    expect(await get(site.at("/image", "fickle.test"), guard)).toEqual(IMAGE);
    for (const host of ["bad.test", "both.test", "fickle.test", `[${refused}]`])
      await expect(get(site.at(via(host)), guard)).rejects.toThrow(/is refused/);
    expect(site.visits.filter((visit) => !visit.includes("/to/"))).toEqual(["good.test/image", "fickle.test/image"]);
  });

  test("judges a name before a proxy is asked for it", async ({ site }) => {
    const env = { HTTP_PROXY: site.at("") };
    site.server.on("connect", (request, socket) => {
      site.visits.push(`proxy for ${request.url.split(":")[0]}`);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      site.server.emit("connection", socket);
    });
    await expect(get(site.at("/image", "site.test"), strict, { env })).rejects.toThrow(/is refused/);
    expect(await get(site.at("/image", "site.test"), open, { env })).toEqual(IMAGE);
    expect(await get(site.at("/image", "site.test"), open, { env: { ...env, NO_PROXY: "site.test" } })).toEqual(IMAGE);
    expect(site.visits).toEqual(["proxy for site.test", "site.test/image", "site.test/image"]);
  });

  test("keeps its limits, and names each failure", async ({ site }) => {
    const lost = { ...open, resolve: () => Promise.reject(new Error("ENOTFOUND")) };
    const silent = { ...open, resolve: () => new Promise(() => undefined) };
    const cases = [
      [site.at("/loop"), /redirects more than 5 times/],
      [site.at("/to/ftp://site.test/x"), /Only a valid http/],
      [site.at("/image", "user:word@127.0.0.1"), /user name or password/],
      [site.at("/missing"), /answered HTTP 404/],
      [site.at("/announced"), /larger than the limit of 9 kB/],
      [site.at("/packed"), /larger than the limit/],
      [site.at("/endless"), /did not finish within 50ms/, open, { limitMs: 50 }],
      [site.at("/image", "site.test"), /did not finish/, silent, { limitMs: 50 }],
      [site.at("/image", "site.test"), /site.test could not be resolved: ENOTFOUND/, lost],
    ];
    for (const [url, error, guard = open, options] of cases)
      await expect(get(url, guard, options)).rejects.toThrow(error);

    const stop = new AbortController();
    site.server.once("request", () => stop.abort(new Error("Stopped.")));
    await expect(get(site.at("/endless"), open, { signal: stop.signal })).rejects.toThrow("Stopped.");
  });
});

/** Runs one turn that asks about each source, and gives the results. */
async function analyze({ home, model }, sources, look) {
  model.respond = (request) => {
    if (!request.body.tools) return look(request);
    const calls = sources.flatMap((image_url) => call("vision_analyze", { image_url, question: "What is it?" }).calls);
    return resultsOf(request).length > 0 ? "Done." : { calls };
  };
  expect(await home.run("chat", "-t", "vision", "-q", "Look.")).toMatchObject({ code: 0 });
  return resultsOf(model.requests.items.at(-1)).map(({ analysis, error }) => analysis ?? error);
}

test("vision_analyze reads files, data URLs and the web, and nothing but images", async ({
  home,
  configure,
  model,
  backup,
  site,
}) => {
  configure({
    security: { allow_private_urls: true },
    auxiliary: { vision: { base_url: backup.baseUrl, model: "eyes" } },
  });
  backup.respond = ({ user, body }) => `${user} ${body.messages[1].content[1].image_url.url}`;
  home.write("a photo.png", JPEG).write("notes.png", "Text.").write("huge.png", IMAGE).write("empty.png", "");
  truncateSync(home.path("huge.png"), 21_000_000);
  symlinkSync(home.path(".env"), home.path("link.png"));
  const [png, jpeg] = [`image/png;base64,${PNG}`, `image/jpeg;base64,${JPEG.toString("base64")}`].map(
    (data) => `What is it? data:${data}`,
  );
  const cases = [
    [home.path("a photo.png"), jpeg],
    [" ~/home/a photo.png\n", jpeg],
    [pathToFileURL(home.path("a photo.png")).href, jpeg],
    [`data:image/gif;base64,${PNG}`, png],
    [site.at("/to//image"), png],
    [site.at("/page.png"), "no PNG, JPEG, GIF or WebP"],
    [site.at(`/image?key=${MODEL_KEY}`), "holds one of this profile's secrets"],
    [home.path("notes.png"), "no PNG"],
    [home.path("empty.png"), "no PNG"],
    [home.path("huge.png"), "21 MB, and the limit is 20 MB"],
    [home.path("link.png"), "holds secrets"],
    [home.path("kerux.db"), "live database"],
    [home.dir, "not a regular file"],
    [home.path("gone.png"), "no such file"],
    ["data:image/svg+xml,<svg/>", "must have the form"],
    ["ftp://site.test/a.png", "Only a valid http"],
  ];
  const results = await analyze(
    { home, model },
    cases.map(([source]) => source),
  );
  expect(results).toEqual(cases.map(([, result]) => expect.stringContaining(result)));
  expect(backup.requests.items).toHaveLength(5);
});

test("by default it refuses private addresses, and never lets a blind model guess", async ({
  home,
  configure,
  model,
  site,
}) => {
  configure();
  const blind = (request) =>
    JSON.stringify(request.body).includes(PNG) ? { status: 400, message: "No images" } : "A guess.";
  expect(await analyze({ home, model }, [site.at("/image"), `data:image/png;base64,${PNG}`], blind)).toEqual([
    expect.stringContaining("security.allow_private_urls"),
    expect.stringMatching(/No model could look.*auxiliary\.vision.*HTTP 400: No images/),
  ]);
  expect(site.visits).toEqual([]);
});
