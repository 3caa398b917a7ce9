import { unescape as decodePercents } from "node:querystring";
import { mapLeaves } from "./records.ts";

export const MASK = "********";

/** Shorter values would mask ordinary words. */
const SHORTEST_MASKED = 8;

const SECRET_NAME =
  /(^|[_-])(api_?keys?|key|token|secret|pass(word|wd|phrase)?(_hash)?|pat|credentials?|authorization|cookie)(_\d+)?$|api_key_(?!env|file|header)/i;

/** Whether a variable or setting of this name holds a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

export type Mask = (text: string) => string;

/** Each as it is, and as JSON text spells it. Longest first, so that one which contains another is hidden whole. */
function spellingsOf(secrets: Iterable<string>): string[] {
  const all = [...secrets]
    .filter((secret) => secret.length >= SHORTEST_MASKED)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return [...new Set(all)].sort((a, b) => b.length - a.length);
}

/** A function that hides the given values. */
export function createMask(secrets: Iterable<string>): Mask {
  const known = spellingsOf(secrets);
  return (text) => known.reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
}

/** A copy with every text in it masked. */
export function masked<T>(value: T, mask: Mask): T {
  return mapLeaves(value, (leaf) => (typeof leaf === "string" ? mask(leaf) : leaf)) as T;
}

/** Masks text that arrives in pieces, by holding back whatever could be the start of a secret. */
export function maskPieces(secrets: readonly string[]): (piece: string) => string {
  const mask = createMask(secrets);
  const known = spellingsOf(secrets);
  let held = "";
  return (piece) => {
    const text = held + piece;
    let cut = text.length;
    // Secrets may overlap, so moving the cut out of one may put it inside another.
    for (let before = -1; before !== cut; ) {
      before = cut;
      cut = Math.min(cut, ...known.map((secret) => startAround(text, before, secret)));
    }
    held = text.slice(cut);
    return mask(text.slice(0, cut));
  };
}

/** Where `text` begins to spell `secret` across `cut`, whether it finishes or ends too soon. Else `cut`. */
function startAround(text: string, cut: number, secret: string): number {
  let at = Math.max(0, cut - secret.length + 1);
  while (at < cut && !(text[at] === secret[0] && secret.startsWith(text.slice(at, at + secret.length)))) at++;
  return at;
}

/** Hides what looks like a key, for text in which a key that is no longer configured may stand. */
export function maskKeyShapes(text: string): string {
  return maskUrl(text).replace(
    /\d{5,}(:|%3A)[\w-]{20,}|\b(sk|tvly|gh[pousr]|github_pat|xox.|whsec)[-_][\w*.-]{8,}|(?<=Bearer )[\w.~+/=-]{8,}/g,
    MASK,
  );
}

/** For a quoted line of a file: hides whatever follows a secret's name, to the end of the line. */
export function maskAssignments(text: string): string {
  return text.replace(/^.*$/gm, (line) => {
    const secret = Array.from(line.matchAll(/([\w-]+)\\?["']*[ \t]*[:=][ \t]*(?=\S)/g)).find(([, name = ""]) =>
      isSecretName(name),
    );
    return secret ? line.slice(0, secret.index + secret[0].length) + MASK : line;
  });
}

/** psql takes these with a space in them, which in any other text would end the address. */
const DATABASE_PASSWORD = /(postgres(?:ql)?:\/\/[^\s/:@]*:)([^/\n]+)@/;
const DATABASE_QUERY_PASSWORD = /(postgres(?:ql)?:\/\/\S*?[?&](?:ssl)?password=)([^&"\n]+)/;

/** Hides the password and any key in a URL's query. */
export function maskUrl(text: string): string {
  return text
    .replace(DATABASE_PASSWORD, `$1${MASK}@`)
    .replace(DATABASE_QUERY_PASSWORD, `$1${MASK}`)
    .replace(/(:\/\/[^\s/:@]*:)[^\s/@]+(@[^\s/@"',;]*)*@/g, `$1${MASK}@`)
    .replace(/([?&][\w-]*(?:key|token|secret|password)=)[^\s&]+/gi, `$1${MASK}`);
}

/** The passwords in an address, before its host or in its query, as they are written and as they are meant. */
export function passwordsIn(text: string): string[] {
  const inQuery = DATABASE_QUERY_PASSWORD.test(text)
    ? DATABASE_QUERY_PASSWORD
    : /:\/\/\S*[?&](?:ssl)?password=([^\s&#]+)/i;
  const written = [DATABASE_PASSWORD, /:\/\/[^\s/:@]*:([^\s/]+)@/, inQuery].flatMap(
    (pattern) => pattern.exec(text)?.slice(-1) ?? [],
  );
  return [...new Set(written.flatMap((password) => [password, decodePercents(password)]))];
}
