import OpenAI from "openai";
import type {
  Response,
  ResponseCreateParamsStreaming,
  ResponseInputContent,
  ResponseInputItem,
  ResponseOutputItem,
} from "openai/resources/responses/responses";
import type { Message, ModelReply, UserMessage } from "../../base/messages.ts";
import type { Endpoint } from "../endpoint.ts";
import { type Call, streamCut, type Wire } from "../exchange.ts";
import { faultFromBody, ProviderFault } from "../faults.ts";
import { toDataUrl } from "../images.ts";
import { separateReasoning, toToolCall } from "../reply.ts";
import { cacheKey } from "./cache.ts";
import { seal, unseal } from "./sealed.ts";

export const wire: Wire = async (call, exchange) => {
  const client = new OpenAI({ ...exchange.clientOptions, baseURL: call.endpoint.urls[0] });
  const stream = await client.responses.create(buildBody(call));
  const items: ResponseOutputItem[] = [];
  let deltas = "";
  let final: Response | undefined;
  for await (const event of stream) {
    exchange.alive();
    if (event.type === "response.output_item.done") items.push(event.item);
    else if (event.type === "response.output_text.delta") {
      deltas += event.delta;
      call.onText?.(event.delta);
    } else if (event.type === "response.completed" || event.type === "response.incomplete") final = event.response;
    else if (event.type === "response.failed")
      throw faultFromBody(undefined, JSON.stringify({ error: event.response.error }));
    else if (event.type === "error") throw faultFromBody(undefined, JSON.stringify(event));
  }
  if (!final) throw streamCut();
  // Some servers leave the final output empty, having sent it all as events.
  return toReply(call.endpoint, final, final.output?.length ? final.output : items, deltas);
};

function buildBody(call: Call): ResponseCreateParamsStreaming {
  const { endpoint, request } = call;
  // Other models answer 400 to the reasoning fields.
  const reasons = /gpt-5|codex|^o\d/.test(endpoint.model);
  const effort = endpoint.effort === "max" ? "xhigh" : endpoint.effort;
  const tools = request.tools.map((tool) => ({ type: "function" as const, ...tool, strict: false }));
  return {
    model: endpoint.model,
    instructions: request.system,
    input: request.messages.flatMap((message) => toItems(message, call)),
    store: false,
    ...cacheKey(call),
    ...(tools.length > 0 ? { tools } : {}),
    ...(endpoint.maxTokens ? { max_output_tokens: endpoint.maxTokens } : {}),
    ...(reasons ? { include: ["reasoning.encrypted_content"] } : {}),
    ...(reasons && effort ? { reasoning: { effort } } : {}),
    ...endpoint.extraBody,
    stream: true,
  };
}

function toItems(message: Message, call: Call): ResponseInputItem[] {
  if (message.role === "user") return [{ role: "user", content: toContent(message) }];
  if (message.role === "tool") return [{ type: "function_call_output", call_id: message.callId, output: message.text }];
  return [
    ...unseal<ResponseInputItem>(call, message),
    ...(message.text.trim() ? [{ role: "assistant" as const, content: message.text }] : []),
    ...message.toolCalls.map(({ id, name, arguments: text }) => ({
      type: "function_call" as const,
      call_id: id,
      name,
      arguments: text,
    })),
  ];
}

function toContent({ text, images }: UserMessage): string | ResponseInputContent[] {
  if (!images?.length) return text;
  const shown = images.map((image) => ({ type: "input_image", image_url: toDataUrl(image), detail: "auto" }) as const);
  return text.trim() ? [{ type: "input_text", text }, ...shown] : shown;
}

function toReply(endpoint: Endpoint, final: Response, output: ResponseOutputItem[], deltas: string): ModelReply {
  const content = output.flatMap((item) => (item.type === "message" ? item.content : []));
  const refusal = content.find((part) => part.type === "refusal")?.refusal;
  if (refusal || final.incomplete_details?.reason === "content_filter") {
    throw new ProviderFault("policy", `the provider's content filter refused the request. ${refusal ?? ""}`.trim());
  }
  const text = content.map((part) => (part.type === "output_text" ? part.text : "")).join("") || deltas;
  const thoughts = output.filter((item) => item.type === "reasoning");
  const summary = thoughts.flatMap((item) => (item.summary ?? []).map((part) => part.text)).join("\n");
  // Without its id, because nothing is stored that the id could refer to.
  const encrypted = thoughts.flatMap(({ type, summary, encrypted_content }) =>
    encrypted_content ? [{ type, summary, encrypted_content }] : [],
  );
  const calls = output.filter((item) => item.type === "function_call");
  const toolCalls = calls.map((item) => toToolCall(item.call_id, item.name, item.arguments));
  return {
    message: { role: "assistant", ...separateReasoning(text, summary), toolCalls, ...seal(endpoint, encrypted) },
    cutShort: final.status === "incomplete",
    usage: final.usage && {
      input: final.usage.input_tokens,
      output: final.usage.output_tokens,
      cached: final.usage.input_tokens_details?.cached_tokens,
    },
  };
}
