import { withoutPiledMarks } from "../../base/text.ts";

// How text becomes the tokens that are indexed and searched for. A change here needs a new FORMAT of both indexes.

const LONGEST_LISTED = 64;
/** Stands between two runs of unspaced text, so that 你，好 is no match for 你好. No text gives this token. */
const BREAK = "§";

const LETTER = String.raw`[\p{L}\p{N}\p{M}]`;
/** Scripts that put no space between words, or join particles to them. */
const UNSPACED = `[${["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"].map((script) => `\\p{scx=${script}}`).join("")}]`;
const RUN = String.raw`[[${UNSPACED}&&${LETTER}]--[\u0300-\u036f]]`;
const WORD = String.raw`[${LETTER}--${RUN}--[\ufe00-\ufe0f]]`;
const PIECE = new RegExp(String.raw`${WORD}+|(${RUN}+)|\p{Extended_Pictographic}|\p{Regional_Indicator}{2}`, "gv");
const WHOLE_WORD = new RegExp(`^${WORD}+$`, "v");
const NOT_ASCII = /[^\0-\x7f]/;

/** Without case, width and the accents of Latin letters. */
export function fold(text: string): string {
  if (!NOT_ASCII.test(text)) return text.toLowerCase();
  return withoutPiledMarks(text)
    .normalize("NFKD")
    .toLowerCase()
    .replace(/(?<=[a-z])[\u0300-\u036f]+/g, "")
    .normalize("NFC");
}

/** Words, emoji, and each character of unspaced text. A phrase of those finds any part of it, however short. */
export function tokenize(text: string): string[] {
  const folded = fold(text);
  if (!NOT_ASCII.test(folded)) return folded.match(/[a-z\d]+/g) ?? [];
  const tokens: string[] = [];
  let followsRun = false;
  for (const [piece, run] of folded.matchAll(PIECE)) {
    if (run && followsRun) tokens.push(BREAK);
    if (run) for (const character of run) tokens.push(character);
    else tokens.push(piece);
    followsRun = run !== undefined;
  }
  return tokens;
}

/** The text with only ASCII's spaces and punctuation between its tokens. */
export function spaced(text: string): string {
  return NOT_ASCII.test(text) ? tokenize(text).join(" ") : text;
}

/** Whether a part of this token is looked for inside longer words. Trigrams need three characters. */
export function isLongWord(token: string): boolean {
  return token.length >= 3 && WHOLE_WORD.test(token) && [...token].length >= 3;
}

/** Whether a part of this word finds it. Hashes and encoded data would swell the list, and are known by their start. */
export function isListed(token: string): boolean {
  return token.length > 3 && token.length <= LONGEST_LISTED && !/^[\da-f]{12,}$/.test(token) && isLongWord(token);
}

/** Where the first word that holds `token` starts, or -1. */
export function locate(text: string, token: string): number {
  for (const match of text.matchAll(PIECE)) if (fold(match[0]).includes(token)) return match.index;
  return -1;
}
