import { findBreak } from "../../base/text.ts";
import { linkEndingAt, type Span, type Tag, toSpans } from "../chat/spans.ts";

/** In UTF-16 units. Telegram counts the text without its tags; keeping the tags within it too is simply safe. */
const LIMIT = 4096;

export interface TextPart {
  /** Sent when there is no `html`, or when Telegram refuses it. */
  text: string;
  html?: string;
}

/** The text is cut first and tagged afterwards, so that no part ends inside a tag, an entity or a character. */
export function splitForTelegram(markdown: string): TextPart[] {
  const spans = toSpans(markdown.trim());
  const text = spans.map((span) => span.text).join("");
  const parts: TextPart[] = [];
  for (let start = 0, limit = LIMIT; start < text.length; ) {
    const end = findBreak(text, start, limit);
    const part = toPart(slice(spans, start, end));
    const length = Math.max(part.text.length, part.html?.length ?? 0);
    if (length > LIMIT && end - start > 2) {
      limit = Math.max(2, Math.floor((end - start) * (LIMIT / length) * 0.95));
      continue;
    }
    if (part.text.trim()) parts.push(part);
    start = end;
    limit = LIMIT;
  }
  return parts;
}

function slice(spans: readonly Span[], start: number, end: number): Span[] {
  let offset = 0;
  return spans.flatMap(({ text, tags }) => {
    const piece = text.slice(Math.max(0, start - offset), Math.max(0, end - offset));
    offset += text.length;
    return piece ? [{ text: piece, tags }] : [];
  });
}

function toPart(spans: Span[]): TextPart {
  // Without markup, a link would lose its address.
  const text = spans
    .map((span, at) => {
      const link = linkEndingAt(spans, at);
      return link ? `${span.text} (${link})` : span.text;
    })
    .join("");
  if (spans.every(({ tags }) => tags.length === 0)) return { text };
  let html = "";
  let open: readonly Tag[] = [];
  for (const span of [...spans, { text: "", tags: [] }]) {
    const differsAt = open.findIndex((tag, depth) => tag !== span.tags[depth]);
    const shared = differsAt < 0 ? open.length : differsAt;
    html +=
      open.slice(shared).reverse().map(closeTag).join("") +
      span.tags.slice(shared).map(openTag).join("") +
      escapeHtml(span.text);
    open = span.tags;
  }
  return { text, html };
}

function openTag({ name, detail }: Tag): string {
  if (name === "a") return `<a href="${escapeHtml(detail ?? "").replaceAll('"', "%22")}">`;
  return detail ? `<pre><code class="language-${detail}">` : `<${name}>`;
}

function closeTag({ name, detail }: Tag): string {
  return name === "pre" && detail ? "</code></pre>" : `</${name}>`;
}

function escapeHtml(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
