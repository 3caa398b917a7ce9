import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { sendJson } from "./http.js";
import { Recording } from "./signals.js";

export const BOT_TOKEN = "1000000001:test-telegram-token-0000000000";
export const BOT_NAME = "test_kerux_bot";
/** Who writes unless a test says otherwise. Allow them with TELEGRAM_ALLOWED_USERS=42. */
export const USER = 42;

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

class Refusal extends Error {
  constructor(status, description, parameters) {
    super(description);
    Object.assign(this, { status, description, parameters });
  }
}

function refuseIf(isWrong, description) {
  if (isWrong) throw new Refusal(400, `Bad Request: ${description}`);
}

/** JSON, or a form whose files become `{ name, bytes }`. grammY's forms are too loose for `Response.formData`. */
function readBody(bytes, type = "") {
  const read = (text) => (/^(-?\d+|true|false|\{".*|\[["{\]].*)$/s.test(text) ? JSON.parse(text) : text);
  if (type.includes("x-www-form-urlencoded"))
    return Object.fromEntries([...new URLSearchParams(String(bytes))].map(([key, text]) => [key, read(text)]));
  const [, boundary] = type.split("boundary=");
  if (!boundary) return bytes.length > 0 ? JSON.parse(bytes) : {};
  const fields = {};
  for (const part of `\r\n${bytes.toString("latin1")}`.split(`\r\n--${boundary}`).slice(1, -1)) {
    const end = part.indexOf("\r\n\r\n");
    const [, key, name] = /name="(.*?)"(?:;filename=([^;\r]*))?/.exec(Buffer.from(part.slice(0, end), "latin1"));
    const content = Buffer.from(part.slice(end + 4), "latin1");
    fields[key] = name ? { name, bytes: content } : /^[-\d{]/.test(content) ? JSON.parse(content) : String(content);
  }
  const attached = ([key, value]) => [key, fields[String(value).replace("attach://", "")] ?? value];
  return Object.fromEntries(Object.entries(fields).map(attached));
}

const person = (id) => (typeof id === "object" ? id : { id, is_bot: false, first_name: `User${id}` });
const UPLOADS = {
  sendPhoto: "photo",
  sendVideo: "video",
  sendAudio: "audio",
  sendVoice: "voice",
  sendDocument: "document",
};

/**
 * The Bot API, with its rules on tokens, offsets, rival pollers, webhooks, markup, buttons and sizes.
 *
 * It records in `calls` each try to send and each probe of the doctor's, in `messages` what was delivered, in `polls`
 * each getUpdates, and in `chores` the other calls of a gateway. `intercept(body)` for sends, `interceptPoll(body)`
 * and `interceptChore(body)` may return `{ status, description, parameters }` or `{ status, html }` to fail a call.
 */
class Telegram {
  calls = new Recording();
  messages = new Recording();
  polls = new Recording();
  chores = new Recording();
  intercept = () => undefined;
  interceptPoll = () => undefined;
  interceptChore = () => undefined;
  token = BOT_TOKEN;
  webhookInfo = { url: "", pending_update_count: 0 };
  /** The updates that no poll has confirmed. */
  pending = [];
  nextUpdateId = 5000;
  /** Contents by file id. */
  files = new Map();
  #nextMessageId = 1;
  #waitingPoll;

  get me() {
    return { id: Number.parseInt(this.token, 10), is_bot: true, first_name: "Kerux", username: BOT_NAME };
  }

  /** A user writes, and the message is returned. A negative `chat` is a group. Other fields are the Bot API's. */
  write(text, options) {
    const message = this.compose(text, options);
    this.push({ message });
    return message;
  }

  compose(text, { from = USER, chat = person(from).id, topic, ...fields } = {}) {
    const entities = Array.from((text ?? "").matchAll(/^\/\w+(@\w+)?|(?<!\S)@\w+/g), ({ 0: word, index }) => {
      return { type: word[0] === "/" ? "bot_command" : "mention", offset: index, length: word.length };
    });
    const hasMedia = ["photo", "document", "video"].some((kind) => kind in fields);
    return {
      message_id: this.#nextMessageId++,
      date: Math.floor(Date.now() / 1000),
      from: person(from),
      ...this.#place(chat, topic),
      ...(text && (hasMedia ? { caption: text, caption_entities: entities } : { text, entities })),
      ...fields,
    };
  }

  /** Writes, and resolves with the next message that the bot sends. */
  ask(text, options) {
    const reply = this.messages.nth(this.messages.items.length + 1);
    this.write(text, options);
    return reply;
  }

  /** A user presses the button with this label, under one of `messages`. */
  press({ reply_markup, message_id, chat_id, message_thread_id }, label, { from = USER } = {}) {
    const { callback_data: data } = reply_markup.inline_keyboard.flat().find(({ text }) => text === label);
    const message = { message_id, date: 1, from: this.me, ...this.#place(chat_id, message_thread_id) };
    return this.push({ callback_query: { id: `q${this.nextUpdateId}`, from: person(from), message, data } });
  }

  /** Stores a file, and gives what a message's `document`, or one size of its `photo`, says of it. */
  file(content, fields = {}) {
    const file_id = `file${this.files.size}`;
    this.files.set(file_id, Buffer.from(content));
    return { file_id, file_unique_id: file_id, file_size: Buffer.byteLength(content), ...fields };
  }

  push(fields) {
    const update = { update_id: this.nextUpdateId++, ...fields };
    this.pending.push(update);
    // Updates of one moment arrive in one batch.
    setImmediate(() => this.#waitingPoll?.answer());
    return update;
  }

  /** Resolves once a poll has confirmed every update. */
  drained() {
    return this.polls.until(() => this.pending.length === 0);
  }

  #place(id, topic) {
    const group = { type: "supergroup", title: "The Group", ...(topic && { is_forum: true }) };
    const chat = { id, ...(id > 0 ? { type: "private" } : group) };
    return { chat, ...(topic > 1 && { message_thread_id: topic, is_topic_message: true }) };
  }

  async handle({ url: path, method: verb, headers }, bytes, response) {
    const [, isFile, token, method] = /^(\/file)?\/bot(\d+:[\w-]+)\/(.*)$/.exec(path) ?? [];
    const body = readBody(bytes, headers["content-type"]);
    const isSend = method === "sendMessage" || method in UPLOADS;
    const call = { ...body, method: isFile ? "download" : method, path, at: Date.now() };
    const isCall = isSend || (verb === "GET" && !isFile);
    const isPoll = method === "getUpdates";
    // A poll is recorded once it has had its effect.
    if (!isPoll) (isCall ? this.calls : this.chores).add(call);
    try {
      if (!token || !(isFile || isSend || isPoll || method in this.#methods)) throw new Refusal(404, "Not Found");
      if (token !== this.token) throw new Refusal(401, "Unauthorized");
      const fault = await (isSend
        ? this.intercept(body)
        : isPoll
          ? this.interceptPoll(body)
          : this.interceptChore(call));
      if (fault) throw Object.assign(new Refusal(), fault);
      if (isFile) return response.end(this.files.get(method.replace("documents/", "")));
      const result = isSend ? this.#send(call) : isPoll ? this.#poll(call, response) : this.#methods[method](body);
      sendJson(response, 200, { ok: true, result: (await result) ?? true });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { status, description, parameters, html } = error;
      if (isPoll) this.polls.add({ ...call, refused: status });
      if (html) response.writeHead(status, { "content-type": "text/html" }).end(html);
      else sendJson(response, status, { ok: false, error_code: status, description, parameters });
    }
  }

  #methods = {
    getMe: () => this.me,
    getWebhookInfo: () => this.webhookInfo,
    deleteWebhook: (body) => this.#methods.setWebhook({ ...body, url: "" }),
    setWebhook: ({ url, secret_token, drop_pending_updates }) => {
      refuseIf(url && !url.startsWith("https://"), "bad webhook: An HTTPS URL must be provided for webhook");
      refuseIf(secret_token && !/^[\w-]{1,256}$/.test(secret_token), "secret token contains unallowed characters");
      if (drop_pending_updates) this.pending = [];
      this.webhookInfo.url = url;
    },
    getFile: ({ file_id }) => {
      refuseIf(!this.files.has(file_id), "invalid file_id");
      refuseIf(this.files.get(file_id).length > 20 * 1024 * 1024, "file is too big");
      // A server in local mode gives a path on its own disk.
      return { file_id, file_path: file_id.startsWith("/") ? file_id : `documents/${file_id}` };
    },
    setMyCommands: ({ commands }) => {
      refuseIf(commands.length > 100, "BOT_COMMANDS_TOO_MUCH");
      refuseIf(
        commands.some(({ command }) => !/^[a-z0-9_]{1,32}$/.test(command)),
        "BOT_COMMAND_INVALID",
      );
      refuseIf(
        commands.some(({ description }) => !/^.{1,256}$/.test(description)),
        "command description is invalid",
      );
    },
    sendChatAction: ({ message_thread_id }) => refuseIf(message_thread_id === 1, "message thread not found"),
    answerCallbackQuery: ({ text = "" }) => refuseIf(text.length > 200, "MESSAGE_TOO_LONG"),
    editMessageReplyMarkup: () => undefined,
    setMessageReaction: () => undefined,
  };

  #poll(call, response) {
    const { offset = 0, limit = 100, timeout = 0 } = call;
    if (this.webhookInfo.url) throw new Refusal(409, "Conflict: can't use getUpdates method while webhook is active");
    this.pending =
      offset < 0 ? this.pending.slice(offset) : this.pending.filter(({ update_id }) => update_id >= offset);
    this.#waitingPoll?.terminate();
    return new Promise((resolve, reject) => {
      const end = (settle) => () => {
        clearTimeout(timer);
        if (this.#waitingPoll === poll) this.#waitingPoll = undefined;
        settle();
      };
      const poll = {
        answer: end(() => resolve(this.pending.slice(0, limit))),
        terminate: end(() => reject(new Refusal(409, "Conflict: terminated by other getUpdates request"))),
      };
      const timer = setTimeout(poll.answer, this.pending.length > 0 ? 0 : timeout * 1000);
      this.#waitingPoll = poll;
      response.on("close", poll.answer);
      this.polls.add(call);
    });
  }

  #send({ method, path: _, ...body }) {
    const buttons = body.reply_markup?.inline_keyboard.flat() ?? [];
    refuseIf(
      buttons.some(({ callback_data }) => Buffer.byteLength(callback_data) > 64),
      "BUTTON_DATA_INVALID",
    );
    refuseIf(
      buttons.some(({ text }) => !text?.isWellFormed()),
      "button text is invalid",
    );
    refuseIf(body.message_thread_id === 1, "message thread not found");
    const kind = UPLOADS[method];
    const content = kind ? { kind, file: this.#upload(kind, body[kind]) } : { sent: body.text, text: this.#text(body) };
    const message_id = this.#nextMessageId++;
    this.messages.add({ ...body, ...content, message_id, at: Date.now() });
    const chat = { id: body.chat_id, type: body.chat_id > 0 ? "private" : "supergroup" };
    return { message_id, chat, date: Math.floor(Date.now() / 1000), text: content.text };
  }

  #text(body) {
    const text = body.parse_mode === "HTML" ? readTelegramHtml(body.text) : body.text;
    refuseIf(text instanceof Error, `can't parse entities: ${text.message}`);
    refuseIf(!text.isWellFormed(), "text must be encoded in UTF-8");
    refuseIf(!text.trim(), "message text is empty");
    refuseIf(text.length > 4096, "message is too long");
    return text;
  }

  #upload(kind, file) {
    refuseIf(!file?.bytes?.length, "file must be non-empty");
    if (file.bytes.length > (kind === "photo" ? 10 : 50) * 1024 * 1024)
      throw new Refusal(413, "Request Entity Too Large");
    refuseIf(
      kind === "photo" && !/^(ffd8ff|89504e47|52494646)/.test(file.bytes.toString("hex", 0, 4)),
      "IMAGE_PROCESS_FAILED",
    );
    return file;
  }
}

export async function startTelegram(options = {}) {
  const telegram = Object.assign(new Telegram(), options);
  const server = createServer({ keepAliveTimeout: 60_000 }, async (request, response) => {
    const bytes = await buffer(request).catch((error) => {
      // A gateway that was killed mid-request.
      if (error.code !== "ECONNRESET") throw error;
    });
    if (bytes) await telegram.handle(request, bytes, response);
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  const { port } = server.address();
  const url = `http://127.0.0.1:${port}`;
  const close = () => {
    server.closeAllConnections();
    server.close();
  };
  return Object.assign(telegram, { port, url, baseUrl: `${url}/bot`, close });
}
