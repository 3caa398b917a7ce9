import * as z from "zod";
import { askForRestart, awaitReturn, type Desk } from "../../health/service/wishes.ts";
import { defineTool } from "../define.ts";
import type { ToolDefinition } from "../types.ts";

export const tools: readonly ToolDefinition[] = [
  defineTool({
    name: "restart_gateway",
    // A turn gets one restart, however often it asks.
    safeToRepeat: true,
    alone: true,
    description:
      "Restart the Kerux gateway once your reply has been sent. Use this instead of systemctl or kill. Changed settings and skills need no restart.",
    args: z.object({}),
    async run(_, { settings: { home }, db, write, signal, origin }) {
      const desk: Desk = { home, db, write, signal };
      const wish = await askForRestart(desk, { turnId: origin.turnId, isAgent: true });
      if (wish.state === "granted" && wish.after) {
        const how = (wish.nodes ?? 1) > 1 ? `, its ${wish.nodes} nodes one at a time` : "";
        const note = `The gateway restarts after this turn${how}, and says when it is back. Do not wait for it: reply now.`;
        return { success: true, restarted: false, note };
      }
      await awaitReturn(desk, wish);
      return { success: true, restarted: true, note: "The gateway has restarted. A turn restarts it only once." };
    },
  }),
];
