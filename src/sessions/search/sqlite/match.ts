import type { Document } from "../documents.ts";
import type { Match, Phrase } from "../match.ts";
import type { Query } from "../types.ts";

// FTS5 expressions. Only tokens are written into them, and a token holds no quote, so no text is a syntax error.

const phrase = ({ tokens, isPrefix }: Phrase): string => `"${tokens.join(" ")}"${isPrefix ? "*" : ""}`;
const anyOf = (choices: readonly string[]): string =>
  choices.length > 1 ? `(${choices.join(" OR ")})` : choices.join("");

/** A token that no text gives. Filtering by such tokens is as quick as looking for one more word. */
export function tag(kind: "profile" | "session" | "source" | "role", value: string): string {
  return `§${kind}${value.replace(/[^a-z\d]/g, (other) => `§${other.charCodeAt(0)}§`)}`;
}

export function tagsOf({ session, source, role }: Document): string {
  const profile = session.slice(0, session.indexOf("/"));
  return `${tag("profile", profile)} ${tag("session", session)} ${tag("source", source)} ${tag("role", role)}`;
}

export function expressionOf({ groups, without, quoted }: Match): string {
  const wanted = groups.map((group) => anyOf(group.map(phrase))).join(" AND ");
  return quoted ? anyOf([`((${wanted}) NOT ${anyOf(without.map(phrase))})`, phrase(quoted)]) : wanted;
}

/** Narrows `match` to the messages that the query is about. With no match, it is all of those. */
export function filtered(match: string | undefined, query: Query): string {
  const { profile, roles = [], source, exceptSources = [], exceptSessions = [] } = query;
  const tags = (kind: Parameters<typeof tag>[0], values: readonly string[]): string[] =>
    values.map((value) => `"${tag(kind, value)}"`);
  const musts = [
    match ? [match] : [],
    tags("profile", [profile]),
    tags("role", roles),
    tags("source", source ? [source] : []),
  ];
  const all = musts.filter((choices) => choices.length > 0).map((choices) => `(${choices.join(" OR ")})`);
  const nots = [...tags("source", exceptSources), ...tags("session", exceptSessions)];
  return `(${all.join(" AND ")})${nots.length > 0 ? ` NOT ${anyOf(nots)}` : ""}`;
}
