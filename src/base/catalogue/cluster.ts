import type { Entries } from "./entry.ts";

export const CLUSTER = {} satisfies Entries;
