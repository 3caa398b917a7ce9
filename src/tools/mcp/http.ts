import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import {
  isJSONRPCRequest,
  type RequestId,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { messageOf, UserError } from "../../base/errors.ts";
import { type Fetch, fetchFor, proxiesFor } from "../../base/fetch.ts";
import { formatBytes } from "../../base/text.ts";
import { expandTilde } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import type { OpenEntry, ServerConfig } from "./entries.ts";
import { MAX_MESSAGE_BYTES } from "./limits.ts";

/** The code of the error that stands in for a reply whose stream ended without it. No server uses it. */
export const CUT_OFF = -1_000_001;

export async function httpTransport({ transport, config }: OpenEntry, settings: Settings): Promise<Transport> {
  const url = new URL(config.url ?? "");
  const usesOwnTls = url.protocol === "https:" && (config.ssl_verify !== true || config.client_cert);
  const fetch = limited(usesOwnTls ? await fetchWithTls(url, config, settings) : fetchFor(settings.env));
  const options = { fetch, requestInit: { headers: config.headers } };
  if (transport === "sse") return new SSEClientTransport(url, options);
  return failingLostReplies(new StreamableHTTPClientTransport(url, options));
}

/** The library would leave such a request waiting for its time limit. */
function failingLostReplies(transport: StreamableHTTPClientTransport): Transport {
  const unanswered = new Set<RequestId | undefined>();
  const send = transport.send.bind(transport);
  // The client calls this listener before its own.
  transport.onmessage = (message) => {
    if (!("method" in message)) unanswered.delete(message.id);
  };
  transport.send = async (message, options) => {
    if (!isJSONRPCRequest(message)) return send(message, options);
    const { id } = message;
    const error = { code: CUT_OFF, message: "Its reply broke off." };
    const onRequestStreamEnd = (): void => {
      if (unanswered.has(id)) transport.onmessage?.({ jsonrpc: "2.0", id, error });
    };
    unanswered.add(id);
    try {
      await send(message, { ...options, onRequestStreamEnd });
    } catch (failure) {
      unanswered.delete(id);
      throw failure;
    }
  };
  return transport;
}

function limited(fetch: Fetch): Fetch {
  return async (url, init) => {
    // All of a connection's requests share one signal.
    if (init?.signal) setMaxListeners(0, init.signal);
    const response = await fetch(url, init);
    if (init?.method !== "POST" || !response.body) return response;
    let bytes = 0;
    const counter = new TransformStream<Uint8Array>({
      transform(chunk, controller) {
        bytes += chunk.length;
        if (bytes > MAX_MESSAGE_BYTES) throw new Error(`It sent more than ${formatBytes(MAX_MESSAGE_BYTES)}.`);
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(counter), {
      status: response.status,
      headers: [...response.headers],
    });
  };
}

async function fetchWithTls(url: URL, config: ServerConfig, { env, home }: Settings): Promise<Fetch> {
  const read = async (key: string, path: string | undefined): Promise<Buffer | undefined> => {
    try {
      return path === undefined ? undefined : await readFile(resolve(home.dir, expandTilde(path)));
    } catch (cause) {
      throw new UserError(`Its ${key} cannot be read: ${messageOf(cause)}`, { cause });
    }
  };
  const { ssl_verify, client_cert: [cert, key = config.client_key ?? cert, passphrase] = [] } = config;
  const tls = {
    rejectUnauthorized: ssl_verify !== false,
    ca: await read("ssl_verify", typeof ssl_verify === "string" ? ssl_verify : undefined),
    cert: await read("client_cert", cert),
    key: await read("client_key", key),
    passphrase,
  };
  const { Agent, EnvHttpProxyAgent, fetch } = await import("undici");
  const proxies = proxiesFor(env, url);
  const options = { connect: tls, headersTimeout: 0, bodyTimeout: 0 };
  const dispatcher = proxies ? new EnvHttpProxyAgent({ ...options, ...proxies, requestTls: tls }) : new Agent(options);
  return (to, init) => fetch(String(to), { ...(init as object), dispatcher }) as unknown as Promise<Response>;
}
