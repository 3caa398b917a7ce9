import { Api, type ApiClientOptions, GrammyError, HttpError } from "grammy/web";
import { Fault } from "../../base/errors.ts";
import { type Fetch, fetchFor } from "../../base/fetch.ts";
import { parseJsonObject } from "../../base/json.ts";
import { retryAfter } from "../../base/network.ts";
import { memoize } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import type { Address, SendContext } from "../outlet.ts";
import { withinSendLimit } from "../send-limit.ts";
import { botApiBase } from "./address.ts";
import type { TelegramPart } from "./format.ts";

export { splitForTelegram } from "./format.ts";

const BAD_MARKUP = /can't parse entities|entit(y|ies)_\w+|wrong http url|url host is empty/i;

const apiFor = memoize(({ config, env, mask }: Settings): Api => {
  const { token = "", extra } = config.platforms.telegram;
  const transport = fetchFor(extra.proxy_url ? { HTTP_PROXY: extra.proxy_url } : env);
  // grammY reads every answer as JSON, which would hide the status of a proxy's error page.
  const fetch = async (...[url, init]: Parameters<Fetch>): Promise<Pick<Response, "json">> => {
    const response = await transport(url, init);
    const text = await response.text();
    const answer = parseJsonObject(text);
    const wait = retryAfter(response.headers);
    const stand = {
      ok: false,
      error_code: response.status,
      description: mask(oneLine(text, 200)) || "no explanation was given",
    };
    const parameters = wait === undefined ? {} : { retry_after: wait / SECOND };
    return { json: async () => ({ parameters, ...stand, ...answer }) };
  };
  const base = botApiBase(extra.base_url);
  return new Api(token, {
    buildUrl: (_root, _token, method) => `${base}${token}/${method}`,
    fetch,
  } as ApiClientOptions);
});

export function sendPart(
  address: Address,
  part: TelegramPart,
  { settings, log, turnId, signal }: SendContext,
): Promise<void> {
  const options = {
    ...(address.thread_id ? { message_thread_id: Number(address.thread_id) } : {}),
    ...(settings.config.platforms.telegram.extra.disable_link_previews
      ? { link_preview_options: { is_disabled: true } }
      : {}),
  };
  const original = address.chat_id ?? "";

  const send = async (chat: string, html: string | undefined, limit: AbortSignal): Promise<void> => {
    try {
      const id = Number.isSafeInteger(Number(chat)) ? Number(chat) : chat;
      await apiFor(settings).sendMessage(
        id,
        html ?? part.text,
        html ? { ...options, parse_mode: "HTML" } : options,
        limit as Parameters<Api["getMe"]>[0],
      );
    } catch (error) {
      if (!(error instanceof GrammyError)) throw error instanceof HttpError ? error.error : error;
      const movedTo = error.parameters.migrate_to_chat_id;
      if (html && error.error_code === 400 && BAD_MARKUP.test(error.description)) {
        log.warn(`Telegram refused the markup, so the part is sent as plain text: ${error.description}`, {
          turn: turnId,
        });
        return send(chat, undefined, limit);
      }
      if (movedTo && chat === original) {
        log.warn(`Telegram chat ${chat} is now ${movedTo}. The reply goes there; update the route's chat_id.`, {
          turn: turnId,
        });
        return send(String(movedTo), html, limit);
      }
      throw classify(error, settings);
    }
  };
  return withinSendLimit("Telegram", signal, (limit) => send(original, part.html, limit));
}

function classify(error: GrammyError, { mask }: Settings): Fault {
  const { error_code: status, parameters } = error;
  const message = `Telegram answered HTTP ${status}: ${mask(error.description)}`;
  // 404 is what a malformed token gets.
  if (status === 401 || status === 404) {
    const advice = "Check TELEGRAM_BOT_TOKEN and any base_url";
    return new Fault("operator", `${message}. ${advice}.`, { status, finding: "telegram.token_invalid" });
  }
  // That includes a deleted topic: its reply must not land in the main chat instead.
  if (status === 400 || status === 403) return new Fault("permanent", message, { status });
  return new Fault("transient", message, {
    status,
    retryAfterMs: parameters.retry_after && parameters.retry_after * SECOND,
  });
}
