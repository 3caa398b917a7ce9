import { Defuddle } from "defuddle/node";
import { parseHTML } from "linkedom";
import { UserError } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import type { Page } from "../types.ts";
import { withoutEmbeddedFiles } from "./markdown.ts";
import type { Keep } from "./protocol.ts";

/** But not a folded section, nor what React sends hidden and then moves into place. */
const HIDDEN = '[hidden]:not([hidden=until-found], [id^="S:"]), dialog:not([open])';
const UNSEEN = "script, style, template, noscript, svg, title";
/** Defuddle's own guesses at clutter also take warnings, replies, whole forms, and any section named "tags". */
const NO_GUESSES = {
  ...{ removeExactSelectors: false, removePartialSelectors: false, removeLowScoring: false },
  ...{ removeContentPatterns: false, includeReplies: true },
};
const CLUTTER = "style, template, nav, [role=navigation], body > footer, input, select";
const BLOCKS =
  "p, div, li, tr, br, pre, dt, dd, h1, h2, h3, h4, h5, h6, section, article, blockquote, header, footer, nav";

type Document = ReturnType<typeof parseHTML>["document"];

/** The main content as Markdown. @throws UserError */
export async function readHtml(html: string, url: string, keep: Keep): Promise<Page> {
  const plain = plainText(html);
  if (plain.content) await keep({ ...plain, note: "This is its plain text, in place of Markdown." });

  const document = parseShown(html);
  for (const element of document.querySelectorAll(CLUTTER)) element.remove();
  // Without `useAsync: false` it asks third parties about some sites, past the guard.
  const { title, content } = await Defuddle(document, url, { markdown: true, useAsync: false, ...NO_GUESSES });
  if (content.trim()) {
    const main = { title: title || plain.title, content: withoutEmbeddedFiles(content) };
    const lost = countMissing(plain.content, `${main.title ?? ""} ${main.content}`);
    const note = `This is the main content. It leaves out ${plural(lost, "word")} of the page, such as its menus.`;
    return lost > 0 ? { ...main, note, whole: plain.content } : main;
  }
  if (plain.content) return plain;
  throw new UserError("The page has no text. If it is built by JavaScript, open it with browser_navigate.");
}

/** How many of the words of `whole` are not in `part`, counting each as often as it stands. */
function countMissing(whole: string, part: string): number {
  const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];
  const missing = new Map<string, number>();
  for (const word of wordsOf(whole)) missing.set(word, (missing.get(word) ?? 0) + 1);
  for (const word of wordsOf(part)) missing.set(word, Math.max(0, (missing.get(word) ?? 0) - 1));
  return [...missing.values()].reduce((sum, count) => sum + count, 0);
}

function parseShown(html: string): Document {
  const document = parse(html);
  for (const element of document.body.querySelectorAll(HIDDEN)) element.remove();
  for (const box of document.querySelectorAll("li input[type=checkbox]"))
    box.replaceWith(box.hasAttribute("checked") ? "☑ " : "☐ ");
  return document;
}

/** The parser does not supply the tags that HTML lets authors leave out. */
function parse(html: string): Document {
  if (/<html[\s>]/i.test(html) && /<body[\s>]/i.test(html)) return parseHTML(html).document;
  const inner = html.replace(/<(!doctype|\/?(html|head|body)(?=[\s>]))[^<>]*>/gi, "");
  const { document } = parseHTML(`<html><head></head><body>${inner}</body></html>`);
  document.head.append(...document.querySelectorAll("body > :is(title, meta, base)"));
  return document;
}

function plainText(html: string): Page {
  const document = parseShown(html);
  const title = document.querySelector("title")?.textContent;
  for (const element of document.querySelectorAll(UNSEEN)) element.remove();
  for (const element of document.querySelectorAll(BLOCKS)) element.after("\n");
  for (const element of document.querySelectorAll("td, th")) element.after(" ");
  const text: string = document.querySelector("html")?.textContent ?? "";
  return { title, content: text.replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " ")).trim() };
}
