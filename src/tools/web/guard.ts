import { unescape as percentDecode } from "node:querystring";
import { createMask } from "../../base/secrets.ts";
import { createUrlGuard, type UrlGuard } from "../../base/url-guard.ts";
import type { Settings } from "../../home/settings.ts";
import { loadBlocklist } from "./blocklist.ts";

/**
 * The guard for every URL that a model chooses, under a profile's settings.
 * @param alsoAllowsPrivate For a tool with a setting of its own.
 * @throws UserError when the blocklist cannot be read.
 */
export async function urlGuardFor(settings: Settings, alsoAllowsPrivate = false): Promise<UrlGuard> {
  const blocklist = await loadBlocklist(settings);
  return {
    ...createUrlGuard(settings.config.security.allow_private_urls || alsoAllowsPrivate),
    refusalOfUrl(url) {
      if (holdsSecret(url.href, settings)) return "The URL holds one of this profile's secrets, so it is not fetched.";
      const rule = blocklist(url.hostname);
      return rule && `${url.hostname} is refused by the rule ${rule} of security.website_blocklist.`;
    },
  };
}

/** Also in another case, as a host name has it, or percent-encoded. */
export function holdsSecret(text: string, { secrets }: Settings): boolean {
  const mask = createMask(secrets.map((secret) => secret.toLowerCase()));
  return [text, percentDecode(text)].map((form) => form.toLowerCase()).some((form) => mask(form) !== form);
}
