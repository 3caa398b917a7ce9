// Messages and replies that can be told apart and checked to the letter, for the crash sweep and the chaos run.
import { createHash } from "node:crypto";

/** A number in [0, 1) that follows from the seed and the labels alone, so the order of events cannot change it. */
export const chance = (...labels) => createHash("sha256").update(labels.join("/")).digest().readUInt32BE() / 2 ** 32;

const WORDS = ["parcel", "naïve", "東京", "привет", "🚚", '"quoted"', "it's", "a&b", "{braces}", "back\\slash", "50%"];

export function payloadOf(seed, id, words) {
  const word = (_, at) => WORDS[Math.floor(chance(seed, id, at) * WORDS.length)];
  return `errand-${id} ${Array.from({ length: words }, word).join(" ")}\nend of ${id}`;
}

/** 100 lines make three parts on Telegram, and two on iMessage. */
export function replyOf(id, lines) {
  return Array.from({ length: lines }, (_, at) => `reply-${id} line ${at} ${"and so on ".repeat(7)}done`).join("\n");
}

/** What a request to the model is about: its errand, the text around it, and what the turn has done so far. */
export function readRequest({ body: { messages } }) {
  const at = messages.findLastIndex(({ role }) => role === "user");
  const { content } = messages[at];
  const since = (wanted) => messages.slice(at).filter(({ role }) => role === wanted);
  return {
    id: [...content.matchAll(/errand-(\w+)/g)].at(-1)?.[1],
    content,
    round: since("assistant").length,
    results: since("tool").map((message) => message.content),
  };
}

/** A call with a side effect: a line in `file`. */
export const leaveMark = (id, file) => ({ name: "terminal", args: { command: `echo ${id} >> ${file}; echo marked` } });

export const isUnknown = (result) => result.includes("its outcome is unknown");

export const withoutRepeats = (texts) => texts.filter((text, at) => text !== texts[at - 1]);

/** Whether the parts hold all of the reply, once and in order. Where it is cut, white space may go. */
export const addUpTo = (parts, reply) => parts.join("").replace(/\s/g, "").includes(reply.replace(/\s/g, ""));
