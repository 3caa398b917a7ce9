import { findBreak } from "../../base/text.ts";
import { linkEndingAt, type Span, toSpans } from "../chat/spans.ts";

/** In UTF-16 units, as the styles are. */
const LIMIT = 8000;

const STYLES = { b: "bold", i: "italic", s: "strikethrough" } as const;

export interface Style {
  type: (typeof STYLES)[keyof typeof STYLES];
  start: number;
  length: number;
}

export interface TextPart {
  text: string;
  styles: Style[];
}

/** iMessage has no markup: the text goes plain, with its styles as ranges beside it. */
export function splitText(markdown: string): TextPart[] {
  const { text, styles } = flatten(toSpans(markdown.trim()));
  const parts: TextPart[] = [];
  for (let start = 0; start < text.length; ) {
    const end = findBreak(text, start, LIMIT);
    const piece = text.slice(start, end).trimEnd();
    if (piece) parts.push({ text: piece, styles: cut(styles, start, start + piece.length) });
    start = end;
  }
  return parts;
}

function flatten(spans: readonly Span[]): TextPart {
  const styles: Style[] = [];
  let text = "";
  for (const [at, span] of spans.entries()) {
    for (const { name } of span.tags) {
      if (name === "b" || name === "i" || name === "s")
        styles.push({ type: STYLES[name], start: text.length, length: span.text.length });
    }
    const link = linkEndingAt(spans, at);
    text += link && link !== span.text ? `${span.text} (${link})` : span.text;
  }
  return { text, styles };
}

function cut(styles: readonly Style[], from: number, to: number): Style[] {
  return styles
    .map(({ type, start, length }) => {
      const begins = Math.max(start, from);
      return { type, start: begins - from, length: Math.min(start + length, to) - begins };
    })
    .filter(({ length }) => length > 0);
}
