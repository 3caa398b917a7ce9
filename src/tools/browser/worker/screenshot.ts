import type { Page } from "playwright-core";
import type { Yield } from "../types.ts";
import { pageHasMovedOn } from "./explain.ts";
import type { Refs } from "./refs.ts";

const MOST_CONTROLS = 500;

const drawing = (marks: unknown): string => `(() => {
  const layer = Object.assign(document.createElement("div"), { id: "kerux-refs" });
  for (const { name, x, y, width, height } of ${JSON.stringify(marks)}) {
    const box = layer.appendChild(document.createElement("div"));
    box.style.cssText = "position:fixed;z-index:2147483647;pointer-events:none;outline:2px solid #d00";
    Object.assign(box.style, { left: x + "px", top: y + "px", width: width + "px", height: height + "px" });
    const label = box.appendChild(Object.assign(document.createElement("span"), { textContent: "@" + name }));
    label.style.cssText = "position:absolute;font:bold 11px/12px monospace;color:#fff;background:#d00";
    label.style.top = y < 12 ? "0" : "-12px";
  }
  document.documentElement.append(layer);
})()`;

/** What is in view. With `refs`, its controls are outlined and labelled. */
export async function screenshot(page: Page, refs: Refs | undefined): Promise<Yield> {
  const shoot = async (): Promise<string> => (await page.screenshot({ scale: "css" })).toString("base64");
  if (!refs) return { png: await shoot() };
  const tree = await refs.snapshot(page);
  const { controls } = refs;
  const marks = await Promise.all(
    controls.slice(0, MOST_CONTROLS).map(async ({ name, locator }) => {
      const box = await locator.boundingBox({ timeout: 5000 }).catch(pageHasMovedOn);
      return box ? [{ name, ...box }] : [];
    }),
  );
  await page.evaluate(drawing(marks.flat()));
  try {
    const cut = controls.length > MOST_CONTROLS ? `Only the first ${MOST_CONTROLS} controls are labelled.` : undefined;
    return { png: await shoot(), tree, fields: { cut } };
  } finally {
    await page.evaluate('document.getElementById("kerux-refs")?.remove()').catch(pageHasMovedOn);
  }
}
