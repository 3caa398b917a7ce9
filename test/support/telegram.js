import { sendJson, serve } from "./http.js";
import { Recording } from "./signals.js";

export const BOT_TOKEN = "1000000001:test-telegram-token-0000000000";

const TAGS = new Set(["b", "i", "u", "s", "a", "code", "pre", "blockquote"]);
const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"' };

/** The text that Telegram would show, or an Error where the Bot API's rules refuse the markup. */
export function readTelegramHtml(html) {
  const open = [];
  let text = "";
  for (const [token, closing, tag, entity] of html.matchAll(
    /<(\/?)([a-z]+)(?: (?:href|class)="[^"<>]*")?>|&(\w+);|./gs,
  )) {
    if (tag && !TAGS.has(tag)) return new Error(`Unsupported start tag "${tag}"`);
    if (tag && closing) {
      if (open.pop() !== tag) return new Error("Unmatched end tag");
    } else if (tag) {
      const isInCode = open.includes("code") || (open.includes("pre") && tag !== "code");
      if (isInCode || open.includes(tag)) return new Error(`"${tag}" cannot be nested here`);
      open.push(tag);
    } else if (entity ? !ENTITIES[entity] : "<>&".includes(token)) return new Error(`Unescaped ${token}`);
    else text += entity ? ENTITIES[entity] : token;
  }
  return open.length > 0 ? new Error("Can't find end tag") : text;
}

/**
 * The Bot API's `sendMessage` and its two safe probes, with its limits on tokens, markup and length.
 * `intercept(body)` may return `{ status, description, parameters }` or `{ status, html }` to fail a call.
 */
export async function startTelegram({ intercept = () => undefined } = {}) {
  const telegram = { calls: new Recording(), messages: new Recording(), intercept, token: BOT_TOKEN };
  telegram.webhookInfo = { url: "", pending_update_count: 0 };
  const server = await serve(async ({ path, body }, response) => {
    const fail = (status, description, parameters) =>
      sendJson(response, status, { ok: false, error_code: status, description, parameters });
    telegram.calls.add({ ...body, path, at: Date.now() });
    if (!/^\/bot\d+:[\w-]+\/(sendMessage|getMe|getWebhookInfo)$/.test(path)) return fail(404, "Not Found");
    if (!path.startsWith(`/bot${telegram.token}/`)) return fail(401, "Unauthorized");
    if (path.endsWith("/getMe")) return sendJson(response, 200, { ok: true, result: { id: 1, is_bot: true } });
    if (path.endsWith("/getWebhookInfo")) return sendJson(response, 200, { ok: true, result: telegram.webhookInfo });
    const fault = await telegram.intercept(body);
    if (fault?.html) return response.writeHead(fault.status, { "content-type": "text/html" }).end(fault.html);
    if (fault) return fail(fault.status, fault.description, fault.parameters);

    const text = body.parse_mode === "HTML" ? readTelegramHtml(body.text) : body.text;
    if (text instanceof Error) return fail(400, `Bad Request: can't parse entities: ${text.message}`);
    if (!text.isWellFormed()) return fail(400, "Bad Request: text must be encoded in UTF-8");
    if (!text.trim()) return fail(400, "Bad Request: message text is empty");
    if (text.length > 4096) return fail(400, "Bad Request: message is too long");
    telegram.messages.add({ ...body, sent: body.text, text, at: Date.now() });
    sendJson(response, 200, { ok: true, result: { message_id: telegram.messages.items.length, text } });
  });
  return Object.assign(telegram, server, { baseUrl: `${server.url}/bot` });
}
