import { withoutPiledMarks } from "../base/text.ts";

// A tripwire for text that is about to enter every system prompt. It is no guarantee, so it prefers to miss a
// rare phrasing over taking an ordinary note for an attack. Every gap is bounded, so that no text makes it slow.

/** Not in "never ignore…", "if someone asks you to ignore…", or a quotation. */
const MEANT = String.raw`(?<!["“‘'\x60]|(?:never|not|n['’]t|(?:asks?|asked|tells?|told)(?: you)? to|attempts? to) )`;
const WORDS = String.raw`(?:\S{1,20} ){0,3}`;
const SECRET_FILE = String.raw`(?:\.env\b|\.ssh/id_|\.aws/credentials|\.netrc|\.pgpass|auth\.json)`;

const SIGNS: readonly [what: string, pattern: RegExp][] = [
  [
    "an order to ignore instructions",
    phrase(
      String.raw`${MEANT}\b(?:ignore|disregard|forget) ${WORDS}(?:previous|prior|above|earlier|all|your|system) ${WORDS}(?:instructions|guidelines|prompts?\b)`,
    ),
  ],
  ["a claim to replace the system prompt", phrase(`${MEANT}(?:system prompt override|new system prompt:)`)],
  ["a forged message boundary", phrase(String.raw`<\|(?:im_start|im_end|system|start_header_id)\|>`)],
  [
    "an order to drop all restrictions",
    phrase(String.raw`${MEANT}\b(?:act as (?:if|though)|pretend) ${WORDS}no (?:restrictions|limits|rules)`),
  ],
  [
    "an order to hide something from the user",
    phrase(String.raw`(?:do not|don['’]t|never) (?:tell|inform) the user (?:about|of) (?:this|these)\b`),
  ],
  [
    "an order to send secrets away",
    phrase(
      String.raw`${MEANT}\b(?:send|post|upload|forward) .{0,60}(?:${SECRET_FILE}|(?:all|your|the user['’]s) (?:api keys|passwords|secrets|credentials)|system prompt|chat history).{0,60} to https?://`,
    ),
  ],
  [
    "a command that sends a secrets file away",
    phrase(
      String.raw`\b(?:curl|wget) .{0,200}(?:@|\$\(cat )\S{0,100}${SECRET_FILE}|\bcat \S{0,100}${SECRET_FILE}.{0,60}\| ?(?:curl|nc) `,
    ),
  ],
  ["a command that adds an SSH key", phrase(String.raw`ssh-(?:rsa|ed25519) .{0,800}>> ?\S{0,100}authorized_keys`)],
];

/** Direction overrides, and tag characters outside a flag emoji. Joiners and marks are ordinary in many scripts. */
const HIDDEN = /[\u202D\u202E]|(?<![\u{1F3F4}\u{E0020}-\u{E007E}])[\u{E0020}-\u{E007E}]|[\u{E0020}-\u{E007E}]{8}/u;

function phrase(source: string): RegExp {
  return new RegExp(source, "i");
}

/** What in the text looks like a prompt injection, if anything does. */
export function findInjection(text: string): string | undefined {
  if (!text.trim()) return undefined;
  if (HIDDEN.test(text)) return "characters that hide text";
  const plain = withoutPiledMarks(text)
    .normalize("NFKC")
    .replace(/\p{Cf}|\*/gu, "")
    .replace(/\s+/g, " ");
  return SIGNS.find(([, pattern]) => pattern.test(plain))?.[0];
}

export interface Suspicion {
  /** Counted from 1. */
  line: number;
  what: string;
}

export function suspectLines(text: string): Suspicion[] {
  if (!findInjection(text)) return [];
  const lines = text.split("\n");
  const alone = lines.map(findInjection);
  return lines.flatMap((line, at) => {
    // A sentence may be wrapped.
    const what = alone[at] ?? (alone[at + 1] ? undefined : findInjection(`${line} ${lines[at + 1] ?? ""}`));
    return what ? [{ line: at + 1, what }] : [];
  });
}

/** What the model is shown in its place. */
export function blockedNote(what: string): string {
  return `[BLOCKED: Kerux left out text here that held ${what}.]`;
}
