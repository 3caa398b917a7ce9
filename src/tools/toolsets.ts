import type { Tool } from "../agent/types.ts";
import type { Settings } from "../home/settings.ts";
import { skillTools } from "./skills/index.ts";
import type { ToolContext } from "./types.ts";

const TOOLSETS = new Map<string, (context: ToolContext) => Tool[]>([["skills", skillTools]]);

/** Only tools that read, since a webhook carries strangers' text. */
const WEBHOOK_DEFAULT = ["skills"];

export interface ToolsetChoice {
  enabled: string[];
  /** Asked for, but not in Kerux. */
  unavailable: string[];
}

/** A route's own list replaces the platform's, which replaces the default. `agent.disabled_toolsets` is taken off last. */
export function chooseToolsets({ config }: Settings, ofRoute: readonly string[] | undefined): ToolsetChoice {
  const named = (ofRoute ?? config.platform_toolsets.webhook ?? WEBHOOK_DEFAULT).flatMap((name) => {
    if (name === "hermes-webhook") return WEBHOOK_DEFAULT;
    return name.startsWith("hermes-") || name === "all" ? [...TOOLSETS.keys()] : [name];
  });
  const wanted = [...new Set(named)].filter(
    (name) => name !== "no_mcp" && !config.agent.disabled_toolsets.includes(name),
  );
  return {
    enabled: wanted.filter((name) => TOOLSETS.has(name)),
    unavailable: wanted.filter((name) => !TOOLSETS.has(name)),
  };
}

export function createTools(toolsets: readonly string[], context: ToolContext): Tool[] {
  return toolsets.flatMap((name) => TOOLSETS.get(name)?.(context) ?? []);
}
