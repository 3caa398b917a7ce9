import { MASK } from "../../base/secrets.ts";

const LINK = /\b([a-z][a-z\d+.-]{1,20}:\/\/)([^\s/?#"'`]*)([^\s?#"'`]*)([^\s"'`]*)/gi;
const TOKEN = /[a-z\d]{16,}|[\da-f]{8}-[\da-f]{4}-[\da-f]{4}-/i;

/**
 * Hides what may be a key in a text's URLs: the user, a path's parts that look random, and the query's values. Slack's
 * webhooks and many MCP servers take their key so, under no name that says it.
 */
export function maskLinks(text: string): string {
  return text.replace(LINK, (_, scheme: string, host: string, path: string, query: string) => {
    const parts = path.split("/").map((part) => (TOKEN.test(part) && /\d|[a-z][A-Z]/.test(part) ? MASK : part));
    return scheme + host.replace(/^.*@/, `${MASK}@`) + parts.join("/") + query.replace(/=[^&]+/g, `=${MASK}`);
  });
}
