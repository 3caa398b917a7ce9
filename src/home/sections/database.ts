import type { Aliases } from "./types.ts";

export const databaseSettings = {};

export const databaseAliases: Aliases = {};
