import type { Aliases } from "./types.ts";

export const mcpSettings = {};

export const mcpAliases: Aliases = {};
