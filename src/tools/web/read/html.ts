import { Defuddle } from "defuddle/node";
import { parseHTML } from "linkedom";
import { UserError } from "../../../base/errors.ts";
import type { Page } from "../types.ts";
import { withoutEmbeddedFiles } from "./markdown.ts";
import type { Keep } from "./protocol.ts";

const UNSEEN = "script, style, template, noscript, svg, title, [hidden]";
const BLOCKS = "p, div, li, tr, br, pre, dt, dd, h1, h2, h3, h4, h5, h6, section, article, blockquote";

/** The main content as Markdown. @throws UserError */
export async function readHtml(html: string, url: string, keep: Keep): Promise<Page> {
  const plain = plainText(html);
  if (plain.content) await keep({ ...plain, note: "This is its plain text, in place of Markdown." });

  // Without `useAsync: false` it asks third parties about some sites, past the guard.
  const { title, content } = await Defuddle(parse(html), url, { markdown: true, useAsync: false });
  if (content.trim()) return { title: title || plain.title, content: withoutEmbeddedFiles(content) };
  if (plain.content) return plain;
  throw new UserError("The page has no text. If it is built by JavaScript, open it with browser_navigate.");
}

/** The parser does not supply the tags that HTML lets authors leave out. */
function parse(html: string): ReturnType<typeof parseHTML>["document"] {
  if (/<html[\s>]/i.test(html) && /<body[\s>]/i.test(html)) return parseHTML(html).document;
  const inner = html.replace(/<(!doctype|\/?(html|head|body)(?=[\s>]))[^<>]*>/gi, "");
  const { document } = parseHTML(`<html><head></head><body>${inner}</body></html>`);
  document.head.append(...document.querySelectorAll("body > :is(title, meta, base)"));
  return document;
}

function plainText(html: string): Page {
  const document = parse(html);
  const title = document.querySelector("title")?.textContent;
  for (const element of document.querySelectorAll(UNSEEN)) element.remove();
  for (const element of document.querySelectorAll(BLOCKS)) element.after("\n");
  for (const element of document.querySelectorAll("td, th")) element.after(" ");
  const text: string = document.querySelector("html")?.textContent ?? "";
  return { title, content: text.replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " ")).trim() };
}
