import { decodeBuffer } from "encoding-sniffer";
import type { Download } from "../../../base/download.ts";
import { UserError } from "../../../base/errors.ts";
import { imageTypeOf } from "../../../base/images.ts";
import { formatJson, JsonError, parseJson } from "../../../base/json.ts";
import { oneLine, plural } from "../../../base/text.ts";
import type { Page } from "../types.ts";
import type { Keep } from "./protocol.ts";

/** Of what goes back to the gateway. */
const MOST_CHARACTERS = 2_000_000;

/** A file's text, by what it holds where servers often name the wrong type. @throws UserError */
export async function readPage(file: Download, keep: Keep): Promise<Page> {
  return capped(await convert(file, (draft) => keep(capped(draft))));
}

async function convert({ bytes, contentType, url }: Download, keep: Keep): Promise<Page> {
  const type = contentType
    .replace(/[;,].*/, "")
    .trim()
    .toLowerCase();
  const isUntyped = type === "" || type.endsWith("/octet-stream");
  if (/^\s*%PDF-/.test(bytes.toString("latin1", 0, 100)) || (type === "application/pdf" && bytes.includes("%PDF-")))
    return (await import("./pdf.ts")).readPdf(bytes, MOST_CHARACTERS, keep);
  if (imageTypeOf(bytes)) throw new UserError("It is an image. Use vision_analyze.");

  const charset = /charset=["']?([\w:.-]+)/i.exec(contentType)?.[1];
  const text = decodeBuffer(bytes, {
    ...(charset && { transportLayerEncodingLabel: charset }),
    defaultEncoding: "utf-8",
  });
  if (!text.trim()) throw new UserError("The server sent an empty page.");
  if (/^(text\/html|application\/xhtml)/.test(type) || (isUntyped && /^\s*<(!doctype html|html)/i.test(text)))
    return (await import("./html.ts")).readHtml(text, url, keep);
  if (text.includes("\0"))
    throw new UserError(`It is a binary file (${oneLine(type, 80) || "of no stated type"}), and no page, text or PDF.`);
  if (!/[/+]json$/.test(type)) return { content: text };
  await keep({ content: text, note: "This is the JSON as it came." });
  return { content: indented(text) };
}

/** One long line could not be read in parts from the saved file. */
function indented(json: string): string {
  try {
    return formatJson(parseJson(json));
  } catch (error) {
    if (error instanceof JsonError) return json;
    throw error;
  }
}

function capped<T extends Page>(page: T): T {
  return {
    ...page,
    title: page.title?.slice(0, 1000),
    content: cut(page.content),
    whole: page.whole && cut(page.whole),
  };
}

function cut(text: string): string {
  if (text.length <= MOST_CHARACTERS) return text;
  const head = text.slice(0, MOST_CHARACTERS).replace(/[\uD800-\uDBFF]$/, "");
  return `${head}\n\n[TEXT TRUNCATED: the last ${plural(text.length - head.length, "character")} are not kept.]`;
}
