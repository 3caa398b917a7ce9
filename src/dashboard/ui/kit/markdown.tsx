import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { sharedState } from "../lib/shared-state.ts";
import { Code } from "./text.tsx";
import { toast } from "./toast.tsx";

const lexer = sharedState<typeof import("../lib/markdown-tokens.ts") | undefined>(undefined);
let isAskedFor = false;

/** A third of all the script, which the overview and the inbox do not need. Until it is there, text is shown plain. */
function useLexer() {
  if (!isAskedFor)
    import("../lib/markdown-tokens.ts").then(lexer.set, () =>
      toast("A part of the page did not load, so Markdown is shown as text. Reload the page.", "bad"),
    );
  isAskedFor = true;
  return lexer.use();
}

/** marked leaves entities to the HTML parser. What that is given here holds no markup. */
const decode = (text: string): string =>
  text.replace(/&#?\w{1,32};/g, (entity) =>
    new DOMParser().parseFromString(`.${entity}`, "text/html").body.textContent.slice(1),
  );

function link(url: string, children: ComponentChildren): ComponentChildren {
  if (!/^(https?:\/\/|mailto:)/i.test(url)) return children;
  return (
    <a href={url} title={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): ComponentChildren {
  const cells = (tag: "th" | "td", row: Tokens.TableCell[]) =>
    h("tr", null, ...row.map(({ align, tokens }) => h(tag, { class: align ?? undefined }, draw(tokens))));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which must work by keyboard
    <div class="scrolls" tabIndex={0}>
      <table>
        <thead>{cells("th", header)}</thead>
        <tbody>{rows.map((row) => cells("td", row))}</tbody>
      </table>
    </div>
  );
}

function drawOne(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "heading":
      // A reply's headings are no part of the page's outline.
      return <p class={`heading depth-${token.depth}`}>{draw(token.tokens)}</p>;
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, draw(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
    case "list_item":
      return <li>{draw(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "code":
      return <Code text={token.text} label="code" />;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return link(token.href, draw(token.tokens));
    case "image":
      return link(token.href, `[image: ${token.text || token.href}]`);
    case "html":
      return token.block ? <p class="lines">{token.raw.trimEnd()}</p> : token.raw;
    case "escape":
      return token.text;
    case "text":
      return token.tokens ? draw(token.tokens) : decode(token.text);
  }
}

const draw = (tokens: Token[]): ComponentChildren => tokens.map((token) => drawOne(token as MarkedToken));

/** Tokens become elements and nothing is parsed as HTML, so no text can run or load anything. */
export function Markdown({ text }: { text: string }) {
  const tokensOf = useLexer()?.tokensOf;
  const content = useMemo(() => {
    const plain = <p class="lines">{text}</p>;
    try {
      return tokensOf ? draw(tokensOf(text)) : plain;
    } catch (error) {
      // Quotes or lists nested deeper than the stack.
      if (error instanceof RangeError) return plain;
      throw error;
    }
  }, [text, tokensOf]);
  return <div class="markdown">{content}</div>;
}
