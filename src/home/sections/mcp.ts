import * as z from "zod";
import { orElse, positive } from "../fields.ts";
import type { Aliases } from "./types.ts";

export const mcpSettings = {
  // Checked one by one in tools/mcp/entries.ts, so that a bad one stops only itself.
  mcp_servers: z.unknown().optional(),
  mcp_discovery_timeout: orElse(
    z.union([z.literal([0, "0"]).transform(Number), positive], "expected a number of seconds, or 0"),
    10,
  ),
};

export const mcpAliases: Aliases = {};
