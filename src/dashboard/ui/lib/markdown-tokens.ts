import { Lexer, type Token } from "marked";

// Some texts take marked quadratic time, which would freeze the page. Those are shown as they are.
const LONGEST = 30_000;
const MOST_MARKS_IN_A_PARAGRAPH = 300;

class WaryLexer extends Lexer {
  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    const marks = source.match(/[*_~]/g)?.length ?? 0;
    if (marks <= MOST_MARKS_IN_A_PARAGRAPH) return super.inlineTokens(source, tokens);
    tokens.push({ type: "escape", raw: source, text: source });
    return tokens;
  }
}

export function tokensOf(text: string): Token[] {
  if (text.length > LONGEST) return [{ type: "html", block: true, pre: false, raw: text, text }];
  return new WaryLexer({ gfm: true, breaks: true }).lex(text);
}
