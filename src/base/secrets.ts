export const MASK = "********";

/** Shorter values would mask ordinary words. */
const SHORTEST_MASKED = 8;

const SECRET_NAME =
  /(^|[_-])(api_?keys?|key|token|secret|pass(word|wd|phrase)?(_hash)?|pat|credentials?|authorization|cookie)$/i;

/** Whether a variable or setting of this name holds a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

export type Mask = (text: string) => string;

/** A function that hides the given values. */
export function createMask(secrets: Iterable<string>): Mask {
  // Longest first, so that a secret which contains another is hidden whole.
  const known = [...new Set(secrets)].filter((s) => s.length >= SHORTEST_MASKED).sort((a, b) => b.length - a.length);
  return (text) => known.reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
}

/** Hides the password and any key in a URL's query. */
export function maskUrl(text: string): string {
  return text
    .replace(/(:\/\/[^\s/:@]*:)[^\s/@]+@/g, `$1${MASK}@`)
    .replace(/([?&][\w-]*(?:key|token|secret|password)=)[^\s&]+/gi, `$1${MASK}`);
}
