import axe from "axe-core";
import { afterAll, expect } from "vitest";
import { lacksChromium, launchChromium } from "./chromium.js";
import { startDashboard } from "./dashboard.js";
import { test as base } from "./telegram-world.js";

export const DESKTOP = { width: 1360, height: 860 };
export const PHONE = { width: 390, height: 844 };

/** How long a loaded machine may take to show something. */
const PATIENCE_MS = 90_000;

let browser;
afterAll(async () => (await browser)?.close());

/** Keeps asking until the expectation holds. */
export const soon = (read) => expect.poll(read, { timeout: PATIENCE_MS });

/** A page of real Chromium on the dashboard. It notes all that a sound page never does. */
class Tab {
  faults = [];
  /** Console errors that the test causes on purpose, such as a refused request. */
  expected = [];

  async open(home, { path = "", signIn = true, ...options } = {}) {
    this.dashboard = await startDashboard(home, { signIn: false, ...options });
    browser ??= launchChromium();
    this.context = await (await browser).newContext({ viewport: DESKTOP, reducedMotion: "reduce" });
    this.context.setDefaultTimeout(PATIENCE_MS);
    const { url, link } = this.dashboard;
    const page = await this.context.newPage();
    // Chromium reports a breach of the content security policy as a console error.
    page.on("console", (message) => message.type() === "error" && this.faults.push(message.text()));
    page.on("pageerror", (error) => this.faults.push(error.stack));
    page.on("request", (sent) => sent.url().startsWith(`${url}/`) || this.faults.push(`A request to ${sent.url()}`));
    await page.goto(url + path + (signIn ? new URL(link).hash : ""));
    this.page = page;
    return page;
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  async visit(title) {
    await this.page.getByRole("navigation", { name: "Main" }).getByRole("link", { name: title }).click();
    await this.page.getByRole("heading", { level: 1, name: title }).waitFor();
  }

  /** Holds what is on the page now to axe's rules in both themes, and to a phone's width. */
  async audit() {
    const { page } = this;
    await page.locator("h1").waitFor();
    await soon(() => page.locator(".loading").count()).toBe(0);
    if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
    const found = [];
    // Only colours differ between the themes.
    const themes = { dark: { runOnly: ["color-contrast", "link-in-text-block"] }, light: {} };
    for (const [colorScheme, options] of Object.entries(themes)) {
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate(
        (more) => window.axe.run({ resultTypes: ["violations"], preload: false, ...more }),
        options,
      );
      const grave = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      found.push(...grave.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme} ${id}: ${html}`)));
    }
    await page.setViewportSize(PHONE);
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    if (width > PHONE.width) found.push(`${width} pixels wide on a phone`);
    await page.setViewportSize(DESKTOP);
    expect(found, page.url()).toEqual([]);
  }
}

export const test = base
  .extend({
    // It names `home` so that the tab is closed before the home's programs are killed.
    tab: async ({ home: _ }, use) => {
      const tab = new Tab();
      await use(tab);
      await tab.context?.close();
      expect(tab.faults.filter((fault) => !tab.expected.some((pattern) => pattern.test(fault)))).toEqual([]);
    },
  })
  .skipIf(lacksChromium);
