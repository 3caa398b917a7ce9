import { UserError } from "../../base/errors.ts";
import { findBreak, plural } from "../../base/text.ts";

const LIMIT = { brief: 8000, full: 20_000 };

const CONTROLS = [
  ...["link", "button", "textbox", "searchbox", "combobox", "listbox", "option", "checkbox", "radio", "switch"],
  ...["slider", "spinbutton", "tab", "treeitem", "menuitem", "menuitemcheckbox", "menuitemradio"],
];
const LANDMARKS = ["heading", "alert", "alertdialog", "dialog", "status", "iframe"];

function roleOf(line: string): string {
  return /^\s*- '?([a-z]+)/.exec(line)?.[1] ?? "";
}

export function isControl(line: string): boolean {
  return CONTROLS.includes(roleOf(line)) || line.includes("[clickable]");
}

/** The part of a tree that one result holds. Whatever is left out is marked, with the way to get it. */
export function showTree(tree: string, full = false, offset = 0): string {
  const isWhole = full || tree.length <= LIMIT.brief;
  const text = isWhole ? tree : outline(tree);
  if (offset > 0 && offset >= text.length)
    throw new UserError(`The offset is past the end: this snapshot has ${plural(text.length, "character")}.`);
  const end = findBreak(text, offset, full ? LIMIT.full : LIMIT.brief);
  const next = `browser_snapshot with ${full ? "full=true and " : ""}offset=${end}`;
  return [
    !isWhole && "[Only controls and headings are shown. browser_snapshot with full=true has the text too.]",
    text.slice(offset, end).trimEnd() || (isWhole && "[The page is empty.]"),
    end < text.length && `[CUT: ${plural(text.length - end, "more character")}. Go on with ${next}.]`,
  ]
    .filter(Boolean)
    .join("\n");
}

function outline(tree: string): string {
  return tree
    .split("\n")
    .filter((line) => isControl(line) || LANDMARKS.includes(roleOf(line)))
    .map((line) => line.trim().replace(/:$/, ""))
    .join("\n");
}
