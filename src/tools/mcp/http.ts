import { setMaxListeners } from "node:events";
import {
  isJSONRPCRequest,
  type RequestId,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { type Fetch, fetchFor } from "../../base/fetch.ts";
import { formatBytes } from "../../base/text.ts";
import type { Settings } from "../../home/settings.ts";
import type { OpenEntry } from "./entries.ts";
import { MAX_MESSAGE_BYTES } from "./limits.ts";

/** The code of the error that stands in for a reply whose stream ended without it. No server uses it. */
export const CUT_OFF = -1_000_001;

export async function httpTransport({ transport, config }: OpenEntry, settings: Settings): Promise<Transport> {
  const url = new URL(config.url ?? "");
  const usesOwnTls = url.protocol === "https:" && (config.ssl_verify !== true || config.client_cert);
  const fetch = limited(
    usesOwnTls ? await (await import("./tls.ts")).fetchWithTls(url, config, settings) : fetchFor(settings.env),
  );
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
    // All of a connection's requests share one signal. On Node 20, a limit of 0 would make undici throw.
    if (init?.signal) setMaxListeners(Number.POSITIVE_INFINITY, init.signal);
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
