import { pairingProblems } from "../../channels/chat/pairing-files.ts";
import { observed } from "../evidence/quote.ts";
import type { Check } from "../types.ts";

export const pairingFiles: Check = {
  name: "pairing files",
  ids: ["pairing.unreadable"],
  run: ({ home }) => pairingProblems(home).map(observed),
};
