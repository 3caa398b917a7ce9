import type { Entries } from "./entry.ts";

export const DASHBOARD = {} satisfies Entries;
