import type { Locator, Page } from "playwright-core";
import { UserError } from "../../../base/errors.ts";
import { isControl } from "../tree.ts";
import { staleRef } from "../types.ts";
import { hidePasswords } from "./passwords.ts";

/** Role and name, then attributes, then text. Matched from the start, so that a page's words cannot pass for a ref. */
const LINE = /^(\s*- '?[a-z]+(?: "(?:[^"\\]|\\.)*"| \/.*?\/(?= \[))?)((?: \[[^\]]*\])*)(.*)$/;

interface Known {
  name: string;
  locator: Locator;
  isControl: boolean;
}

/**
 * Playwright's refs start again in each document, so an old one could hit another element. These are never given
 * twice, and an element keeps its own from one snapshot to the next.
 */
export class Refs {
  #known = new Map<string, Known>();
  #count = 0;

  /** For another document or tab. */
  forget(): void {
    this.#known.clear();
  }

  async snapshot(page: Page): Promise<string> {
    const lines = (await hidePasswords(page, await page.ariaSnapshot({ mode: "ai" }))).split("\n");
    const known = new Map<string, Known>();
    const renamed = lines.map((line) => {
      const [, head = "", attributes = "", rest = ""] = LINE.exec(line) ?? [];
      const [mark, theirs] = / \[ref=(\w+)\]/.exec(attributes) ?? [];
      if (!mark) return line;
      const key = `${theirs} ${head.trim()}`;
      const name = this.#known.get(key)?.name ?? `e${++this.#count}`;
      const pointer = isControl(head) ? "" : " [clickable]";
      const shown = head + attributes.replace(mark, ` [@${name}]`).replace(" [cursor=pointer]", pointer) + rest;
      known.set(key, { name, locator: page.locator(`aria-ref=${theirs}`), isControl: isControl(shown) });
      return shown;
    });
    this.#known = known;
    return renamed.join("\n");
  }

  async find(ref: string): Promise<Locator> {
    const locator = [...this.#known.values()].find(({ name }) => name === ref)?.locator;
    // Counting fails when the element's frame has gone.
    if (locator && (await locator.count().catch(() => 0)) > 0) return locator;
    throw new UserError(staleRef(ref));
  }

  get controls(): Known[] {
    return [...this.#known.values()].filter((element) => element.isControl);
  }
}
