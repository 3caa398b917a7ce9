import type { Aliases } from "./types.ts";

export const browserSettings = {};

export const browserAliases: Aliases = {};
