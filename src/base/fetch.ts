import http from "node:http";
import { Readable } from "node:stream";
import { UserError } from "./errors.ts";
import { isLoopback } from "./network.ts";
import type { Proxies } from "./proxy.ts";
import { memoize } from "./records.ts";
import { formatBytes } from "./text.ts";

export type Env = Readonly<Record<string, string | undefined>>;
export type Fetch = (url: string | URL | Request, init?: FetchOptions) => Promise<Response>;

export interface FetchOptions extends RequestInit {
  /** Fails a direct call when no byte moves for this long. */
  idleMs?: number;
}

export interface Reply {
  status: number;
  /** By names in lower case. */
  headers: Pick<Headers, "get">;
  body: AsyncIterable<Uint8Array>;
}

export class IdleTimeout extends Error {}

const NO_BODY = new Set([204, 205, 304]);
const MAX_REDIRECTS = 3;

/**
 * A `fetch` that honours the proxy variables of `env`.
 * Direct calls go over `node:http`, which costs far less time and memory than the built-in client.
 */
export const fetchFor: (env: Env) => Fetch = memoize((env) => {
  let proxied: Promise<Fetch> | undefined;
  return async (input, init = {}) => {
    const url = new URL(String(input));
    const proxies = proxiesFor(env, url);
    if (!proxies) return direct(url, init);
    proxied ??= import("./proxy.ts").then(({ fetchThrough }) => fetchThrough(proxies));
    return (await proxied)(url, init);
  };
});

/** Undefined where `url` is reached directly whatever NO_PROXY says. */
export function proxiesFor(env: Env, url: URL): Proxies | undefined {
  if (isLoopback(url.hostname)) return undefined;
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const httpProxy = variable("HTTP_PROXY") || variable("ALL_PROXY");
  const httpsProxy = variable("HTTPS_PROXY") || httpProxy;
  const applies = url.protocol === "https:" ? httpsProxy : httpProxy;
  return applies ? { httpProxy, httpsProxy, noProxy: variable("NO_PROXY") } : undefined;
}

/** `fetchFor`, for the calls that every turn makes: a direct one is spared the web streams, which cost more than it does. */
export async function fetchPlain(env: Env, input: string, init: FetchOptions): Promise<Reply> {
  const url = new URL(input);
  if (proxiesFor(env, url)) {
    const { status, headers, body } = await fetchFor(env)(url, init);
    return { status, headers, body: body ?? Readable.from([]) };
  }
  const reply = await send(url, init);
  const headers = { get: (name: string) => reply.headers[name]?.toString() ?? null };
  return { status: reply.statusCode ?? 502, headers, body: reply };
}

async function direct(url: URL, init: FetchOptions): Promise<Response> {
  const reply = await send(url, init);
  const status = reply.statusCode ?? 502;
  const headers = Object.entries(reply.headers).map(([name, value]): [string, string] => [name, String(value)]);
  if (NO_BODY.has(status)) reply.resume();
  return new Response(NO_BODY.has(status) ? null : (Readable.toWeb(reply) as ReadableStream), { status, headers });
}

async function send(url: URL, init: FetchOptions, redirects = 0): Promise<http.IncomingMessage> {
  const { request } = url.protocol === "https:" ? await import("node:https") : http;
  const options = {
    method: init.method ?? "GET",
    headers: Object.fromEntries(init.headers instanceof Headers ? init.headers : new Headers(init.headers)),
    signal: init.signal ?? undefined,
  };
  const reply = await new Promise<http.IncomingMessage>((resolve, reject) => {
    let response: http.IncomingMessage | undefined;
    const outgoing = request(url, options, (incoming) => {
      response = incoming;
      resolve(incoming);
    });
    if (init.idleMs) outgoing.setTimeout(init.idleMs, () => (response ?? outgoing).destroy(new IdleTimeout("idle")));
    outgoing.on("error", reject).end(init.body ?? undefined);
  });

  // Credentials go along, so only a redirect within the same origin is followed.
  const follows = init.redirect !== "manual" && (reply.statusCode === 307 || reply.statusCode === 308);
  const next = follows && new URL(reply.headers.location ?? "", url);
  if (next && next.origin === url.origin && redirects < MAX_REDIRECTS) {
    reply.resume();
    return send(next, init, redirects + 1);
  }
  return reply;
}

/** @throws UserError as soon as it is known to be longer than `maxBytes`. */
export async function readBody(
  response: Pick<Response, "body"> & { headers: Pick<Headers, "get"> },
  maxBytes: number,
): Promise<Buffer> {
  const tooLarge = new UserError(`The download is larger than the limit of ${formatBytes(maxBytes)}.`);
  if (Number(response.headers.get("content-length")) > maxBytes) throw tooLarge;
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
