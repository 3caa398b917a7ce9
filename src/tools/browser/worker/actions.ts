import type { Locator } from "playwright-core";
import { UserError } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import { listImages, type PageImage } from "../images.ts";
import type { Action, Yield } from "../types.ts";
import { sendCdp } from "./cdp.ts";
import { pageHasMovedOn } from "./explain.ts";
import { screenshot } from "./screenshot.ts";
import type { Tabs } from "./tabs.ts";

const LARGEST_VALUE = 5_000_000;

const IMAGES = `Array.from(document.images, (image) => ({
  src: image.currentSrc || image.src, alt: image.alt, width: image.naturalWidth, height: image.naturalHeight,
})).filter(({ src }) => src)`;

/** Many pages scroll a panel, and not the window. */
const scrolling = (sign: number): string => `(() => {
  const scrolls = (box) => box.scrollHeight > box.clientHeight + 1 && /auto|scroll/.test(getComputedStyle(box).overflowY);
  let box = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
  while (box && !scrolls(box)) box = box.parentElement;
  if (!box || box === document.body && box.clientHeight > innerHeight) box = document.scrollingElement;
  box.scrollBy({ top: ${sign} * box.clientHeight * 0.8, behavior: "instant" });
  return { position: Math.round(box.scrollTop), end: box.scrollHeight - box.clientHeight };
})()`;

/** Names that models use, and Playwright does not know. */
const KEYS: Record<string, string> = { Ctrl: "Control", Cmd: "Meta", Esc: "Escape", Return: "Enter", Del: "Delete" };

/** Does an action in the current tab. */
export async function perform(action: Exclude<Action, { verb: "dialog" }>, tabs: Tabs): Promise<Yield> {
  const tab = tabs.current;
  const { page } = tab;
  switch (action.verb) {
    case "navigate": {
      const response = await page.goto(action.url, { waitUntil: "domcontentloaded" });
      return { fields: { status: response?.status() } };
    }
    case "back": {
      const { currentIndex, entries } = await (await tab.cdp).send("Page.getNavigationHistory");
      if (entries.slice(0, currentIndex).some(({ url }) => url !== "about:blank"))
        await page.goBack({ waitUntil: "domcontentloaded" });
      else if (tabs.all.length > 1) tabs.discard(tab, "The tab was closed, and the one before it is current again.");
      else throw new UserError("There is no earlier page.");
      return {};
    }
    case "click":
      await (await tabs.refs.find(action.ref)).click();
      return {};
    case "type":
      await type(await tabs.refs.find(action.ref), action.text);
      return {};
    case "press": {
      const key = action.key.replace(/[a-z]{2,}/gi, (word) => {
        const name = word.charAt(0).toUpperCase() + word.slice(1);
        return KEYS[name] ?? name;
      });
      // Through an element, Playwright waits for the page that the key opens.
      const focused = page.locator(":focus").last();
      await ((await focused.count()) > 0 ? focused.press(key) : page.keyboard.press(key));
      return {};
    }
    case "scroll":
      return { fields: await page.evaluate(scrolling(action.direction === "up" ? -1 : 1)) };
    case "snapshot":
      return {};
    case "images":
      return { fields: listImages(await page.evaluate<PageImage[]>(IMAGES)) };
    case "screenshot":
      return screenshot(page, action.annotate ? tabs.refs : undefined);
    case "console":
      return { fields: tabs.readConsole(action.clear) };
    case "evaluate": {
      const json = toJson(await page.evaluate(action.expression));
      tabs.readConsole(action.clear);
      return { json };
    }
    case "cdp":
      return { json: toJson(await sendCdp(action, tabs)) };
  }
}

async function type(field: Locator, text: string): Promise<void> {
  const isList = await field.evaluate((element) => element.tagName === "SELECT").catch(pageHasMovedOn);
  if (!isList) return field.fill(text);
  const options = await field.evaluate((list): { label: string; value: string }[] =>
    [...list.options].map(({ label, value }) => ({ label, value })),
  );
  // Labels first: they are what the snapshot shows, and one option's value may be another's label.
  const index = (["label", "value"] as const)
    .map((by) => options.findIndex((option) => option[by].toLowerCase() === text.trim().toLowerCase()))
    .find((found) => found >= 0);
  if (index === undefined)
    throw new UserError(`The list has no option "${text}". The snapshot shows those that it has.`);
  await field.selectOption({ index });
}

function toJson(value: unknown): string {
  const json = JSON.stringify(value ?? null, (_, each) => (typeof each === "bigint" ? String(each) : each));
  if (json.length <= LARGEST_VALUE) return json;
  throw new UserError(`The value is over the limit of ${plural(LARGEST_VALUE, "character")}. Ask for a part of it.`);
}
