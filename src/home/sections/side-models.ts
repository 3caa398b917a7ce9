import * as z from "zod";
import { flag, mapping, optional, orElse, positive, readFlag, section, text, whole } from "../fields.ts";
import type { Aliases } from "./types.ts";

/** A model other than the main one. With nothing set, the main one is used. */
export const otherModel = {
  provider: optional(text),
  model: optional(text),
  base_url: optional(text),
  api_key: optional(text),
};

const sideModel = { ...otherModel, extra_body: optional(mapping) };
const share = positive.refine((value) => value <= 1, "expected a number above 0 and at most 1, such as 0.5");
const cacheTtl = z.preprocess(
  (value) => (readFlag(value) === false ? "off" : value),
  z.enum(["5m", "1h", "off"], "expected 5m, 1h or off"),
);

export const sideModelSettings = {
  auxiliary: section({
    compression: section({ ...sideModel, timeout: orElse(positive, 300) }),
    vision: section({ ...sideModel, timeout: orElse(positive, 120), download_timeout: orElse(positive, 30) }),
    title_generation: section({ ...sideModel, timeout: orElse(positive, 30) }),
    approval: section({ ...sideModel, timeout: orElse(positive, 30) }),
  }),
  compression: section({
    enabled: orElse(flag, true),
    threshold: orElse(share, 0.5),
    threshold_tokens: optional(whole(1)),
    target_ratio: orElse(share, 0.2),
    protect_last_n: orElse(whole(0), 20),
  }),
  prompt_caching: section({ cache_ttl: orElse(cacheTtl, "5m") }),
};

export const sideModelAliases: Aliases = {
  variables: [{ variable: "HERMES_VISION_DOWNLOAD_TIMEOUT", key: "auxiliary.vision.download_timeout", rule: "wins" }],
};
