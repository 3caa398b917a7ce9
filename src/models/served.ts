import { messageOf, rootCause } from "../base/errors.ts";
import { fetchFor } from "../base/fetch.ts";
import { parseJsonObject } from "../base/json.ts";
import { asMapping } from "../base/records.ts";
import { formatDuration, SECOND } from "../base/time.ts";
import type { Endpoint } from "./endpoint.ts";
import { headersFor } from "./exchange.ts";
import { faultFromBody, ProviderFault } from "./faults.ts";

/**
 * The model ids that the provider says it serves.
 * @throws ProviderFault
 */
export async function listServedModels(endpoint: Endpoint, limitMs: number = 10 * SECOND): Promise<string[]> {
  const base = endpoint.urls[0];
  // Anthropic's list has pages of 20 unless it is asked for more.
  const url =
    endpoint.wire === "anthropic_messages" ? `${base.replace(/\/v1$/, "")}/v1/models?limit=1000` : `${base}/models`;
  const signal = AbortSignal.timeout(limitMs);
  try {
    const response = await fetchFor(endpoint.env)(url, { headers: headersFor(endpoint), signal });
    const text = await response.text();
    if (!response.ok) throw faultFromBody(response.status, text);
    const models = parseJsonObject(text)?.data;
    if (!Array.isArray(models)) throw new ProviderFault("not_found", "the answer is no list of models; check base_url");
    const ids = models.map((model) => String(asMapping(model).id));
    return endpoint.family === "gemini" ? ids.map((id) => id.replace(/^models\//, "")) : ids;
  } catch (cause) {
    if (cause instanceof ProviderFault) throw cause;
    const why = signal.aborted ? `no answer within ${formatDuration(limitMs)}` : messageOf(rootCause(cause));
    throw new ProviderFault("network", `the connection to ${new URL(base).host} failed: ${why}`, { cause });
  }
}
