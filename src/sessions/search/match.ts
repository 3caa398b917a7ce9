import type { Document } from "./documents.ts";
import { type Parsed, type Term, toTerm } from "./query.ts";
import type { Query } from "./types.ts";
import { isLongWord } from "./words.ts";

const MOST_EXPANSIONS = 100;

/** Tokens that stand together. With `isPrefix`, the last may be only the start of one. */
export type Phrase = Pick<Term, "tokens" | "isPrefix">;

/** A message matches if it holds a phrase of each group and none of `without`, or else if it holds `quoted`. */
export interface Match {
  groups: Phrase[][];
  without: Phrase[];
  quoted: Phrase | undefined;
}

/** Up to `most` listed words that hold `part`, the earliest first. With `isEnding`, those that are longer and end so. */
export type FindWords = (part: string, isEnding: boolean, most: number) => Promise<string[]>;

export function matching(text: string, { without }: Parsed, groups: Phrase[][]): Match {
  // "do NOT merge" may be a quotation, and no operator.
  return { groups, without, quoted: without.length > 0 ? toTerm(text) : undefined };
}

/** The term, also where it begins or ends inside a word. `isCut` when too many words hold it. */
export async function asSubstring(term: Term, findWords: FindWords): Promise<{ phrases: Phrase[]; isCut: boolean }> {
  if (term.isPrefix) return { phrases: [term], isCut: false };
  const [first = "", ...rest] = term.tokens;
  const words = isLongWord(first) ? await findWords(first, rest.length > 0, MOST_EXPANSIONS + 1) : [];
  const isOpen = isLongWord(rest.at(-1) ?? "");
  // Hashes are not among the words.
  const mayBeginHash = rest.length === 0 && /^[\da-f]{4,}$/.test(first);
  const others = words.slice(0, MOST_EXPANSIONS).filter((word) => word !== first);
  return {
    phrases: [
      isOpen || mayBeginHash ? { tokens: term.tokens, isPrefix: true } : term,
      ...others.map((word) => ({ tokens: [word, ...rest], isPrefix: isOpen })),
    ],
    isCut: words.length > MOST_EXPANSIONS,
  };
}

/** Whether the query is about this message. An index applies the same filters when it is asked to. */
export function isWanted({ session, source, role }: Document, query: Query): boolean {
  const isExcepted = query.exceptSources?.includes(source) || query.exceptSessions?.includes(session);
  const hasRole = !query.roles?.length || query.roles.includes(role);
  return session.startsWith(`${query.profile}/`) && hasRole && source === (query.source || source) && !isExcepted;
}
