import { getEventListeners } from "node:events";
import { rmSync } from "node:fs";
import { expect } from "vitest";
import { download } from "../../src/base/download.ts";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { urlGuardFor } from "../../src/tools/web/guard.ts";
import { Slots } from "../../src/tools/web/read/slots.ts";
import { test } from "../support/web-world.js";

const SECRET = "Hush/Key+0001";

function guardWith(home, website_blocklist) {
  home.write("config.yaml", { security: { allow_private_urls: true, website_blocklist } });
  return urlGuardFor(loadSettings(homeOf(home.dir, "default"), { SOME_TOKEN: SECRET }));
}

// Judged as text. Nothing connects to these.
const refused = (guard, hosts) => hosts.split(" ").filter((host) => guard.refusalOfUrl(new URL(`https://${host}`)));

test("the blocklist takes rules as people write them, from the settings and from files", async ({ home }) => {
  home.write("lists/a.txt", "\ufeffone.test\r\n# no.test\r\n\r\n0.0.0.0 two.test  # ads\r\nbücher.test\r\n");
  const domains = ["HTTPS://www.Plain.test:8443/path", "*.under.test", "ads*.mid.test", ".dot.test."];
  const list = { enabled: "true", domains, shared_files: ["lists/a.txt", ""] };
  const blocked = "plain.test a.b.PLAIN.test.:81 a.under.test ads1.mid.test dot.test one.test two.test bücher.test";
  const guard = await guardWith(home, list);
  expect(refused(guard, `${blocked} explain.test plain.test.org under.test mid.test no.test`).join(" ")).toBe(blocked);
  expect(refused(await guardWith(home, { ...list, enabled: false }), blocked)).toEqual([]);

  home.write("lists/a.txt", "three.test");
  expect(refused(await guardWith(home, list), "one.test three.test")).toEqual(["three.test"]);
  rmSync(home.path("lists/a.txt"));
  await expect(guardWith(home, list)).rejects.toThrow(/No URL is opened while the blocklist .*a.txt cannot be read/);
});

test("a secret is found in any case and encoding", async ({ home }) => {
  const urls = `a.test/${SECRET} a.test/?k=${encodeURIComponent(SECRET)}&bad=% a.test/#${SECRET.toUpperCase()}`;
  expect(refused(await guardWith(home), `${urls} a.test/hush`).join(" ")).toBe(urls);
});

test("a redirect to a blocked site is neither looked up nor followed", async ({ home, site }) => {
  const asked = [];
  const resolve = async (host) => asked.push(host) && ["127.0.0.1"];
  const guard = { ...(await guardWith(home, { enabled: true, domains: ["bad.test"] })), resolve };
  const { signal } = new AbortController();
  const path = `/to/${site.at("/page", "bad.test")}`;
  const options = { guard, env: {}, accept: "*/*", maxBytes: 100, limitMs: 60_000, signal };
  await expect(download(site.at(path, "good.test"), options)).rejects.toThrow("bad.test is refused by the rule");
  expect([asked, site.visits, getEventListeners(signal, "abort")]).toEqual([["good.test"], [path], []]);
});

test("parsers take turns, and one that is stopped while it waits costs no slot", async () => {
  const [slots, stop, { signal }, started] = [new Slots(1), new AbortController(), new AbortController(), []];
  let finish;
  const first = slots.run(signal, () => new Promise((_, reject) => (finish = reject)));
  const [stopped, third] = [stop.signal, signal].map((own, at) => slots.run(own, async () => started.push(at)));
  stop.abort(new Error("Stopped."));
  await expect(stopped).rejects.toThrow("Stopped.");
  expect(started).toEqual([]);
  finish(new Error("Failed."));
  await Promise.allSettled([first, third]);
  await slots.run(signal, async () => started.push(2));
  expect(started).toEqual([1, 2]);
});
