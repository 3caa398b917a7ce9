import { indexable } from "../../base/indexable.ts";
import type { Outlet } from "../outlet.ts";
import { withResult } from "../webhook/result.ts";
import { climbs, escapeValue } from "./url.ts";

/** Posts a reply to an application. The body is fixed when the turn is answered, so every try sends the same. */
export const callback: Outlet<string> = {
  addressKeys: ["url"],
  escape: escapeValue,

  address({ url }) {
    if (!url) return "http needs deliver_extra.url.";
    return climbs(url) ? "deliver_extra.url cannot be filled in: the payload would climb out of the path." : { url };
  },

  // One reply that the receiver chokes on holds back only those of its own conversation.
  lane: ({ url }, turnId, conversation = turnId) => indexable(`http:${url} ${conversation}`),

  split: async (reply, { turn, origin, result }) => [
    withResult({
      type: "turn.answered",
      ...{ turn_id: turn?.id, route: turn?.route, event: origin?.event, delivery_id: turn?.delivery_id },
      ...{ received_at: turn && new Date(turn.received_at).toISOString(), rerun_of: origin?.rerun_of },
      ...{ reply, result },
    }),
  ],

  send: async (address, body, context) => (await import("./send.ts")).postCallback(address, body, context),
};
