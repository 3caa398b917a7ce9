import { memoize } from "../../base/records.ts";
import type { Settings } from "../../home/settings.ts";
import { compileWakeWords, type WakeWords } from "../chat/wake-words.ts";

const WAKE_WORDS = [String.raw`(?<![\w@])@?(?:hermes\s+agent|hermes|kerux)\b`];

/** A JSON list, or one pattern after another with commas or line breaks between them. */
function listedIn(written: string): string[] {
  try {
    const value: unknown = JSON.parse(written);
    if (Array.isArray(value)) return value.map(String);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  // The comma of {1,3} belongs to its pattern.
  return written.split(/\n|,(?!\d*\})/).flatMap((pattern) => pattern.trim() || []);
}

export const wakeWordsOf: (settings: Settings) => WakeWords = memoize(({ config, env }) => {
  const written = config.platforms.photon.extra.mention_patterns ?? (env.PHOTON_MENTION_PATTERNS || WAKE_WORDS);
  return compileWakeWords(typeof written === "string" ? listedIn(written) : written);
});
