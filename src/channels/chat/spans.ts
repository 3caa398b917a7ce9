import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { withinCpuLimit } from "../../base/cpu-limit.ts";

/** A run of text, with the HTML tags that are open around it, outermost first. */
export interface Span {
  text: string;
  tags: readonly Tag[];
}

export interface Tag {
  name: "b" | "i" | "s" | "a" | "code" | "pre" | "blockquote";
  /** A link's address, or a code block's language. */
  detail?: string | undefined;
}

/** Reading Markdown can take quadratic time, so text that is long or slow to read is sent as it is. */
const MAX_FORMATTED_LENGTH = 64_000;
const READING_LIMIT = 250;
/** One short line is not worth the limit's own cost. A few lines of nested quotes can already take exponential time. */
const SHORT_LINE = /^.{0,200}$/;
/** As it is written in HTML. Each part of a link's text repeats the address, which must leave room for that text. */
const MAX_LINK_LENGTH = 1000;

export function toSpans(markdown: string): Span[] {
  const asItIs = [{ text: markdown, tags: [] }];
  if (!/[*_~`[#>|]/.test(markdown) || markdown.length > MAX_FORMATTED_LENGTH) return asItIs;
  try {
    const read = (): Span[] => blocks(Lexer.lex(markdown), [], "");
    const spans = (SHORT_LINE.test(markdown) ? read() : withinCpuLimit(READING_LIMIT, read)) ?? [];
    return spans.some(({ text }) => text.trim()) ? spans : asItIs;
  } catch (error) {
    // Nesting that is deep enough to exhaust the stack.
    if (error instanceof RangeError) return asItIs;
    throw error;
  }
}

/** The address of the link whose text ends with the span `at`. */
export function linkEndingAt(spans: readonly Span[], at: number): string | undefined {
  const [link, next] = [at, at + 1].map((index) => spans[index]?.tags.find(({ name }) => name === "a"));
  return link === next ? undefined : link?.detail;
}

/** Adds a tag where Telegram allows it: none inside itself, and code inside nothing but a quote. */
function within(tags: readonly Tag[], tag: Tag): readonly Tag[] {
  if (tags.some(({ name }) => name === tag.name)) return tags;
  if (tag.name !== "code" && tag.name !== "pre") return [...tags, tag];
  return tags.some(({ name }) => name === "a") ? tags : [...tags.filter(({ name }) => name === "blockquote"), tag];
}

function blocks(tokens: Token[], tags: readonly Tag[], indent: string): Span[] {
  const spans: Span[] = [];
  let gap = "";
  for (const token of tokens as MarkedToken[]) {
    if (token.type === "space") {
      gap &&= "\n\n";
      continue;
    }
    if (gap) spans.push({ text: gap + (token.type === "list" ? "" : indent), tags });
    spans.push(...block(token, tags, indent));
    gap = token.type === "checkbox" ? "" : token.raw.endsWith("\n\n") ? "\n\n" : "\n";
  }
  return spans;
}

function block(token: MarkedToken, tags: readonly Tag[], indent: string): Span[] {
  switch (token.type) {
    case "heading":
      return inlines(token.tokens, within(tags, { name: "b" }));
    case "paragraph":
      return inlines(token.tokens, tags);
    case "text":
      return inline(token, tags);
    case "code": {
      // Whatever follows the fence and is not a language's name is part of the message.
      const [, language] = token.text ? (/^[`~]+([\w+#-]{1,30})\n/.exec(token.raw) ?? []) : [];
      const text = [!language && token.lang, token.text].filter(Boolean).join("\n");
      return [{ text, tags: within(tags, { name: "pre", detail: language }) }];
    }
    case "blockquote":
      return blocks(token.tokens, within(tags, { name: "blockquote" }), "");
    case "list":
      return list(token, tags, indent);
    case "table":
      // Telegram has no tables, and a fixed-width font keeps the columns.
      return [{ text: token.raw.trimEnd(), tags: within(tags, { name: "pre" }) }];
    default:
      return [{ text: token.raw.replace(/\n+$/, ""), tags }];
  }
}

function list({ items }: Tokens.List, tags: readonly Tag[], indent: string): Span[] {
  return items.flatMap((item, index) => {
    // The writer's own marker, since "7." may be a fact and "+" a line of a diff.
    const marker = (/\d+[.)]|[-+*]/.exec(item.raw)?.[0] ?? "").replace("*", "•");
    return [{ text: `${index > 0 ? "\n" : ""}${indent}${marker} `, tags }, ...blocks(item.tokens, tags, `${indent}  `)];
  });
}

function inlines(tokens: Token[], tags: readonly Tag[]): Span[] {
  return (tokens as MarkedToken[]).flatMap((token, at) => {
    const isEmphasis = token.type === "strong" || token.type === "em";
    const isLiteral =
      isEmphasis && !readsAsEmphasis(tokens[at - 1]?.raw.slice(-1) ?? "", token.raw, tokens[at + 1]?.raw[0] ?? "");
    return isLiteral ? [{ text: token.raw, tags }] : inline(token, tags);
  });
}

/** Markdown also finds emphasis in `2*3*4`, in globs and in `__init__`, where dropping the marks changes the meaning. */
function readsAsEmphasis(before: string, raw: string, after: string): boolean {
  return !/[\w/\\*]/.test(before + after) && !/^[*_]+[./\\]|[/\\][*_]+$|^__\w+__$/.test(raw);
}

function inline(token: MarkedToken, tags: readonly Tag[]): Span[] {
  switch (token.type) {
    case "strong":
      return inlines(token.tokens, within(tags, { name: "b" }));
    case "em":
      return inlines(token.tokens, within(tags, { name: "i" }));
    case "del":
      // A single ~ usually means "about".
      return token.raw.startsWith("~~")
        ? inlines(token.tokens, within(tags, { name: "s" }))
        : [{ text: token.raw, tags }];
    case "codespan":
      return [{ text: token.text, tags: within(tags, { name: "code" }) }];
    case "link":
    case "image": {
      const isLink =
        token.raw.includes("](") && token.text !== "" && !token.title && /^(https?|mailto):/i.test(token.href);
      const escapedLength = token.href.replace(/[&<>"]/g, "&amp;").length;
      if (!isLink || escapedLength > MAX_LINK_LENGTH) return [{ text: token.raw, tags }];
      return inlines(token.tokens, within(tags, { name: "a", detail: token.href }));
    }
    case "text":
      return token.tokens ? inlines(token.tokens, tags) : [{ text: token.raw, tags }];
    case "br":
      return [{ text: "\n", tags }];
    default:
      return [{ text: token.raw, tags }];
  }
}
