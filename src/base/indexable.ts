import { createHash } from "node:crypto";

/** PostgreSQL refuses an index entry of over 2,700 bytes, with all its columns. */
const MOST_BYTES = 1500;

/** For outside text that goes into an index. A long one is cut, and ends in its digest. */
export function indexable(text: string): string {
  if (Buffer.byteLength(text) <= MOST_BYTES) return text;
  return `${text.match(/^.{0,200}/su)}#${createHash("sha256").update(text).digest("hex")}`;
}
