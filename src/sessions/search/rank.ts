import { escapeRegExp, oneLine } from "../../base/text.ts";
import type { Term } from "./query.ts";
import { fold, locate } from "./words.ts";

const USUAL_LENGTH = 400;
const SNIPPET_LEAD = 60;
const SNIPPET_LENGTH = 240;

/** BM25 without the weights of words, which take a pass over all their messages. The query as typed counts double. */
export function relevance(text: string, query: string, terms: readonly Term[]): number {
  const folded = fold(text);
  const damping = 1.2 * (0.25 + (0.75 * text.length) / USUAL_LENGTH);
  const weigh = (needle: string): number => {
    const count = folded.split(needle).length - 1;
    return count / (count + damping);
  };
  const words = terms.reduce((sum, { tokens: [first = "", second = ""] }) => sum + weigh(longer(first, second)), 0);
  return words + (folded.includes(fold(query.trim())) ? terms.length : 0);
}

const longer = (one: string, other: string): string => (other.length > one.length ? other : one);

/** One line around the first match. */
export function snippetOf(text: string, query: string, terms: readonly Term[]): string {
  let at = -1;
  for (const needle of [query.trim(), ...terms.map((term) => term.text.replace(/["*]/g, ""))]) {
    if (at < 0) at = text.search(new RegExp(escapeRegExp(needle), "i"));
  }
  for (const { tokens } of terms) if (at < 0) at = locate(text, tokens.reduce(longer));
  const start = Math.max(0, at - SNIPPET_LEAD);
  const end = start + SNIPPET_LENGTH;
  const piece = text.slice(start, end).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");
  return `${start > 0 ? "…" : ""}${oneLine(piece)}${end < text.length ? "…" : ""}`;
}
