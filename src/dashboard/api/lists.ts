import * as z from "zod";
import type { Paged } from "./lists.types.ts";

export const offset = z.coerce.number().int().min(0).default(0);

export const listQuery = z.object({ text: z.string().default(""), offset });

/** Whether each word is in one of the texts, in any case. */
export function hasWords(words: string, ...texts: unknown[]): boolean {
  const all = texts.join("\n").toLowerCase();
  return words
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

/** Past the end of a list that has shrunk, it is that of the last page. */
export function startOfPage(wanted: number, total: number, size: number): number {
  return Math.min(wanted, Math.max(0, Math.ceil(total / size) - 1) * size);
}

export function pageOf<T>(all: readonly T[], wanted: number, size = 50): Paged<T> {
  const offset = startOfPage(wanted, all.length, size);
  return { items: all.slice(offset, offset + size), offset, size, total: all.length };
}
