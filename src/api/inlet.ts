import { Fault } from "../base/errors.ts";
import type { Inlet } from "../channels/inlet.ts";
import { knockingPulse } from "../channels/knock.ts";
import { apiNotices, apiSettings, PLATFORM } from "./settings.ts";
import type { ApiProfile } from "./types.ts";

export const apiServer: Inlet<ApiProfile> = {
  // Every other setting, the key among them, is read at each request, so changing it drops no connection.
  setup(settings) {
    const { enabled, host, port, keyFault } = apiSettings(settings);
    return enabled ? { host, port, keyFault } : undefined;
  },
  everywhere: true,
  findings: ["api."],
  notices: apiNotices,
  async start(profile) {
    const { keyFault } = apiSettings(profile.settings);
    // An earlier process may have left either incident open.
    const cured = (finding: string): unknown => profile.monitor.reconcile({ findings: [finding], subject: PLATFORM });
    cured(keyFault ? "api.not_listening" : "api.key_missing");
    if (keyFault) throw new Fault("operator", keyFault, { finding: "api.key_missing" });
    const { serve } = await import("./server.ts");
    const receiver = await serve(profile);
    cured("api.not_listening");
    return { ...receiver, pulse: knockingPulse(() => `${receiver.description}/health`, profile.log) };
  },
};
