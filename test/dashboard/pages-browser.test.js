import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { obey, order } from "../support/script.js";
import { soon, test } from "../support/tab.js";
import { MODEL_KEY } from "../support/world.js";

vi.setConfig({ testTimeout: 480_000 });

const SCRIPT = "<script>window.ran = true</script>";

test("each page does its main job, by keyboard where there is a form", async ({ home, model, configure, tab }) => {
  configure();
  model.respond = obey;
  home.skill("review", `Read the **diff**. ${SCRIPT}`);
  const schedule = { kind: "cron", expr: "0 0 29 2 *" };
  home.write("cron/jobs.json", { jobs: [{ id: "news", name: "News", prompt: "Report", schedule }] });
  const doomed = join(home.base, "doomed");
  mkdirSync(doomed);
  const page = await tab.open(home, { path: "/chat" });
  const sees = (text) => page.getByRole("main").getByText(text).first().waitFor();
  const type = async (label, text) => {
    await page.getByLabel(label, { exact: true }).fill(text);
    await page.keyboard.press("Enter");
  };

  await type("Message", order("terminal", { command: `rm -rf ${doomed} # \u202e` }));
  await sees("This needs your approval");
  await sees("doomed # \\u{202e}");
  await page.reload();
  await tab.button("Allow once").press("Enter");
  await sees(/^result: /);
  expect(existsSync(doomed)).toBe(false);
  await type("Message", order("terminal", { command: "sleep 600 # aardvark" }));
  await sees("Running terminal sleep 600");
  await tab.button("Stop").click();
  await sees("Stopped in the dashboard.");

  await tab.visit("Sessions");
  await type("Search messages", "aardvark");
  await page.getByRole("list", { name: "Matching messages" }).getByRole("link").first().click();
  await soon(() => page.locator(".message.found").allInnerTexts()).toEqual([expect.stringContaining("aardvark")]);

  await tab.visit("Routes");
  await page.getByRole("link", { name: "r", exact: true }).click();
  await page.getByLabel("Payload").fill(JSON.stringify({ message: `Look: ${SCRIPT}` }));
  await tab.button("Dry run").press("Enter");
  await sees("The event would be accepted.");
  expect(await page.locator("pre").allInnerTexts()).toContain(`Look: ${SCRIPT}`);
  await page.getByRole("link", { name: "Its messages" }).click();
  expect(await page.getByLabel("Source").locator("option:checked").textContent()).toBe("webhook · r");

  await tab.visit("Skills");
  await page.getByRole("link", { name: "review" }).click();
  await sees(`Read the diff. ${SCRIPT}`);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();

  await tab.visit("Schedules");
  await tab.button("Pause News").click();
  await tab.button("Resume News").click();
  await tab.button("Run now: News").click();
  await soon(() => page.getByRole("table", { name: "Runs" }).allInnerTexts()).toEqual([
    expect.stringMatching(/Ok\s+Local/),
  ]);

  await tab.visit("Board");
  await tab.button("New task").click();
  await type("Title", "Paint the shed");
  await sees("No gateway is serving default");
  await tab.button("Block").click();
  await page.getByLabel("Reason").fill("It rains");
  await page.getByRole("dialog").getByRole("button", { name: "Block" }).click();
  await sees("It is blocked: It rains");
  await page.getByLabel("Add a comment").fill("Try **Sunday**");
  await tab.button("Comment").click();
  await sees("Try Sunday");

  await tab.visit("Logs");
  await page.getByLabel("Level").selectOption("error");
  await sees("No line matches");
  const line = { time: new Date().toISOString(), level: "error", msg: "It broke", turn: "t1" };
  appendFileSync(home.path("logs/kerux.log"), `${JSON.stringify(line)}\n`);
  expect(await page.getByRole("link", { name: "t1", exact: true }).getAttribute("href")).toBe("/inbox/t1");

  await tab.visit("Settings");
  await type("Filter by key or value", "model.api_key");
  const rows = page.getByRole("list", { name: "Settings" }).getByRole("listitem");
  await soon(() => rows.allInnerTexts()).toEqual([expect.stringMatching(/\*{8}\s+config\.yaml:\d+/)]);
  expect(await page.content()).not.toContain(MODEL_KEY);
});
