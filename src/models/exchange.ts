import { Readable } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { messageOf, rootCause } from "../base/errors.ts";
import { type Fetch, fetchPlain, IdleTimeout } from "../base/fetch.ts";
import { parseJsonObject } from "../base/json.ts";
import type { ModelReply } from "../base/messages.ts";
import { retryAfter } from "../base/network.ts";
import { isMapping } from "../base/records.ts";
import { oneLine } from "../base/text.ts";
import { formatDuration } from "../base/time.ts";
import { VERSION } from "../base/version.ts";
import { type Endpoint, hostOf, type ModelRequest } from "./endpoint.ts";
import { faultFromBody, ProviderFault, type Reason } from "./faults.ts";

/** Something that a provider has refused in a request, and that the next try leaves out. */
export type Workaround =
  "no_sealed_reasoning" | "plain_schemas" | "no_usage" | "no_default_max_tokens" | "no_cache" | "alternate_roles";

export interface Call {
  endpoint: Endpoint;
  request: ModelRequest;
  workarounds: ReadonlySet<Workaround>;
  /** Hears the reply's text as it arrives, inline reasoning included. */
  onText?: ((piece: string) => void) | undefined;
}

/** One protocol: builds the request, and reads the stream into a reply. */
export type Wire = (call: Call, exchange: Exchange) => Promise<ModelReply>;

/** Built here and not by the SDKs, which would add what they find in `process.env`. */
export function headersFor(endpoint: Endpoint): Record<string, string> {
  const key = endpoint.key?.value ?? "no-key-required";
  const common = { "content-type": "application/json", accept: "application/json", "user-agent": `kerux/${VERSION}` };
  const bearer = { ...common, authorization: `Bearer ${key}` };
  if (endpoint.wire !== "anthropic_messages") {
    return endpoint.family === "openrouter"
      ? { ...bearer, "http-referer": "http://localhost", "x-title": "Kerux" }
      : bearer;
  }
  const version = { "anthropic-version": "2023-06-01" };
  if (/^sk-ant-(?!api)/.test(key)) return { ...bearer, ...version, "anthropic-beta": "oauth-2025-04-20" };
  const takesBearer = /minimax|azure/.test(`${endpoint.family} ${hostOf(endpoint)}`);
  return takesBearer ? { ...bearer, ...version } : { ...common, ...version, "x-api-key": key };
}

/** One HTTP request to a model: its time limits, and the one place where its failure is classed. */
export class Exchange {
  readonly #abort = new AbortController();
  #staleTimer: NodeJS.Timeout | undefined;
  #fault: ProviderFault | undefined;
  status: number | undefined;

  constructor(private readonly endpoint: Endpoint) {}

  /** What the SDK clients are made with. Retries, time limits and credentials are ours. */
  get clientOptions(): { apiKey: string; maxRetries: 0; timeout: number; logLevel: "off"; fetch: Fetch } {
    const fetch: Fetch = async (url, init) => new Response(await this.post(String(url), String(init?.body)));
    return { apiKey: "unused", maxRetries: 0, timeout: this.endpoint.limits.requestMs, logLevel: "off", fetch };
  }

  /** A wire calls this for each event of the stream. */
  alive(): void {
    this.#staleTimer?.refresh();
  }

  /** @throws ProviderFault, or the signal's reason. */
  async run(wire: Wire, call: Call, signal: AbortSignal): Promise<ModelReply> {
    signal.throwIfAborted();
    const { requestMs, staleMs } = this.endpoint.limits;
    const stop = (): void => this.#abort.abort();
    const giveUp = (message: string, reason: Reason = "network"): void => {
      this.#fault ??= new ProviderFault(reason, message);
      stop();
    };
    const { limit } = call.request;
    const own = limit && limit.ms < requestMs ? limit : undefined;
    const { ms, setting } = own ?? { ms: requestMs, setting: "request_timeout_seconds" };
    const overall = setTimeout(() => giveUp(`timed out after ${formatDuration(ms)} (${setting})`, own && "slow"), ms);
    this.#staleTimer = setTimeout(() => giveUp(stalled(staleMs)), staleMs);
    signal.addEventListener("abort", stop);
    try {
      return await wire(call, this);
    } catch (error) {
      // A stream that was left unread would keep its socket.
      stop();
      signal.throwIfAborted();
      throw this.#fault ?? this.#classify(error);
    } finally {
      clearTimeout(overall);
      clearTimeout(this.#staleTimer);
      signal.removeEventListener("abort", stop);
    }
  }

  /** Sends the request, and gives the bytes of its event stream. */
  async post(url: string, json: string): Promise<AsyncIterable<Uint8Array>> {
    try {
      const { env, limits } = this.endpoint;
      const init = { method: "POST", body: wellFormed(json), headers: headersFor(this.endpoint) };
      const { status, headers, body } = await fetchPlain(env, url, {
        ...init,
        signal: this.#abort.signal,
        idleMs: limits.readMs,
      });
      this.status = status;
      if (status >= 300) throw faultFromBody(status, await readText(body), retryAfter(headers));
      const isInOnePiece = /json|html/.test(headers.get("content-type") ?? "");
      return isInOnePiece ? Readable.from([Buffer.from(this.#asStream(await readText(body)))]) : body;
    } catch (error) {
      // The SDKs wrap what their fetch throws, and sometimes drop it.
      this.#fault ??= this.#classify(error);
      throw error;
    }
  }

  /** For a server that answers in one piece although it was asked to stream. */
  #asStream(text: string): string {
    if (/^\s*(data|event):/.test(text)) return text;
    const whole = parseJsonObject(text);
    if (whole?.error) throw faultFromBody(undefined, text);
    if (whole?.choices) return `data: ${JSON.stringify(whole)}\n\n`;
    const message = `the answer is no ${this.endpoint.wire} stream; check base_url and api_mode. It began: ${oneLine(text, 120)}`;
    throw new ProviderFault("not_found", message);
  }

  #classify(error: unknown): ProviderFault {
    if (error instanceof ProviderFault) return error;
    // Both SDKs raise an error event of the stream with the provider's object on `error`.
    if (error instanceof Error && "error" in error && error.error) {
      return faultFromBody(undefined, JSON.stringify(isMapping(error.error) ? error.error : { error: error.error }));
    }
    const cause = rootCause(error);
    if (cause instanceof IdleTimeout) return new ProviderFault("network", stalled(this.endpoint.limits.readMs));
    if (cause instanceof SyntaxError)
      return new ProviderFault("server", "the stream held something that is not JSON", { cause });
    return new ProviderFault(
      "network",
      `the connection to ${new URL(this.endpoint.urls[0]).host} failed: ${messageOf(cause)}`,
      { cause },
    );
  }
}

/** Half a surrogate pair, as a cut through an emoji leaves, would make Anthropic refuse every later request. */
function wellFormed(json: string): string {
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? "\uFFFD" : found));
}

function stalled(ms: number): string {
  return `timed out: the stream stalled for ${formatDuration(ms)} (stale_timeout_seconds)`;
}

export function streamCut(): ProviderFault {
  return new ProviderFault("network", "the stream ended before the reply was complete");
}
