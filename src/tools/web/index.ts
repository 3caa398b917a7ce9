import type { ToolDefinition } from "../types.ts";

export const tools: readonly ToolDefinition[] = [];
