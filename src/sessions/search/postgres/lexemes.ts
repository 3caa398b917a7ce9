import type { Match, Phrase } from "../match.ts";

// Kerux's own tokens go into tsvectors and tsqueries as they are, so no dictionary or locale of the server's has a say.
// A token holds no space, quote, backslash, % or _.

/** In characters. A lexeme may have 2 kB. */
const LONGEST_LEXEME = 100;
/** In bytes, with four for each lexeme's place. A tsvector may have 1 MB. */
const LARGEST_VECTOR = 1_000_000;
/** Stands for the lexemes of a message that has too many. Every search reads such a message. No text gives it. */
export const TOO_MANY = "§§";
/** More would hardly narrow a search, and cost a look-up each. */
const MOST_LOOKED_UP = 16;

const lexemeOf = (token: string): string =>
  token.length > LONGEST_LEXEME ? [...token.slice(0, 2 * LONGEST_LEXEME)].slice(0, LONGEST_LEXEME).join("") : token;

/** With spaces between them. */
export function lexemesOf(distinctTokens: ReadonlySet<string>): string {
  const lexemes = Array.from(distinctTokens, lexemeOf).join(" ");
  return Buffer.byteLength(lexemes) + 4 * distinctTokens.size > LARGEST_VECTOR ? TOO_MANY : lexemes;
}

/** As the column `tokens` has them. */
export const tokenLine = (tokens: readonly string[]): string => ` ${tokens.join(" ")} `;

/** For LIKE, on a token line. */
export const patternOf = ({ tokens, isPrefix }: Phrase): string => `% ${tokens.join(" ")}${isPrefix ? "" : " "}%`;

/** A tsquery for every message that matches, and some that do not. */
export function candidatesOf({ groups, quoted }: Match): string {
  const wanted = allOf(groups.map((group) => `(${[...new Set(group.map(holding))].join(" | ")})`));
  return [wanted, ...(quoted ? [holding(quoted)] : []), `'${TOO_MANY}'`].join(" | ");
}

function holding({ tokens, isPrefix }: Phrase): string {
  return allOf(tokens.map((token, at) => `'${lexemeOf(token)}'${isPrefix && at === tokens.length - 1 ? ":*" : ""}`));
}

/** The longest are likely the rarest. */
function allOf(conditions: readonly string[]): string {
  const distinct = [...new Set(conditions)].sort((a, b) => b.length - a.length);
  return distinct.slice(0, MOST_LOOKED_UP).join(" & ");
}
