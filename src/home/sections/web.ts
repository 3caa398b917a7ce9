import type { Aliases } from "./types.ts";

export const webSettings = {};

export const webAliases: Aliases = {};
