// node scripts/screenshots.js FOLDER
// Saves a picture of every page of the built dashboard, on a desktop and on a phone, in light and dark.
import { join } from "node:path";
import { launchChromium } from "../test/support/chromium.js";
import { startDashboard } from "../test/support/dashboard.js";
import { fillHome } from "./demo-home.js";

const SCREENS = { desktop: { width: 1360, height: 860 }, phone: { width: 390, height: 844 } };
const TALLEST = 2400;

const [folder] = process.argv.slice(2);
if (!folder) {
  console.error("Name a folder for the pictures: node scripts/screenshots.js FOLDER");
  process.exit(2);
}

async function shoot(page, name) {
  await page.locator("h1").waitFor();
  await page.locator(".loading").first().waitFor({ state: "detached" });
  for (const [screen, size] of Object.entries(SCREENS)) {
    await page.setViewportSize(size);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      const path = join(folder, `${name}-${screen}-${colorScheme}.png`);
      await page.screenshot({ path, fullPage: true, clip: { x: 0, y: 0, width: size.width, height: TALLEST } });
    }
  }
  console.log(name);
}

console.log("Filling a home, which takes over a minute.");
const { home, turns, close } = await fillHome();
let browser;
try {
  browser = await launchChromium();
  const { url, link } = await startDashboard(home, { signIn: false });
  const page = await browser.newPage({ reducedMotion: "reduce" });
  await page.goto(url);
  await shoot(page, "sign-in");
  await page.goto(link);
  await page.locator("#menu").waitFor({ state: "attached" });
  const paths = await page.locator("#menu nav a").evaluateAll((links) => links.map((one) => one.pathname));
  const places = [
    ...paths.map((path) => [path.slice(1) || "overview", path]),
    ...Object.entries(turns).map(([name, id]) => [`turn-${name}`, `/inbox/${id}`]),
  ];
  for (const [name, path] of places) {
    await page.goto(url + path);
    await shoot(page, name);
    const first = page.locator(`main a[href^="${path}/"]`).first();
    if (path.startsWith("/inbox") || (await first.count()) === 0) continue;
    await page.goto(url + (await first.getAttribute("href")));
    await shoot(page, `${name}-entry`);
  }
} finally {
  await browser?.close();
  await close();
}
