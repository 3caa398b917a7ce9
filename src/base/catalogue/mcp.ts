import type { Entries } from "./entry.ts";

export const MCP = {} satisfies Entries;
