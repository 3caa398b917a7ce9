import { Fault, messageOf } from "../base/errors.ts";
import type { Outlet } from "./outlet.ts";

/** Writes the whole reply to the log, whatever the log level. */
export const logOutlet: Outlet<string> = {
  addressKeys: [],
  address: () => ({}),
  lane: (_, turnId) => turnId,
  split: async (reply) => [reply],
  async send(_, reply, { log, turnId }) {
    try {
      log.write("info", "Reply", { turn: turnId, reply });
    } catch (cause) {
      throw new Fault("transient", `The log cannot be written: ${messageOf(cause)}`, { cause });
    }
  },
};
