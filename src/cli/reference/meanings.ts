import type { Topic } from "./topic.ts";
import { AGENT_TOPICS } from "./topics-agent.ts";
import { CHANNEL_TOPICS } from "./topics-channels.ts";
import { OPERATION_TOPICS } from "./topics-operations.ts";
import { TOOL_TOPICS } from "./topics-tools.ts";

// These stand apart from the schema, so that only `kerux config schema` loads them.

export const TOPICS: readonly Topic[] = [...AGENT_TOPICS, ...CHANNEL_TOPICS, ...TOOL_TOPICS, ...OPERATION_TOPICS];

/** By dotted key. */
export const MEANINGS: ReadonlyMap<string, string> = new Map(
  TOPICS.flatMap(({ under, keys }) => Object.entries(keys).map(([key, meaning]) => [under + key, meaning] as const)),
);
