import { UserError } from "../../base/errors.ts";
import { tokenize } from "./words.ts";

const LONGEST_QUERY = 10_000;

/** A word, or words that must stand together. */
export interface Term {
  /** As typed. */
  text: string;
  tokens: string[];
  /** It ended in `*`. */
  isPrefix: boolean;
}

export interface Parsed {
  /** A message must hold one term of each group. */
  groups: Term[][];
  without: Term[];
}

const OPERATORS = ["AND", "OR", "NOT"];

/** Reads any text. Whatever is no well-formed phrase or operator is plain words. */
export function parseQuery(text: string): Parsed {
  const pieces = (text.match(/"[^"]*"\*?(?=\s|$)|\S+/g) ?? []).map(toTerm).filter(({ tokens }) => tokens.length > 0);
  const parsed: Parsed = { groups: [], without: [] };
  let operator: string | undefined;
  let last: Term[] | undefined;
  for (const [at, term] of pieces.entries()) {
    const joins = last && at < pieces.length - 1 && (!operator || (operator === "AND" && term.text === "NOT"));
    if (joins && OPERATORS.includes(term.text)) {
      operator = term.text;
      continue;
    }
    if (operator === "NOT") last = parsed.without;
    else if (operator !== "OR" || !last) {
      last = [];
      parsed.groups.push(last);
    }
    last.push(term);
    operator = undefined;
  }
  return parsed;
}

export function toTerm(text: string): Term {
  return { text, tokens: tokenize(text), isPrefix: text.endsWith("*") && !text.startsWith("*") };
}

/** @throws UserError */
export function checkQuery(text: string): void {
  if (!text.trim()) throw new UserError("The query is empty. Give the words to look for.");
  if (text.length > LONGEST_QUERY)
    throw new UserError(`A query has at most ${LONGEST_QUERY.toLocaleString("en-US")} characters. Use a part of it.`);
}
