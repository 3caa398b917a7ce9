import { existsSync, mkdirSync } from "node:fs";
import { expect, vi } from "vitest";
import { call, order } from "../support/script.js";
import { gate } from "../support/signals.js";
import { soon, test } from "../support/tab.js";
import { range, texts } from "../support/world.js";

vi.setConfig({ testTimeout: 480_000 });

const rowOf = (page, text) => page.getByRole("row").filter({ hasText: text });

const PAYLOAD = '<script>window.ran = true</script><img src="/nowhere" onerror="window.ran = true">';
const REPLY = `**Bold** &amp; \`<b>\` [safe](https://example.com/a) [unsafe](javascript:alert(1)) [near](/api/status)
![picture](https://example.com/p.png) <b>inline</b>

${PAYLOAD}

| a | b |
| - | - |
| 1 | 2 |`;

test("a webhook is seen to arrive, and its payload and reply stay text", async ({ home, start, model, tab }) => {
  home.skill("review");
  const answer = gate();
  model.respond = (_, count) =>
    count === 1 ? call("skill_view", { name: "review" }) : answer.opened.then(() => REPLY);
  const gateway = await start({ route: { skills: ["review"], toolsets: ["skills"] } });
  const page = await tab.open(home, { path: "/inbox" });
  await page.getByText("No messages yet").waitFor();

  await gateway.post("r", `{"message":${JSON.stringify(PAYLOAD)},"id":12345678901234567890123}`);
  await rowOf(page, "<script>window.ran").getByText("Running").waitFor();
  await rowOf(page, "<script>window.ran").getByRole("link").click();
  await page.getByText("Being worked on").waitFor();
  answer.open();
  await page.locator(".page-header").getByText("Delivered").waitFor();

  const story = (await page.locator(".moment-head").allTextContents()).join("\n");
  expect(story).toMatch(/Received.*Skill review.*Model .*test-model.*Tool skill_view.*Model .*Send telegram/s);
  expect(await page.locator(".timeline pre").first().textContent()).toBe(
    `{\n  "message": ${JSON.stringify(PAYLOAD)},\n  "id": 12345678901234567890123\n}`,
  );
  const reply = page.locator(".markdown");
  expect(await reply.textContent()).toContain(`Bold & <b> safe unsafe near[image: picture] <b>inline</b>${PAYLOAD}`);
  expect(await reply.locator("strong, td").allTextContents()).toEqual(["Bold", "1", "2"]);
  expect(await reply.locator("a").evaluateAll((links) => links.map(({ href }) => href))).toEqual([
    "https://example.com/a",
    "https://example.com/p.png",
  ]);
  expect(await page.locator("body").locator("script, img, b").count()).toBe(0);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  await tab.audit();
});

test("parked turns are retried singly and in bulk, and each outcome is shown", async ({
  home,
  start,
  model,
  telegram,
  tab,
}) => {
  model.respond = () => ({ status: 400, message: "Not in this form" });
  const gateway = await start({ routes: { other: {} } });
  for (const message of ["ant", "bee", "cat", "dog"]) await gateway.post("r", { message: `the ${message}` });
  const page = await tab.open(home, { path: "/inbox" });
  await tab.button("Parked 4").click();
  expect(page.url()).toContain("?status=parked");
  model.respond = ({ user }) => `re: ${/the (ant|bee|cat|dog|eel)\b/.exec(user)[1]}`;
  const replies = () =>
    texts(telegram)
      .filter((text) => text.startsWith("re: "))
      .sort();

  await rowOf(page, "the ant").getByRole("link").click();
  await page.getByRole("alert").getByText("Not in this form").waitFor();
  await tab.button("Retry").click();
  await page.locator(".page-header").getByText("Delivered").waitFor();
  expect(replies()).toEqual(["re: ant"]);
  await page.locator("a.back").click();
  expect(page.url()).toContain("?status=parked");

  // A selection outlasts an arrival, and a change that someone else makes to a selected turn.
  await tab.button("All").click();
  for (const name of ["bee", "cat"]) await rowOf(page, `the ${name}`).getByRole("checkbox").check();
  await gateway.post("other", { message: "the eel" });
  await rowOf(page, "the eel").getByText("Delivered").waitFor();
  expect(await rowOf(page, "the bee").getByRole("checkbox").isChecked()).toBe(true);
  const cat = (await rowOf(page, "the cat").getByRole("link").getAttribute("href")).split("/").at(-1);
  await page.getByLabel("Source").selectOption({ label: "webhook · other" });
  await page.getByText("2 not on this page").waitFor();
  await home.run("inbox", "retry", cat);
  await gateway.logged(new RegExp(`Reply sent.*${cat}`));
  await tab.button("Retry 2").click();
  const outcomes = page.getByRole("dialog", { name: "Retried: 1 of 2 turns" });
  expect(await outcomes.locator("li.good").textContent()).toContain("the bee");
  expect(await outcomes.locator("li.bad").textContent()).toMatch(/the cat.*delivered/);
  await tab.audit();
  await tab.button("Close").click();
  await tab.button("Clear").click();

  await page.goBack();
  await rowOf(page, "the dog").getByRole("link").click();
  await tab.button("Cancel").click();
  await tab.button("Cancel this turn").click();
  await page.locator(".page-header").getByText("Cancelled").waitFor();
  const cancelled = page.url();
  await tab.button("Rerun").click();
  await page.getByText("Use another model").click();
  await page.getByLabel("Model", { exact: true }).fill("other-model");
  await page.getByRole("dialog").getByRole("button", { name: "Rerun" }).click();
  await page.locator(".page-header").getByText("Delivered").waitFor();
  expect(page.url()).not.toBe(cancelled);
  expect(model.requests.items.at(-1).body.model).toBe("other-model");
  await soon(replies).toEqual(["re: ant", "re: bee", "re: cat", "re: dog", "re: eel"]);
});

test("the list is paged and filtered through its address", async ({ home, start, tab }) => {
  const gateway = await start({ route: { deliver: "log" } });
  for (const number of range(27)) await gateway.post("r", { message: `number ${number}.` }, { id: `id-${number}-` });
  const page = await tab.open(home, { path: "/inbox" });
  const shown = () => page.locator(".row-link").allTextContents();
  await tab.button("Older").click();
  await page.reload();
  await soon(shown).toEqual(["number 1.", "number 0."]);
  await tab.button("Newer").click();
  await soon(shown).toHaveLength(25);

  await tab.button("Older").click();
  await page.getByRole("searchbox").fill("id-20-");
  await soon(shown).toEqual(["number 20."]);
  expect(page.url()).toBe(`${tab.dashboard.url}/inbox?q=id-20-`);

  tab.expected.push(/status of 404/);
  await page.goto(`${tab.dashboard.url}/inbox/nothing`);
  await page.getByRole("alert").getByText("Could not load this").waitFor();
});

test("an action is read before it is approved or denied", async ({ home, listen, telegram, tab }) => {
  await listen();
  const page = await tab.open(home, { path: "/inbox" });
  async function askToRemove(name, comment = "") {
    mkdirSync(home.path(name));
    await telegram.ask(order("terminal", { command: `rm -rf ${home.path(name)}${comment}` }));
    await rowOf(page, "Needs approval").getByRole("link").click();
  }
  const delivered = page.locator(".page-header").getByText("Delivered");

  await askToRemove("kept", " # \u202e");
  await page.locator("pre", { hasText: "kept # \\u{202e}" }).waitFor();
  await tab.audit();
  await tab.button("Deny").click();
  await delivered.waitFor();
  expect(existsSync(home.path("kept"))).toBe(true);

  await tab.visit("Inbox");
  await askToRemove("junk");
  await tab.button("Approve").click();
  const dialog = page.getByRole("dialog");
  expect(await dialog.locator("pre").textContent()).toContain(`rm -rf ${home.path("junk")}`);
  await dialog.getByRole("button", { name: "Approve" }).click();
  await delivered.waitFor();
  expect(existsSync(home.path("junk"))).toBe(false);
});

test("a panel's members stand side by side, and one profile can be chosen", async ({
  home,
  start,
  backup,
  model,
  tab,
}) => {
  model.respond = () => "I am for it";
  backup.respond = () => "I am against it";
  home.write("profiles/critic/config.yaml", { model: { provider: "custom", default: "m", base_url: backup.baseUrl } });
  const gateway = await start({ route: { panel: { profiles: ["default", "critic"] } } }, { args: ["--all"] });
  await gateway.post("r");
  const page = await tab.open(home, { path: "/inbox" });
  await soon(() => rowOf(page, "Delivered").count()).toBe(3);
  await page.locator(".row-link").last().click();
  const [first, second] = [
    ["default", "I am for it"],
    ["critic", "I am against it"],
  ].map(([name, reply]) => page.getByRole("article", { name }).getByText(reply));
  const [left, right] = [await first.boundingBox(), await second.boundingBox()];
  expect(right.y).toBe(left.y);
  expect(right.x).toBeGreaterThan(left.x);
  await tab.audit();

  await page.getByRole("combobox", { name: "Profile" }).selectOption("critic");
  await soon(() => page.locator(".row-link").count()).toBe(1);
  await tab.visit("Overview");
  await soon(() => page.getByRole("heading", { name: /^Profile / }).allTextContents()).toEqual(["Profile critic"]);
});
