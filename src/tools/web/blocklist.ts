import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { domainToASCII } from "node:url";
import { isSystemError, UserError } from "../../base/errors.ts";
import { expandTilde } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";

/** The rule that blocks a host, if one does. */
export type Blocklist = (host: string) => string | undefined;

/** A shared file may have 100,000 lines, so it is parsed again only when it has changed. */
const parsed = new Map<string, { version: string; rules: Set<string> }>();

/**
 * `security.website_blocklist`. `example.com` covers that host and all under it, and `*.example.com` only those under it.
 * @throws UserError for a file that cannot be read, since going on without it would allow what it forbids.
 */
export async function loadBlocklist({ config, home }: Settings): Promise<Blocklist> {
  const { enabled, domains, shared_files } = config.security.website_blocklist;
  if (!enabled) return () => undefined;
  const files = shared_files.filter((file) => file.trim()).map((file) => resolve(home.dir, expandTilde(file.trim())));
  const lists = [rulesIn(domains), ...(await Promise.all(files.map(rulesOfFile)))];
  const patterns = lists.flatMap((rules) => [...rules].filter((rule) => rule.includes("*", 1)));
  const isMatch = patterns.length > 0 ? (await import("picomatch")).default.isMatch : undefined;
  return (written) => {
    const host = written.replace(/\.+$/, "");
    const labels = host.split(".");
    const parents = labels.slice(1).map((_, at) => labels.slice(at + 1).join("."));
    const covering = [host, ...parents.flatMap((parent) => [parent, `*.${parent}`]), "*"];
    return (
      covering.find((rule) => lists.some((rules) => rules.has(rule))) ?? patterns.find((rule) => isMatch?.(host, rule))
    );
  };
}

async function rulesOfFile(path: string): Promise<Set<string>> {
  try {
    const { mtimeMs, size } = await stat(path);
    const version = `${mtimeMs} ${size}`;
    const known = parsed.get(path);
    if (known?.version === version) return known.rules;
    const rules = rulesIn((await readFile(path, "utf8")).split(/[\r\n]+/));
    parsed.set(path, { version, rules });
    return rules;
  } catch (cause) {
    if (!isSystemError(cause)) throw cause;
    const remedy = "Restore it, or take it out of security.website_blocklist.shared_files.";
    throw new UserError(`No URL is opened while the blocklist ${path} cannot be read (${cause.code}). ${remedy}`, {
      cause,
    });
  }
}

/** People paste whole URLs, and lines of a hosts file. */
function rulesIn(lines: readonly string[]): Set<string> {
  const hosts = lines
    .flatMap((line) =>
      line
        .replace(/#.*/, "")
        .trim()
        .replace(/^(0\.0\.0\.0|127\.0\.0\.1)\s+/, "")
        .split(/[\s,]+/),
    )
    .map((word) =>
      word
        .toLowerCase()
        .replace(/^[a-z]+:\/\/|(:\d+)?([/?].*)?$/g, "")
        .replace(/^(www)?\.|\.+$/g, ""),
    );
  return new Set(hosts.map((host) => (/\P{ASCII}/u.test(host) ? domainToASCII(host) : host)).filter(Boolean));
}
