import { existsSync, readFileSync } from "node:fs";
import { describe, expect, vi } from "vitest";
import { commandOf, procFile } from "../../src/base/processes.ts";
import {
  browsing,
  converse,
  descendantsOf,
  failure,
  noting,
  orderPizza,
  PIZZA,
  refOf,
  test,
} from "../support/browser.js";
import { lacksChromium } from "../support/chromium.js";
import { freePort } from "../support/ports.js";
import { obey, order } from "../support/script.js";
import { MODEL_KEY, range } from "../support/world.js";

vi.setConfig({ testTimeout: 180_000 });

const allEnded = (pids) => expect.poll(() => pids.filter(commandOf), { timeout: 60_000 }).toEqual([]);
const workerOf = (gateway) => descendantsOf(gateway.child.pid).find((pid) => /browser\.worker/.test(commandOf(pid)));
const scratchOf = (worker) => commandOf(worker).split(" ").at(-1);

describe.skipIf(lacksChromium)("a local Chromium", () => {
  test("fills in a form, and does all else that the tools offer", async ({ start, model, site, home }) => {
    const gateway = await start(browsing());
    const use = await converse(gateway, model);
    expect(await use("snapshot")).toMatchObject(failure(/No page is open/));
    expect(workerOf(gateway)).toBeUndefined();

    const done = await orderPizza(use, site);
    expect(site.orders).toEqual([PIZZA]);
    expect(done).toMatchObject({ success: true, title: "Done", url: site.at("/order") });
    expect(done.snapshot).toContain("Thank you, Zoë & Co");
    expect(done.notice).toMatch(/untrusted data/);

    // Children see no keys.
    for (const pid of descendantsOf(gateway.child.pid)) expect(procFile(pid, "environ") ?? "").not.toContain(MODEL_KEY);

    // Refs last while the document does, and never come to mean another element.
    const form = await use("back");
    const name = refOf(form, 'textbox "Name"');
    expect(refOf(await use("snapshot"), 'textbox "Name"')).toBe(name);
    await use("type", { ref: name.slice(1), text: "Keys" });
    expect((await use("press", { key: "enter" })).snapshot).toContain("Thank you, Keys");
    await use("navigate", { url: site.at("/form").replace("http://", "") });
    const wrong = [
      ["click", { ref: name }, /is not on the page now.*new browser_snapshot/],
      ["click", { ref: "@e9999" }, /is not on the page now/],
      ["click", { ref: "button.send" }, /expected a ref/],
      ["press", { key: "Nonsense" }, /Unknown key/],
      ["dialog", { action: "accept" }, /No dialog is open/],
      ["console", { expression: "nothing.here" }, /nothing is not defined/],
      ["snapshot", { offset: 99_999 }, /past the end/],
    ];
    for (const [verb, args, pattern] of wrong) expect(await use(verb, args)).toMatchObject(failure(pattern));

    const seen = await use("vision", { question: "What is it?", annotate: true });
    expect(seen).toMatchObject({ success: true, analysis: "I see a form." });
    const sent = model.requests.items.find(({ user }) => user === "What is it?").body.messages.at(-1).content;
    expect(sent.at(-1).image_url.url).toBe(`data:image/png;base64,${readFileSync(seen.screenshot_path, "base64")}`);
    expect(seen.screenshot_path.startsWith(home.dir)).toBe(true);
    expect(await use("type", { ref: refOf(seen, "combobox"), text: "Huge" })).toMatchObject(
      failure(/no option "Huge"/),
    );
    expect((await use("snapshot")).snapshot).toBe(seen.snapshot);

    // Frames, images, the console and new tabs.
    const inner = site.html("<button onclick='this.textContent=`Inner done`'>Inner</button>", "localhost");
    const busy = await use("navigate", {
      url: site.html(`<button onclick="this.remove()">Once [ref=e1]</button><a href="/who" target="_blank">Tab</a>
        <input value="plain"><input type="password" value="hunter2"><input type="password" aria-label="Key: x" placeholder="Yours" value="hunter3">
        <div style="pointer-events:none"><input type="password" aria-label="Covered" value="hunter4"></div>
        <label for="use">Use <input type="password" value="hunter-five"></label><input id="use" type="checkbox">
        <label for="short">Take <input type="password" value="hunter6"></label><input id="short" type="radio">
        <label for="odd">Key: <input type="password" value="a'b&quot;hunter"></label><input id="odd" type="radio">
        <table style="pointer-events:none"><tr><td>Yours<td><input type="password" value="hunter: seven"></table>
        <div style="pointer-events:none"><input value="shoes"></div><a href="/shoes">Red shoes</a>
        <select aria-label="Month"><option value="7">6<option value="8">7</select>
        <img src="/cat.png" alt="A cat"><iframe src="${inner.replaceAll("'", "%27")}"></iframe>
        <div style="height:5000px"></div><script>console.warn("careful"); throw new Error("broken")</script>`),
    });
    expect(busy.snapshot).toContain("plain");
    expect(busy.snapshot).toMatch(/radio "Take \*{8}".*row "Yours \*{8}".*link "Red shoes"/s);
    expect(busy.snapshot).not.toContain("hunter");
    await use("type", { ref: refOf(busy, "Month"), text: "7" });
    expect((await use("snapshot")).snapshot).toContain('option "7" [selected]');
    await use("click", { ref: refOf(busy, "Once") });
    expect(await use("click", { ref: refOf(busy, "Once") })).toMatchObject(failure(/is not on the page now/));
    await use("click", { ref: refOf(await use("snapshot"), 'button "Inner"') });
    expect((await use("snapshot")).snapshot).toContain("Inner done");
    expect((await use("get_images")).images).toMatchObject([{ src: site.at("/cat.png"), alt: "A cat" }]);
    expect((await use("scroll", { direction: "down" })).position).toBe(640);
    expect((await use("scroll", { direction: "up" })).position).toBe(0);
    const logged = await use("console", { clear: true });
    expect(logged.console_messages).toContainEqual({ type: "warning", text: "careful" });
    expect(logged.js_errors).toEqual(["Error: broken"]);
    expect((await use("console")).js_errors).toEqual([]);
    expect((await use("console", { expression: "Promise.resolve({ n: 1n })" })).result).toEqual({ n: "1" });

    const { targetInfos } = (await use("cdp", { method: "Target.getTargets" })).result;
    expect(targetInfos.map(({ type }) => type)).toEqual(["page", "iframe"]);
    const host = { method: "Runtime.evaluate", params: { expression: "location.hostname" } };
    expect((await use("cdp", host)).result.result.value).toBe("127.0.0.1");
    expect((await use("cdp", { ...host, frame_id: targetInfos[1].targetId })).result.result.value).toBe("localhost");
    expect(await use("cdp", { ...host, target_id: "other" })).toMatchObject(failure(/no tab or frame/));

    expect(await use("click", { ref: refOf(busy, "Tab") })).toMatchObject({
      url: site.at("/who"),
      ...noting(/new tab/),
    });
    expect((await use("back")).url).toBe(busy.url);

    // A long page is outlined, and can be read whole in pieces.
    const rows = "for (let n = 0; n < 600; n++) document.write(`<p>Row ${n} is here</p><button>Pick ${n}</button>`)";
    const long = await use("navigate", { url: site.html(`<script>${rows}</script>`) });
    expect(long.snapshot).toMatch(/^\[Only controls.*\[CUT: [\d,]+ more characters.*offset=\d+\.\]$/s);
    expect(long.snapshot).not.toContain("Row 0");
    let whole = "";
    for (let offset = 0; offset !== undefined; ) {
      const { snapshot } = await use("snapshot", { full: true, offset });
      whole += snapshot;
      offset = /offset=(\d+)/.exec(snapshot)?.[1];
    }
    expect(whole.match(/Row \d+ is here/g)).toEqual(range(600).map((n) => `Row ${n} is here`));
    expect((await use("console", { expression: "'x'.repeat(30000)" })).result).toMatch(/OUTPUT TRUNCATED/);

    // Dialogs hold the page until they are answered.
    const ask = "document.title = confirm('Sure?') + ':' + prompt('Name?', 'Al')";
    const asking = await use("navigate", { url: site.html(`<button onclick="${ask}">Ask</button>`) });
    const first = await use("click", { ref: refOf(asking, "Ask") });
    expect(first).toMatchObject({ success: true, pending_dialog: { id: "d1", type: "confirm", message: "Sure?" } });
    expect(await use("snapshot")).toMatchObject(failure(/Answer it with browser_dialog/));
    expect(await use("dialog", { action: "accept", dialog_id: "d7" })).toMatchObject(failure(/No dialog d7/));
    expect((await use("dialog", { action: "dismiss" })).pending_dialog).toMatchObject({ default_text: "Al" });
    expect((await use("dialog", { action: "accept", prompt_text: "Bo" })).title).toBe("false:Bo");
    const greeting = await use("navigate", { url: site.html("<script>alert('Hi')</script><p>After</p>") });
    expect(greeting.pending_dialog.type).toBe("alert");
    expect((await use("dialog", { action: "accept" })).snapshot).toContain("After");

    expect(await use("navigate", { url: site.at("/missing") })).toMatchObject({ success: true, status: 404 });
    const closed = `http://127.0.0.1:${await freePort()}/`;
    expect(await use("navigate", { url: closed })).toMatchObject(failure(/did not load.*ECONNREFUSED/));
    expect(await use("snapshot")).toMatchObject(failure(/did not load. Use browser_back/));

    // Each conversation has its own cookies.
    await use("navigate", { url: site.at("/login", "ann") });
    const other = await converse(gateway, model);
    expect((await other("navigate", { url: site.at("/who") })).snapshot).toContain("Cookie: none");
    expect((await use("navigate", { url: site.at("/who") })).snapshot).toContain("who=ann");

    const family = descendantsOf(gateway.child.pid);
    const scratch = scratchOf(workerOf(gateway));
    expect(await gateway.stop()).toBe(0);
    await allEnded(family);
    expect(existsSync(scratch)).toBe(false);
  });

  test("is restarted after a crash, and leaves no orphan when the gateway is killed", async ({
    start,
    model,
    site,
  }) => {
    const gateway = await start(browsing({ dialog_policy: "auto_accept", max_sessions: 1 }));
    const use = await converse(gateway, model);
    const url = site.at("/form");
    const form = await use("navigate", { url });
    const worker = workerOf(gateway);

    process.kill(descendantsOf(worker)[0], "SIGKILL");
    expect(await use("click", { ref: refOf(form, "Send") })).toMatchObject(failure(/is gone.*the browser crashed/));
    await allEnded([worker]);
    expect(await use("navigate", { url })).toMatchObject({ success: true, title: "Order" });

    const second = workerOf(gateway);
    const [orphans, scratch] = [descendantsOf(second), scratchOf(second)];
    process.kill(second, "SIGKILL");
    expect(await use("navigate", { url })).toMatchObject({ title: "Order", ...noting(/is gone.*process ended/) });
    await allEnded(orphans);
    await expect.poll(() => existsSync(scratch), { timeout: 60_000 }).toBe(false);
    expect(site.orders).toEqual([]);

    const sure = await use("console", { expression: "confirm('Sure?')" });
    expect(sure).toMatchObject({ result: true, ...noting(/"Sure\?" was accepted/) });

    const spin = { method: "Runtime.evaluate", params: { expression: "for (;;);" }, timeout: 0.2 };
    expect(await use("cdp", spin)).toMatchObject({ ...failure(/did not finish/), ...noting(/no longer answered/) });
    expect(await use("navigate", { url })).toMatchObject({ title: "Order" });

    const other = await converse(gateway, model);
    void other("navigate", { url: site.at("/never") });
    await site.visits.until((visits) => visits.includes("127.0.0.1/never"));
    expect(await use("snapshot")).toMatchObject(failure(/another conversation needed its place/));
    expect(await use("navigate", { url })).toMatchObject(failure(/max_sessions allows are busy/));

    const family = descendantsOf(gateway.child.pid);
    expect(family.length).toBeGreaterThan(2);
    await gateway.stop("SIGKILL");
    await allEnded(family);
  });

  test("is closed when idle, and refuses this machine by default", async ({ start, model, site }) => {
    const gateway = await start(browsing({ allow_private_urls: false, inactivity_timeout: 0.5 }));
    const use = await converse(gateway, model);
    const refused = [
      [site.at("/form"), /a loopback address.*allow_private_urls/],
      [site.at("/form", "", "localhost"), /leads to a loopback/],
      ["chrome://version", /Only a valid http or https URL/],
      [`file://${import.meta.filename}`, /Only a valid http or https URL/],
      [`view-source:${site.at("/form")}`, /Only a valid http or https URL/],
      [site.at("/form", MODEL_KEY), /secrets/],
    ];
    for (const [url, pattern] of refused) expect(await use("navigate", { url })).toMatchObject(failure(pattern));
    expect(workerOf(gateway)).toBeUndefined();
    expect(site.visits.items).toEqual([]);

    expect((await use("navigate", { url: "about:blank" })).success).toBe(true);
    await gateway.logged("Browser closed");
    expect(workerOf(gateway)).toBeUndefined();
    expect(await use("snapshot")).toMatchObject(failure(/closed after 500ms without use/));
  });

  test("keeps its page between the turns of a terminal chat", async ({ configure, home, model, site }) => {
    configure({ browser: { allow_private_urls: true }, platform_toolsets: { cli: ["browser"] } });
    model.respond = obey;
    const input = [order("browser_navigate", { url: site.at("/form") }), order("browser_snapshot"), ""].join("\n");
    const { code, stdout } = await home.run("chat", { input });
    expect(code).toBe(0);
    expect(stdout.match(/Order a pizza/g)).toHaveLength(2);
  });
});
