import type { Aliases } from "./types.ts";

export const dashboardSettings = {};

export const dashboardAliases: Aliases = {};
