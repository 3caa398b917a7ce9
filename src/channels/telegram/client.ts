import { buffer, text as readText } from "node:stream/consumers";
import { Api, type ApiClientOptions, GrammyError, HttpError } from "grammy/web";
import { Fault } from "../../base/errors.ts";
import { type Fetch, fetchFor, fetchPlain } from "../../base/fetch.ts";
import { parseJsonObject } from "../../base/json.ts";
import { retryAfter } from "../../base/network.ts";
import { memoize } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { LONGEST_TIMER, SECOND } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import { withinSendLimit } from "../send-limit.ts";
import { botOf, missingSetup, proxyVariables, tokenOf } from "./settings.ts";
import type { Call, Signal } from "./types.ts";

const envOf = memoize(proxyVariables);

export const transportFor = (settings: Settings): Fetch => fetchFor(envOf(settings));

const apiFor = memoize((settings: Settings): Api => {
  // grammY reads every answer as JSON, which would hide the status of a proxy's error page.
  const fetch = async (...[url, init = {}]: Parameters<Fetch>): Promise<Pick<Response, "json">> => {
    const body = init.body instanceof ReadableStream ? await buffer(init.body) : init.body;
    const reply = await fetchPlain(envOf(settings), String(url), { ...init, body: body ?? null });
    const text = await readText(reply.body);
    const answer = parseJsonObject(text);
    const wait = retryAfter(reply.headers);
    const stand = {
      ok: false,
      error_code: reply.status,
      description: oneLine(settings.mask(text), 200) || "no explanation was given",
    };
    const parameters = wait === undefined ? {} : { retry_after: wait / SECOND };
    return { json: async () => ({ parameters, ...stand, ...answer }) };
  };
  return new Api(tokenOf(settings) ?? "", {
    buildUrl: (_root, _token, method) => `${botOf(settings)}/${method}`,
    // Each call has a limit of its own.
    timeoutSeconds: Math.floor(LONGEST_TIMER / SECOND),
    fetch,
  } as ApiClientOptions);
});

/**
 * One call to the Bot API, under a time limit.
 * @throws Fault
 */
export function callApi<T>(settings: Settings, signal: AbortSignal, call: Call<T>, limitMs?: number): Promise<T> {
  const run = async (limit: AbortSignal): Promise<T> => {
    const missing = missingSetup(settings);
    if (missing) throw new Fault("operator", missing, tokenOf(settings) ? {} : { finding: "telegram.token_invalid" });
    try {
      return await call(apiFor(settings).raw, limit as Signal);
    } catch (error) {
      if (error instanceof GrammyError) throw classify(error, settings);
      throw error instanceof HttpError ? error.error : error;
    }
  };
  return withinSendLimit("Telegram", signal, run, limitMs);
}

/** Telegram's own answer, when the fault is one. */
export function refusalIn(error: unknown): GrammyError | undefined {
  return error instanceof Fault && error.cause instanceof GrammyError ? error.cause : undefined;
}

function classify(cause: GrammyError, { mask }: Settings): Fault {
  const { error_code: status, parameters } = cause;
  const message = `Telegram answered HTTP ${status}: ${mask(cause.description)}`;
  // 404 is what a malformed token gets.
  if (status === 401 || status === 404) {
    const advice = "Check TELEGRAM_BOT_TOKEN and any base_url";
    return new Fault("operator", `${message}. ${advice}.`, { status, cause, finding: "telegram.token_invalid" });
  }
  // That includes a deleted topic: its reply must not land in the main chat instead.
  if (status === 400 || status === 403 || status === 413) return new Fault("permanent", message, { status, cause });
  const retryAfterMs = parameters.retry_after && parameters.retry_after * SECOND;
  return new Fault("transient", message, { status, cause, retryAfterMs });
}
