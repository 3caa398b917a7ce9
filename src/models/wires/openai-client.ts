import OpenAI from "openai";
import type { Endpoint } from "../endpoint.ts";
import type { Exchange } from "../exchange.ts";

export function openAiClient(endpoint: Endpoint, exchange: Exchange): OpenAI {
  return new OpenAI({ ...exchange.clientOptions, baseURL: endpoint.urls[0] });
}
