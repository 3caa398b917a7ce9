import type { AssistantMessage } from "../../base/messages.ts";
import { type Endpoint, labelOf } from "../endpoint.ts";
import type { Call } from "../exchange.ts";

export function seal(endpoint: Endpoint, items: unknown[]): Pick<AssistantMessage, "sealed"> {
  return items.length > 0 ? { sealed: { endpoint: labelOf(endpoint), items } } : {};
}

/** The message's signed reasoning, if this endpoint made it and has not refused it. */
export function unseal<T>({ endpoint, workarounds }: Call, { sealed }: AssistantMessage): T[] {
  return sealed?.endpoint === labelOf(endpoint) && !workarounds.has("no_sealed_reasoning") ? (sealed.items as T[]) : [];
}
