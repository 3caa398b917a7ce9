import type { Entries } from "./entry.ts";

export const BROWSER = {} satisfies Entries;
