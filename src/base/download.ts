import { Agent, EnvHttpProxyAgent, fetch } from "undici";
import { withinLimit } from "./abort.ts";
import { messageOf, rootCause, UserError } from "./errors.ts";
import { type Env, proxiesFor, readBody } from "./fetch.ts";
import { answerWith } from "./lookup.ts";
import { formatDuration } from "./time.ts";
import { type UrlGuard, vetUrl } from "./url-guard.ts";
import { VERSION } from "./version.ts";

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

export interface DownloadOptions {
  guard: UrlGuard;
  /** For its proxy variables. */
  env: Env;
  accept: string;
  /** Counted after decompression. */
  maxBytes: number;
  limitMs: number;
  signal: AbortSignal;
}

export interface Download {
  bytes: Buffer;
  /** Where the redirects ended. */
  url: string;
  /** As the server wrote it, or "". */
  contentType: string;
}

/**
 * Fetches a URL that a model chose. Every redirect passes the guard again.
 * @throws UserError, or the signal's reason.
 */
export async function download(written: string, options: DownloadOptions): Promise<Download> {
  const { limitMs } = options;
  const done = await withinLimit(limitMs, options.signal, (signal) => follow(written, { ...options, signal }));
  if (!done) throw new UserError(`The download did not finish within ${formatDuration(limitMs)}.`);
  return done;
}

async function follow(written: string, options: DownloadOptions, redirects = 0): Promise<Download> {
  const { url, addresses } = await vetUrl(written, options.guard);
  const proxies = proxiesFor(options.env, url);
  const connect = { lookup: answerWith(addresses) };
  const dispatcher = proxies ? new EnvHttpProxyAgent({ ...proxies, connect }) : new Agent({ connect });
  const headers = { accept: options.accept, "user-agent": `kerux/${VERSION}` };
  let next: string;
  try {
    const response = await fetch(url, { dispatcher, headers, redirect: "manual", signal: options.signal });
    const location = REDIRECTS.includes(response.status) && response.headers.get("location");
    if (!location) {
      if (!response.ok) throw new UserError(`${url.host} answered HTTP ${response.status}.`);
      const contentType = response.headers.get("content-type") ?? "";
      return { bytes: await readBody(response, options.maxBytes), url: url.href, contentType };
    }
    next = new URL(location, url).href;
  } catch (cause) {
    if (cause instanceof UserError) throw cause;
    throw new UserError(`The download from ${url.host} failed: ${messageOf(rootCause(cause))}`, { cause });
  } finally {
    await dispatcher.destroy();
  }
  if (redirects >= MAX_REDIRECTS) throw new UserError(`The URL redirects more than ${MAX_REDIRECTS} times.`);
  return follow(next, options, redirects + 1);
}
