import type { Entries } from "./entry.ts";

export const WEB = {} satisfies Entries;
