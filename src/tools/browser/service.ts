import { buffer } from "node:stream/consumers";
import { messageOf, rootCause, UserError } from "../../base/errors.ts";
import { type Env, fetchFor } from "../../base/fetch.ts";
import { asMapping, type Mapping } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { formatDuration } from "../../base/time.ts";

/** A request to a browser service. It is plain data, so that another process can send it. */
export interface ServiceRequest {
  service: string;
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: Mapping | undefined;
}

/** The service answered, and said no. */
export class Refusal extends UserError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

const HINTS: Record<number, string> = {
  401: "Its key is wrong or missing.",
  402: "The account's plan or credit does not cover it.",
  403: "Its key is wrong, or may not do this.",
  429: "Too many browsers are open there, or requests came too fast. Try again later.",
};

/** @throws UserError */
export async function send(request: ServiceRequest, env: Env, limitMs: number): Promise<Buffer> {
  const { service, method, url, headers, body } = request;
  const signal = AbortSignal.timeout(Math.ceil(limitMs));
  try {
    const response = await fetchFor(env)(url, {
      method,
      signal,
      redirect: "manual",
      headers: body ? { ...headers, "content-type": "application/json" } : headers,
      body: body && JSON.stringify(body),
    });
    const bytes = response.body ? await buffer(response.body) : Buffer.alloc(0);
    if (response.ok) return bytes;
    const { status } = response;
    const hint = HINTS[status] ?? "";
    throw new Refusal(`${service} answered HTTP ${status}: ${oneLine(String(bytes), 400)} ${hint}`.trim(), status);
  } catch (cause) {
    if (cause instanceof Refusal) throw cause;
    const why = signal.aborted ? `no answer came within ${formatDuration(limitMs)}` : messageOf(rootCause(cause));
    throw new UserError(`${service} could not be reached at ${new URL(url).host}: ${why}`, { cause });
  }
}

/** @throws UserError */
export async function ask(request: ServiceRequest, env: Env, limitMs: number): Promise<Mapping> {
  const text = String(await send(request, env, limitMs));
  try {
    return asMapping(JSON.parse(text));
  } catch (cause) {
    throw new UserError(`${request.service} did not answer in JSON. Check its address.`, { cause });
  }
}

/** Ends something at the service. That it has ended already is no failure. */
export async function release(request: ServiceRequest, env: Env): Promise<void> {
  try {
    await send(request, env, 10_000);
  } catch (error) {
    if (!(error instanceof Refusal && [404, 410].includes(error.status))) throw error;
  }
}
