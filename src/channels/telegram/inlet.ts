import { Fault } from "../../base/errors.ts";
import type { Inlet } from "../inlet.ts";
import { RECEIVING_FINDINGS } from "./reception.ts";
import { reviewSettings } from "./review.ts";
import { botOf, missingForReceiving, optionsOf, proxyVariables, tokenOf } from "./settings.ts";
import type { TelegramProfile } from "./types.ts";

export const telegramInlet: Inlet<TelegramProfile> = {
  setup(settings) {
    const { receive, webhook_url, webhook_secret, webhook_host, webhook_port } = optionsOf(settings);
    if (!tokenOf(settings) || !receive) return undefined;
    const proxies = Object.entries(proxyVariables(settings)).filter(([name]) => /_proxy$/i.test(name));
    const webhook = webhook_url && [webhook_url, webhook_secret, webhook_host, webhook_port];
    return [botOf(settings), proxies, webhook, missingForReceiving(settings)];
  },
  findings: RECEIVING_FINDINGS,
  notices: reviewSettings,
  async start(profile) {
    const missing = missingForReceiving(profile.settings);
    if (missing) throw new Fault("operator", missing);
    return (await import("./receiver.ts")).startReceiver(profile);
  },
};
