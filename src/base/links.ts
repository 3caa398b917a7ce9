import { MASK } from "./secrets.ts";

const LINK = /\b([a-z][a-z\d+.-]{1,20}:\/\/)([^\s/?#"'`]*)([^\s?#"'`]*)([^\s"'`]*)/gi;
const TOKEN = /[a-z\d]{16,}|[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-/i;
const CAMEL_CASE = /^[A-Z]?[a-z]{2,}([A-Z][a-z]{2,})*$/;

function looksRandom(part: string): boolean {
  return TOKEN.test(part) && /\d|[a-z][A-Z]/.test(part) && !part.split(/[-_.]/).every((word) => CAMEL_CASE.test(word));
}

/** The parts that may be a key, in the paths of a text's web addresses. */
export function keysInPaths(text: string): string[] {
  const links = Array.from(text.matchAll(LINK)).filter(([, scheme = ""]) => /https?:/i.test(scheme));
  return links.flatMap(([, , , path = ""]) => path.split("/").filter(looksRandom));
}

/**
 * Hides what may be a key in a text's URLs: the user, a path's parts that look random, and the query's values. Slack's
 * webhooks and many MCP servers take their key so, under no name that says it.
 */
export function maskLinks(text: string): string {
  return text.replace(LINK, (_, scheme: string, host: string, path: string, query: string) => {
    const parts = path.split("/").map((part) => (looksRandom(part) ? MASK : part));
    return scheme + host.replace(/^.*@/, `${MASK}@`) + parts.join("/") + query.replace(/=[^&]+/g, `=${MASK}`);
  });
}
