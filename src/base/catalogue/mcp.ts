import type { Entries } from "./entry.ts";

export const MCP = {
  "mcp.invalid": {
    level: "error",
    title: "An MCP server's settings cannot be used",
    cause: "Its entry in `mcp_servers` is wrong or uses a variable that is not set. The other servers are unaffected.",
    remedy: "Mend the entry, or set its `enabled` to false. The gateway follows without a restart.",
  },
  "mcp.unavailable": {
    level: "error",
    title: "An MCP server is not connected",
    cause:
      "It cannot be started or reached, refuses its credentials, or keeps dying. Turns are told that it is missing.",
    remedy: "The gateway keeps trying. `kerux mcp test NAME` tries it now, and shows what the server says.",
  },
} satisfies Entries;
