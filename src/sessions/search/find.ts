import { createMask, type Mask } from "../../base/secrets.ts";
import { oneLine } from "../../base/text.ts";
import { type Document, stepIdOf } from "./documents.ts";
import { asSubstring, type FindWords, isWanted, type Match, matching, type Phrase } from "./match.ts";
import { parseQuery, type Term } from "./query.ts";
import { relevance, snippetOf } from "./rank.ts";
import type { Found, Hit, Query } from "./types.ts";
import { tokenize } from "./words.ts";

/** Relevance is judged among this many of the newest matches, so a common word costs no more than a rare one. */
const RANKED = 100;
/** SQLite's filters cost more than reading a few scattered matches does. */
const UNFILTERED_PAGES = 4;
/** A longer message is ranked last without being read. */
export const LONGEST_RANKED = 10_000;
/** A longer query is pasted text, whose words are whole. */
const MOST_TERMS_INSIDE_WORDS = 6;

export interface Page {
  /** A string stands for its very characters. */
  sought: Match | string;
  query: Query;
  /** Whether the query's filters must apply. They always do to a string. */
  isFiltered: boolean;
  /** It holds the next `count` matches beyond this id, in the query's direction. */
  edge: number;
  count: number;
}

/** What a search asks of an index. The rest is done here, so that both databases give the same answers. */
export interface Shelf {
  findWords: FindWords;
  /** A message that is longer than LONGEST_RANKED comes without its text. */
  page(page: Page): Promise<Document[]>;
  textOf(id: number): Promise<string>;
}

/** Whole words come first. If they leave room, parts of words follow. */
export async function find(shelf: Shelf, query: Query): Promise<Found> {
  const parsed = parseQuery(query.text);
  const terms = parsed.groups.flat();
  const hits = new Hits(shelf, query, parsed.groups);
  const caveats: string[] = [];
  await hits.gather(terms.length > 0 ? matching(query.text, parsed, parsed.groups) : undefined);
  if (!hits.isFull && terms.length <= MOST_TERMS_INSIDE_WORDS) {
    const widened = new Map<Term, Phrase[]>();
    for (const term of terms) {
      const { phrases, isCut } = await asSubstring(term, shelf.findWords);
      if (isCut)
        caveats.push(`"${oneLine(term.text, 40)}" is part of too many words to try them all. Give more of it.`);
      widened.set(term, phrases);
    }
    const groups = parsed.groups.map((group) => group.flatMap((term) => widened.get(term) ?? term));
    if (groups.flat().some((phrase, at) => phrase !== terms[at]))
      await hits.gather(matching(query.text, parsed, groups));
  }
  return { hits: hits.sorted(), caveats: hits.isFull ? [] : caveats };
}

class Hits {
  readonly #found = new Map<number | string, Hit>();
  readonly #mask: Mask;
  readonly #terms: Term[];

  constructor(
    private readonly shelf: Shelf,
    private readonly query: Query,
    private readonly groups: Term[][],
  ) {
    this.#mask = createMask(query.secrets);
    this.#terms = groups.flat();
  }

  get isFull(): boolean {
    return this.#found.size >= this.query.limit;
  }

  sorted(): Hit[] {
    return this.#byTime([...this.#found.values()]);
  }

  /** With no match, it looks for the query's very characters. */
  async gather(match: Match | undefined): Promise<void> {
    const count = Math.max(RANKED, this.query.limit);
    const pool: Document[] = [];
    let edge: number | undefined = this.query.order === "oldest" ? 0 : Number.MAX_SAFE_INTEGER;
    for (let pages = 0; edge !== undefined && !this.isFull; pages++) {
      const { oncePerSession, exceptSessions = [] } = this.query;
      const taken = oncePerSession ? Array.from(this.#found.values(), ({ session }) => session) : [];
      const narrowed = { ...this.query, exceptSessions: [...exceptSessions, ...taken] };
      const [sought, isFiltered] = [match ?? this.#literal, pages >= UNFILTERED_PAGES];
      const page: Document[] = await this.shelf.page({ sought, query: narrowed, isFiltered, edge, count });
      pool.push(...page.filter((document) => isWanted(document, narrowed)));
      edge = page[count - 1]?.id;
      if (edge !== undefined && pool.length < count / 2) continue;
      for (const document of this.#ranked(pool.splice(0))) if (!this.isFull) await this.#take(document);
    }
  }

  get #literal(): string {
    return this.query.text.replaceAll("\0", " ").trim() || "\u{10FFFF}";
  }

  #byTime<T extends { at: number; id: number }>(items: T[]): T[] {
    const sign = { newest: -1, oldest: 1, relevance: 0 }[this.query.order];
    return items.sort((a, b) => sign * (a.at - b.at || a.id - b.id));
  }

  #ranked(page: Document[]): Document[] {
    if (this.query.order !== "relevance") return this.#byTime(page);
    const scored = page.map((document) => ({
      document,
      score: relevance(document.text, this.query.text, this.#terms),
    }));
    return scored.sort((a, b) => b.score - a.score || b.document.at - a.document.at).map(({ document }) => document);
  }

  async #take({ id, session, role, at, text }: Document): Promise<void> {
    const key = this.query.oncePerSession ? session : id;
    if (this.#found.has(key)) return;
    const whole = text || (await this.shelf.textOf(id));
    const shown = this.#mask(whole);
    // Otherwise a secret could be spelt out, by asking for one more of its characters at a time.
    if (shown !== whole && !this.#holds(shown)) return;
    const snippet = snippetOf(shown, this.query.text, this.#terms);
    this.#found.set(key, { id: stepIdOf(id), session, role, at, snippet });
  }

  #holds(text: string): boolean {
    if (this.groups.length === 0) return text.includes(this.#literal);
    const words = tokenize(text).join(" ");
    return this.groups.every((group) => group.some(({ tokens }) => words.includes(tokens.join(" "))));
  }
}
