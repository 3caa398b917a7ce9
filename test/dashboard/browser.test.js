import { expect, vi } from "vitest";
import { parse } from "yaml";
import { startDashboard } from "../support/dashboard.js";
import { chunk, sendEvents } from "../support/model.js";
import { freePort } from "../support/ports.js";
import { gate } from "../support/signals.js";
import { PHONE, soon, test } from "../support/tab.js";

vi.setConfig({ testTimeout: 480_000 });

test("a link or a password signs in, and a session that ends keeps its place", async ({ home, configure, tab }) => {
  configure({ dashboard: { basic_auth: { username: "ada", password: "correct horse battery" } } });
  tab.expected.push(/status of 40[13]/);
  const page = await tab.open(home, { path: "/inbox?status=parked#token=wrong", signIn: false });
  await page.getByRole("alert").getByText(/link/).first().waitFor();
  expect(page.url()).not.toContain("token");
  await tab.audit();

  await page.getByLabel("Username").fill("ada");
  await page.getByLabel("Password").fill("wrong");
  await page.keyboard.press("Enter");
  await page
    .getByRole("alert")
    .getByText(/password/)
    .waitFor();
  await page.getByLabel("Password").fill("correct horse battery");
  await page.keyboard.press("Enter");
  await page.getByText("No turn matches").waitFor();

  await tab.button("Sign out").click();
  await page.getByText("Use a sign-in link instead").click();
  await page.getByLabel("Sign-in link").fill(` ${tab.dashboard.link} `);
  await tab.button("Use this link").click();
  await tab.button("Show all turns").click();
  await page.getByText("No messages yet").waitFor();

  await tab.context.clearCookies();
  await tab.button("Owed").click();
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
  expect(page.url()).toBe(`${tab.dashboard.url}/inbox?status=owed`);
});

test("the shell works by keyboard and on a phone, and says when its server is gone", async ({ home, start, tab }) => {
  await start();
  const samePort = { args: ["--port", String(await freePort())] };
  const page = await tab.open(home, samePort);
  const verdict = page.locator(".verdict");
  await soon(() => verdict.getAttribute("class")).toContain("good");
  expect(page.url()).toBe(`${tab.dashboard.url}/`);

  const focused = () => page.evaluate(() => document.activeElement.textContent.slice(0, 15));
  await page.keyboard.press("Tab");
  expect(await focused()).toBe("Skip to content");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  expect(await focused()).toBe("0 Queued");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await tab.button("Dark theme").click();
  const dark = await background();
  expect(dark).not.toBe(light);
  await page.clock.install();
  await page.goto(`${tab.dashboard.url}/no/such%20page`);
  await page.getByText("Nothing is at this address").waitFor();
  expect(await background()).toBe(dark);

  await page.setViewportSize(PHONE);
  await tab.button("Menu").click();
  await tab.visit("Overview");
  await page.getByRole("navigation", { name: "Main" }).waitFor({ state: "hidden" });
  await verdict.waitFor();

  tab.expected.push(/net::ERR_/);
  const lost = page.getByText("The live connection is lost");
  // A frozen server closes no connection.
  tab.dashboard.child.kill("SIGSTOP");
  await soon(() => page.clock.fastForward(30_000).then(() => lost.count())).toBe(1);
  await verdict.getByText("The present state is unknown").waitFor();
  tab.dashboard.child.kill("SIGCONT");
  await lost.waitFor({ state: "hidden" });

  await tab.dashboard.stop();
  await lost.waitFor();
  await startDashboard(home, samePort);
  await lost.waitFor({ state: "hidden" });
  await soon(() => verdict.getAttribute("class")).toContain("good");
});

test("a repair is shown, confirmed and applied", async ({ home, configure, tab }) => {
  home.skill("review");
  configure({ skills: { disabled: '["review"]' } });
  const disabled = () => parse(home.read("config.yaml")).skills.disabled;
  const page = await tab.open(home, { path: "/doctor" });
  const review = page.locator("details", { hasText: "skills.disabled" }).getByRole("button", { name: "Review repair" });
  await review.click();
  await page.getByRole("dialog").locator(".added", { hasText: "review" }).waitFor();
  await tab.audit();
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(disabled()).toBe('["review"]');

  await review.click();
  await tab.button("Apply repair").click();
  await page.getByText(`kerux doctor --undo --home ${home.dir}`).waitFor();
  await page.getByText(/^Repaired/).waitFor();
  expect(disabled()).toEqual(["review"]);
});

test("a chat shows its reply as it is written", async ({ home, configure, model, tab }) => {
  configure();
  const rest = gate();
  model.respond = () => async (response) => {
    sendEvents(response, [chunk({ content: `The first half${", and so on".repeat(20)}` })]);
    await rest.opened;
    response.end(`data: ${JSON.stringify(chunk({ content: ", and **the rest**." }, "stop"))}\n\ndata: [DONE]\n\n`);
  };
  const page = await tab.open(home, { path: "/chat" });
  await page.getByRole("textbox", { name: "Message" }).fill("Are you there?");
  await tab.button("Send").click();
  await page.getByText("The first half").waitFor();
  expect(model.requests.items[0].user).toContain("Are you there?");
  rest.open();
  await page.locator("strong", { hasText: "the rest" }).waitFor();
  await tab.audit();
});

test("every page passes axe in light and dark, and fits a phone", async ({ home, start, model, telegram, tab }) => {
  home.skill("dev/review");
  model.respond = ({ user }) => (user.includes("bad") ? { status: 400 } : "Fine");
  const gateway = await start();
  await gateway.post("r", { message: `good ${"unbroken".repeat(40)}` });
  await gateway.post("r", { message: "bad" });
  await home.run("cron", "create", "every 6h", "Check the backups.", "--name", "backups");
  await home.run("kanban", "create", "Write the report");
  await telegram.messages.nth(1);
  await soon(async () => (await home.incidents()).length).toBeGreaterThan(0);
  // A gateway saves its figures as it stops.
  await gateway.stop();
  await home.start();

  const page = await tab.open(home);
  await page.getByRole("heading", { name: /open incident/ }).waitFor();
  const turns = page.getByRole("figure").filter({ hasText: "Turns" });
  await soon(() => turns.locator("figcaption").textContent()).toMatch(/^Turns[2-9] finished$/);
  await turns.getByRole("slider").press("Home");
  await turns.getByText(/\d\d:\d\d, no gateway ran/).waitFor();
  await page.getByText("Show as a table").click();
  await page.getByRole("table", { name: "Activity over the last hour" }).getByText(/\d MB/).first().waitFor();

  const titles = await page.getByRole("navigation", { name: "Main" }).getByRole("link").allTextContents();
  expect(titles).toHaveLength(11);
  for (const title of titles) {
    await tab.visit(title);
    await tab.audit();
    expect(await page.getByText(/Could not load this|could not be drawn/).count(), title).toBe(0);
    // What the first row of a list leads to is a page too.
    const row = page.locator(`main a[href^="/${title.toLowerCase()}/"]`).first();
    if ((await row.count()) === 0) continue;
    await row.press("Enter");
    await tab.audit();
  }
});
