import type { Page } from "playwright-core";
import { createMask, MASK } from "../../../base/secrets.ts";
import { escapeRegExp } from "../../../base/text.ts";
import { pageHasMovedOn } from "./explain.ts";

/** A field's line with its value, which comes on a line of its own after a placeholder. */
const FILLED =
  /^( *- '?textbox(?: "(?:[^"\\]|\\.)*"| \/.*?\/)?((?: \[[^\]]*\])*)'?:(?:\n\s*- \/placeholder: .*\n\s*- text:)?) (.+)$/gm;
const NAMED = /^( *- '?[a-z]+ ")((?:[^"\\]|\\.)*)/;
const TAKES_A_LABEL = /^ *- '?(checkbox|radio|switch|textbox|searchbox|combobox|listbox|slider|spinbutton) /;

/** Playwright spells out what a password field holds, which the user's browser may have filled in. */
export async function hidePasswords(page: Page, tree: string): Promise<string> {
  const fields = Array.from(tree.matchAll(FILLED));
  const passwords = await Promise.all(
    fields.map(([, , attributes = ""]) => passwordIn(page, /\[ref=(\w+)\]/.exec(attributes)?.[1])),
  );
  let at = 0;
  const lines = tree.replace(FILLED, (line, head) => (passwords[at++] === null ? line : `${head} ${MASK}`)).split("\n");
  for (const { 3: value = "", index } of fields.filter((_, each) => passwords[each] !== null))
    hideInNames(lines, tree.slice(0, index).split("\n").length - 1, value);
  return createMask(passwords.flatMap((password) => password ?? []))(lines.join("\n"));
}

/** Null for another kind of field. Undefined if it cannot be asked: one behind a dialog has no ref. */
async function passwordIn(page: Page, ref: string | undefined): Promise<string | null | undefined> {
  if (!ref) return undefined;
  return page
    .locator(`aria-ref=${ref}`)
    .evaluate((input): string | null => (input.type === "password" ? input.value : null), null, { timeout: 5000 })
    .catch(pageHasMovedOn);
}

/** A field's value is also part of the name of a row that holds it, and of a control whose label holds it. */
function hideInNames(lines: string[], fieldAt: number, value: string): void {
  const escaped = (value.startsWith('"') ? value : JSON.stringify(value)).slice(1, -1);
  const holders = ancestorsOf(lines, fieldAt);
  for (const [at, line] of lines.entries()) {
    if (!holders.has(at) && !TAKES_A_LABEL.test(line)) continue;
    const spelled = /^ *- '/.test(line) ? escaped.replaceAll("'", "''") : escaped;
    // Only whole words, or a value of one letter would garble every name.
    const word = new RegExp(`(?<!\\w)${escapeRegExp(spelled)}(?!\\w)`, "g");
    lines[at] = line.replace(NAMED, (_, head: string, name: string) => head + name.replace(word, MASK));
  }
}

function ancestorsOf(lines: readonly string[], childAt: number): Set<number> {
  const depthAt = (at: number): number => lines[at]?.indexOf("-") ?? 0;
  const found = new Set<number>();
  for (let at = childAt, depth = depthAt(childAt); at >= 0; at--) {
    if (depthAt(at) >= depth) continue;
    found.add(at);
    depth = depthAt(at);
  }
  return found;
}
