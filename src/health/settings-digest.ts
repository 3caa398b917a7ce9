import { createHash } from "node:crypto";
import { leavesOf, memoize } from "../base/records.ts";
import { isSecretName, MASK, maskUrl } from "../base/secrets.ts";
import type { Settings } from "../home/settings.ts";

/** What nodes may differ in: the way to the database, and where each listens. */
const OWN = /^(database|dashboard)(\.|$)|^platforms\.(webhook|api_server)\.extra\.(host|port)$/;

/**
 * A digest of each section of the settings, and of each platform. A secret counts only as being set, since a digest
 * would let a guess at it be tested.
 */
export const digestOf: (settings: Settings) => Record<string, string> = memoize(({ config, secrets }: Settings) => {
  const sections = new Map<string, string[]>();
  for (const [path, value] of leavesOf(config)) {
    if (value === undefined || OWN.test(path.join("."))) continue;
    const text = maskUrl(JSON.stringify(value));
    const isSecret =
      path.some((key) => isSecretName(String(key)) || key === "headers" || key === "env") ||
      secrets.some((secret) => String(value).includes(secret));
    const name = path.slice(0, path[0] === "platforms" ? 2 : 1).join(".");
    const lines = sections.get(name) ?? [];
    lines.push(`${path.join(".")}=${isSecret ? MASK : text}`);
    sections.set(name, lines);
  }
  const digest = (lines: string[]): string => createHash("sha256").update(lines.sort().join("\n")).digest("hex");
  return Object.fromEntries(Array.from(sections, ([name, lines]) => [name, digest(lines).slice(0, 8)]));
});

/** The ports that it is set to listen on. */
export function portsOf({ config: { platforms } }: Settings): number[] {
  const hasApi = platforms.api_server.enabled ?? !!platforms.api_server.extra.key;
  return [
    ...(platforms.webhook.enabled ? [platforms.webhook.extra.port] : []),
    ...(hasApi ? [platforms.api_server.extra.port] : []),
  ];
}
