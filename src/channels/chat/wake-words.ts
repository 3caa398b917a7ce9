import { withinCpuLimit } from "../../base/cpu-limit.ts";

const MATCHING_LIMIT = 250;

export interface WakeWords {
  patterns: RegExp[];
  /** Why some were left out. */
  faults: string[];
}

/** They ignore case, with or without Python's `(?i)`. */
export function compileWakeWords(sources: readonly string[]): WakeWords {
  const words: WakeWords = { patterns: [], faults: [] };
  for (const source of sources.filter(Boolean)) {
    try {
      words.patterns.push(new RegExp(source.replace(/^\(\?i\)/, ""), "i"));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      words.faults.push(error.message);
    }
  }
  return words;
}

/** The text without a leading wake word. Undefined if it has none anywhere. */
export function afterWakeWord(text: string, { patterns }: WakeWords): string | undefined {
  if (patterns.length === 0) return undefined;
  const matches = withinCpuLimit(MATCHING_LIMIT, () => patterns.map((pattern) => pattern.exec(text)));
  // When matching takes too long, an answer that nobody wanted is better than a message that is lost.
  if (!matches) return text;
  const leading = matches.find((match) => match?.index === 0);
  if (leading) return text.slice(leading[0].length).replace(/^[\s,:-]+/, "") || text;
  return matches.some(Boolean) ? text : undefined;
}
