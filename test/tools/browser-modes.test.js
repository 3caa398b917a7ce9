import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, vi } from "vitest";
import { browsing, converse, failure, noting, orderPizza, PIZZA, startOwnChromium, test } from "../support/browser.js";
import { startCamofox, startCloud } from "../support/browser-services.js";
import { lacksChromium } from "../support/chromium.js";
import { freePort } from "../support/ports.js";
import { REPO } from "../support/program.js";
import { toolsOf } from "../support/script.js";

vi.setConfig({ testTimeout: 180_000 });

const TOKEN = "token-0123456789";

async function using(home, starting) {
  const service = await starting;
  onTestFinished(service.close);
  home.env = service.env;
  return service;
}

describe.skipIf(lacksChromium)("a browser that is already running", () => {
  let own;
  beforeAll(async () => {
    own = await startOwnChromium();
  });
  afterAll(() => own.close());
  const titles = async () => (await own.tabs()).map(({ title }) => title).sort();

  test("fills in a form over CDP, and leaves the user's tabs alone", async ({ start, configure, model, site }) => {
    await own.open(site.at("/login", "owner"));
    const asking = "fetch('/never').then(() => { document.title = 'Asked'; document.title = confirm('Mine') })";
    await own.open(site.html(`<title>Mine</title><script>${asking}</script>`));
    await expect.poll(titles, { timeout: 60_000 }).toContain("Mine");
    const before = (await own.tabs()).map(({ id }) => id).sort();

    const gateway = await start(browsing({ cdp_url: own.url }));
    const use = await converse(gateway, model);
    expect((await orderPizza(use, site)).title).toBe("Done");
    expect(site.orders).toEqual([PIZZA]);
    site.answerLate();
    await expect.poll(titles, { timeout: 60_000 }).toContain("Asked");
    expect((await use("navigate", { url: site.at("/who") })).snapshot).toContain("Cookie: none");
    expect((await use("cdp", { method: "Target.getTargets" })).result.targetInfos).toHaveLength(1);
    const closing = { method: "Target.closeTarget", params: { targetId: before[0] } };
    expect(await use("cdp", closing)).toMatchObject(failure(/no tab or frame of this conversation/));
    // The user's own dialog still waits for them.
    expect(await titles()).toContain("Asked");
    const dialog = (await own.tabs()).find(({ title }) => title === "Asked").id;
    await fetch(`${own.url}/json/close/${dialog}`);

    configure(browsing({ cdp_url: own.socket, share_logins: true }));
    await gateway.logged("Settings reloaded");
    const sharing = await converse(gateway, model);
    expect((await sharing("navigate", { url: site.at("/who") })).snapshot).toContain("who=owner");

    await gateway.stop();
    const left = async () => (await own.tabs()).map(({ id }) => id).sort();
    await expect.poll(left, { timeout: 60_000 }).toEqual(before.filter((id) => id !== dialog));
  });

  // Browser Use hands out an http address, and the others a socket's. Each session ends in another way.
  test.for([
    ["browserbase", {}, (gateway) => gateway.stop()],
    ["browser-use", {}, (gateway) => gateway.stop("SIGKILL")],
    ["firecrawl", { cloud_provider: "firecrawl" }, undefined],
  ])("%s is rented, used and given back", async ([name, settings, end], { start, home, model, site }) => {
    const cloud = await using(home, startCloud(name, `ws://127.0.0.1:${await freePort()}/${TOKEN}?key=${TOKEN}`));
    const gateway = await start(browsing({ ...settings, ...(!end && { inactivity_timeout: 0.1 }) }));
    const use = await converse(gateway, model);
    const url = site.at("/form");

    const unreached = await use("navigate", { url });
    expect(unreached).toMatchObject(failure(/No browser could be reached over CDP at 127.0.0.1/));
    expect(cloud.ended.items).toEqual(cloud.started);
    cloud.status = 429;
    expect(await use("navigate", { url })).toMatchObject(failure(/answered HTTP 429.*Try again later/));

    Object.assign(cloud, { status: undefined, address: name === "browser-use" ? own.url : own.socket });
    if (name === "browserbase") expect((await orderPizza(use, site)).title).toBe("Done");
    else expect((await use("navigate", { url })).title).toBe("Order");
    await end?.(gateway);
    await cloud.ended.nth(2);
    expect(cloud.ended.items).toEqual(cloud.started);
    expect(JSON.stringify([unreached, home.log()])).not.toContain(TOKEN);
  });
});

test("Camofox is driven over its REST API", async ({ start, home, model }) => {
  const camofox = await using(home, startCamofox());
  const security = { website_blocklist: { enabled: true, domains: ["127.0.0.2"] } };
  const gateway = await start(browsing({ camofox: { rewrite_loopback_urls: true } }, { security }));
  const use = await converse(gateway, model);
  const url = "http://127.0.0.1:3000/";

  expect((await use("navigate", { url })).snapshot).toBe(camofox.tree.replaceAll("[e", "[@e"));
  expect(toolsOf(model.requests.items[0])).not.toContain("browser_cdp");
  for (const [verb, args] of [
    ["type", { ref: "@e1", text: "Zoë" }],
    ["press", { key: "Enter" }],
    ["scroll", { direction: "down" }],
    ["back"],
  ])
    expect((await use(verb, args)).success).toBe(true);
  expect(camofox.calls.filter(({ route }) => route.startsWith("POST"))).toMatchObject([
    { route: "POST tabs" },
    { route: "POST navigate", url: "http://host.docker.internal:3000/" },
    { route: "POST type", ref: "e1", text: "Zoë" },
    { route: "POST press", key: "Enter" },
    { route: "POST scroll", direction: "down" },
    { route: "POST back" },
  ]);
  expect((await use("get_images")).images).toMatchObject([{ alt: "A cat" }]);
  expect((await use("vision", { question: "What?" })).analysis).toBe("I see a form.");
  expect((await use("console", { expression: "6 * 7" })).result).toBe(42);
  expect(await use("console")).toMatchObject(failure(/no console messages/));
  expect(await use("click", { ref: "@e9" })).toMatchObject(failure(/@e9 is not on the page now/));

  camofox.away = "http://127.0.0.2/";
  expect(await use("click", { ref: "@e2" })).toMatchObject(failure(/Nothing of this page is shown/));
  expect(await use("vision", { question: "What?" })).not.toHaveProperty("screenshot_path");
  expect(await use("type", { ref: "@e1", text: "More" })).toMatchObject(failure(/Nothing of this page is shown/));
  expect(camofox.calls).not.toContainEqual(expect.objectContaining({ text: "More" }));

  camofox.tabs.clear();
  expect(await use("navigate", { url })).toMatchObject({ success: true, ...noting(/Camofox has closed its tab/) });
  await gateway.stop();
  expect(camofox.tabs.size).toBe(0);
});

test("Camofox keeps the logins that Hermes made, and an adopted tab", async ({ start, home, model }) => {
  const camofox = await using(home, startCamofox());
  const name = `camofox-user:${home.path("browser_auth/camofox")}`;
  const python = "import sys, uuid; print(uuid.uuid5(uuid.NAMESPACE_URL, sys.argv[1]).hex[:10], end='')";
  const userId = `hermes_${execFileSync("python3", ["-c", python, name])}`;
  camofox.tabs.set("theirs", { tabId: "theirs", userId, url: "about:blank" });
  const lasting = { managed_persistence: true, adopt_existing_tab: true };
  const gateway = await start(browsing({ allow_private_urls: false, camofox: lasting }));
  const use = await converse(gateway, model);

  expect((await use("snapshot")).snapshot).toContain("Shop");
  expect(await use("console", { expression: "1" })).toMatchObject(failure(/scripts and CDP commands are refused/));
  await gateway.stop();
  expect([...camofox.tabs.keys()]).toEqual(["theirs"]);
});

describe("without a browser", () => {
  const diagnose = async (home, options = {}) => {
    const { stdout } = await home.run("doctor", "--only", "browser", "--json", options);
    return JSON.parse(stdout).findings;
  };

  test("the model is told why once, and the status stays green", async ({ start, home, model }) => {
    const gateway = await start(browsing({ executable_path: "no-such-chromium" }));
    const use = await converse(gateway, model);
    expect(await use("navigate", { url: "about:blank" })).toMatchObject(failure(/unavailable.*no-such-chromium/));
    expect(model.requests.items[0].body.messages[0].content.match(/no-such-chromium/g)).toHaveLength(1);
    expect(await home.incidents()).toEqual([]);
  });

  test("the doctor names what is wrong with one that was asked for", async ({ configure, home }) => {
    const cases = [
      [{ cloud_provider: "Browserbase" }, "browser.unavailable", /needs BROWSERBASE_API_KEY/],
      [{ cloud_provider: "firecrawll" }, "browser.unavailable", /Did you mean "firecrawl"/],
      [{ cdp_url: `ws://127.0.0.1:${await freePort()}/?token=${TOKEN}` }, "browser.unreachable", /^[^?]*REFUSED[^?]*$/],
    ];
    for (const [browser, id, pattern] of cases) {
      configure({ browser });
      expect(await diagnose(home)).toMatchObject([
        { id, severity: "warning", evidence: [expect.stringMatching(pattern)] },
      ]);
    }
  });

  test("a token in the CDP address is one of the profile's secrets", async ({ start, model }) => {
    const gateway = await start({
      browser: { cdp_url: `ws://127.0.0.1:1/?token=${TOKEN}` },
      route: { deliver: "log" },
    });
    model.respond = () => `It is ${TOKEN}.`;
    await gateway.post("r");
    expect(await gateway.logged("It is ")).toContain("It is ********.");
  });

  test("the doctor prints the command for a global install, as a note", async ({ configure, home }) => {
    configure();
    const installed = join(home.base, "lib/node_modules/kerux");
    for (const part of ["bin", "dist", "package.json"])
      cpSync(join(REPO, part), join(installed, part), { recursive: true });
    mkdirSync(join(installed, "node_modules"));
    symlinkSync(join(REPO, "node_modules/@photostructure"), join(installed, "node_modules/@photostructure"));
    const [finding] = await diagnose(home, { command: [process.execPath, join(installed, "bin/kerux")] });
    expect(finding).toMatchObject({ id: "browser.unavailable", severity: "info" });
    expect(finding.remedy).toContain(`npm install --global --prefix '${home.base}' playwright-core@1`);
  });
});
