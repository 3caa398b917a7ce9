import { createParser } from "eventsource-parser";
import type { Message, ModelReply, Usage, UserMessage } from "../../base/messages.ts";
import type { Mapping } from "../../base/records.ts";
import type { Endpoint } from "../endpoint.ts";
import { type Call, streamCut, type Wire } from "../exchange.ts";
import { faultFromBody, ProviderFault } from "../faults.ts";
import { toDataUrl } from "../images.ts";
import { separateReasoning, toToolCall } from "../reply.ts";
import { cacheKey, cacheMarks } from "./cache.ts";
import {
  systemRole,
  vendorFields,
  wantsReasoningBack,
  wantsThoughtSignatures,
  withoutPatterns,
} from "./chat-quirks.ts";

/** A delta as servers really send it, which is more than OpenAI documents. */
interface Delta {
  content?: string | { type?: string; text?: string; thinking?: string | { text?: string }[] }[] | null;
  refusal?: string | null;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: { text?: string; summary?: string }[] | null;
  tool_calls?: ToolDelta[] | null;
}

interface ToolDelta {
  index?: number;
  id?: string;
  function?: { name?: string; arguments?: unknown };
  extra_content?: unknown;
}

interface Chunk {
  done?: true;
  error?: unknown;
  choices?: { delta?: Delta; message?: Delta; finish_reason?: string | null }[];
  usage?: Counts | null;
}

interface Counts {
  prompt_tokens?: number;
  completion_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number | null } | null;
  /** DeepSeek's and Kimi's names for it. */
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
}

// Not through OpenAI's client, which hides [DONE]: all that some servers send to show that a reply is whole.
export const wire: Wire = async (call, exchange) => {
  const reader = new ChunkReader(call.onText);
  const events = createParser({
    onEvent({ data }) {
      exchange.alive();
      const chunk: Chunk = data.startsWith("[DONE]") ? { done: true } : JSON.parse(data);
      if (chunk.error) throw faultFromBody(undefined, data);
      reader.add(chunk);
    },
  });
  const decoder = new TextDecoder();
  const stream = await exchange.post(`${call.endpoint.urls[0]}/chat/completions`, JSON.stringify(buildBody(call)));
  for await (const bytes of stream) events.feed(decoder.decode(bytes, { stream: true }));
  return reader.reply();
};

function buildBody(call: Call): Mapping {
  const { endpoint, request, workarounds } = call;
  const tools = request.tools.map((tool) => ({
    type: "function",
    function: workarounds.has("plain_schemas") ? { ...tool, parameters: withoutPatterns(tool.parameters) } : tool,
  }));
  const marks = cacheMarks(call);
  const system = request.system.trim() ? [{ role: systemRole(endpoint), content: request.system }] : [];
  return {
    model: endpoint.model,
    messages: [
      ...system.map((message) => marked(message, marks?.mark)),
      ...request.messages.map((message) =>
        marked(toChatMessage(message, endpoint), marks?.ends.has(message) ? marks.mark : undefined),
      ),
    ],
    ...cacheKey(call),
    ...(tools.length > 0 ? { tools } : {}),
    ...(workarounds.has("no_usage") ? {} : { stream_options: { include_usage: true } }),
    ...vendorFields(call),
    stream: true,
  };
}

/** OpenRouter takes a cache mark on a text part, and not on the message. */
function marked(message: Mapping, mark: Mapping | undefined): Mapping {
  if (!mark) return message;
  const { content } = message;
  const parts: Mapping[] = Array.isArray(content) ? content : [{ type: "text", text: content }];
  return { ...message, content: parts.map((part) => (part.type === "text" ? { ...part, ...mark } : part)) };
}

function toChatMessage(message: Message, endpoint: Endpoint): Mapping {
  if (message.role === "user") return { role: "user", content: toContent(message) };
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content: message.text };
  const calls = message.toolCalls.map(({ id, name, arguments: text, extraContent }) => ({
    id,
    type: "function",
    function: { name, arguments: text },
    extra_content: wantsThoughtSignatures(endpoint) ? extraContent : undefined,
  }));
  return {
    role: "assistant",
    content: message.text.trim() ? message.text : null,
    tool_calls: calls.length > 0 ? calls : undefined,
    reasoning_content: wantsReasoningBack(endpoint) ? message.reasoning || " " : undefined,
  };
}

function toContent({ text, images }: UserMessage): string | Mapping[] {
  if (!images?.length) return text;
  const shown = images.map((image) => ({ type: "image_url", image_url: { url: toDataUrl(image) } }));
  return text.trim() ? [{ type: "text", text }, ...shown] : shown;
}

function toUsage(counts: Counts): Usage {
  const cached = counts.prompt_tokens_details?.cached_tokens ?? counts.prompt_cache_hit_tokens ?? counts.cached_tokens;
  return { input: counts.prompt_tokens ?? 0, output: counts.completion_tokens ?? 0, cached };
}

class ChunkReader {
  #text = "";
  #reasoning = "";
  #refusal = "";
  #finish: string | undefined;
  #usage: Usage | undefined;
  /** [DONE], or a last chunk that holds only the usage, also shows that the stream is whole. */
  #sawTrailer = false;
  readonly #calls: (ToolDelta & { name?: string | undefined; text: string })[] = [];

  constructor(private readonly onText: Call["onText"]) {}

  add({ choices, usage, done }: Chunk): void {
    const choice = choices?.[0];
    if (usage) this.#usage = toUsage(usage);
    this.#sawTrailer = done || (!!usage && !choice) || !!choice?.message;
    this.#finish = choice?.finish_reason || this.#finish;
    const delta = choice?.delta ?? choice?.message ?? {};
    const details = delta.reasoning_details?.map((detail) => detail.text ?? detail.summary ?? "").join("");
    this.#reasoning += delta.reasoning_content || delta.reasoning || details || "";
    this.#refusal += delta.refusal ?? "";
    for (const block of Array.isArray(delta.content) ? delta.content : [{ text: delta.content ?? "" }]) {
      const { thinking = "" } = block;
      this.#reasoning += typeof thinking === "string" ? thinking : thinking.map((part) => part.text ?? "").join("");
      this.#text += block.text ?? "";
      if (block.text) this.onText?.(block.text);
    }
    for (const piece of delta.tool_calls ?? []) this.#addToolPiece(piece);
  }

  #addToolPiece(piece: ToolDelta): void {
    // Some servers give every call the same index, or none. A new id then marks a new call.
    let call = this.#calls.findLast(({ index }) => index === piece.index);
    if (!call || (piece.id && call.id && piece.id !== call.id)) {
      call = { ...piece, text: "" };
      this.#calls.push(call);
    }
    const written = piece.function?.arguments ?? "";
    call.name ||= piece.function?.name;
    call.extra_content ??= piece.extra_content;
    call.text += typeof written === "string" ? written : JSON.stringify(written);
  }

  reply(): ModelReply {
    if (this.#finish === "content_filter" || this.#refusal) {
      throw new ProviderFault("policy", `the provider's content filter refused the request. ${this.#refusal}`.trim());
    }
    if (this.#finish === "error" || !(this.#finish || this.#sawTrailer)) throw streamCut();
    const toolCalls = this.#calls.map(({ id, name, text, extra_content }) => ({
      ...toToolCall(id, name, text),
      ...(extra_content ? { extraContent: extra_content } : {}),
    }));
    return {
      message: { role: "assistant", ...separateReasoning(this.#text, this.#reasoning), toolCalls },
      cutShort: this.#finish === "length",
      usage: this.#usage,
    };
  }
}
