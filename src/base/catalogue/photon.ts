import type { Entries } from "./entry.ts";

export const PHOTON = {
  "photon.credentials_invalid": {
    level: "error",
    title: "Photon has no valid project id and secret",
    cause: "One of them is missing, or Photon refuses them. A secret stops working when a new one is generated.",
    remedy: "Run `kerux photon setup`. The gateway takes the new ones without a restart.",
  },
  "photon.stream_down": {
    level: "error",
    title: "The iMessage stream is not live",
    cause: "Photon cannot be reached, or its stream has stopped delivering while it stays open.",
    remedy:
      "The gateway reconnects by itself and then fetches what was sent meanwhile. `kerux photon status` shows the stream.",
    yieldsTo: ["photon.credentials_invalid", "storage.unavailable", "storage.unreachable", "storage.backlog_full"],
  },
  "photon.gap": {
    level: "warning",
    title: "Some iMessages may have been missed",
    cause: "Photon no longer knew the stored position. Kerux fetched what Photon still held.",
    remedy: "Ask for unanswered messages from that time to be sent again. This warning ends after a day.",
  },
  "photon.degraded": {
    level: "error",
    title: "The iMessage stream is degraded",
    cause: "Photon's upstream stream failed, and no recovery is logged. `hermes photon status` does not look at it.",
    remedy: "If it does not recover in a few minutes, restart the gateway.",
    yieldsTo: ["photon.silent"],
  },
  "photon.silent": {
    level: "error",
    title: "iMessage has gone silent",
    cause: "Photon failed and never tried again, while the gateway went on.",
    remedy: "Only a restart of the whole gateway brings it back.",
    repair: "With `--restart`, restarts the unit.",
  },
  "photon.sidecar_crashed": {
    level: "error",
    title: "The Photon sidecar crashed",
    cause: "It exited, and no reconnection is logged. Code -9 usually means that memory ran out.",
    remedy: "Restart the gateway.",
    yieldsTo: ["photon.degraded", "photon.silent"],
  },
} satisfies Entries;
