import { InputFile } from "grammy/web";
import { MINUTE } from "../../base/time.ts";
import { type OutgoingFile, readOutgoing } from "../chat/media.ts";
import type { Address, SendContext } from "../outlet.ts";
import { whereTo } from "./address.ts";
import { callApi, refusalIn } from "./client.ts";
import type { TextPart } from "./format.ts";
import { paceOf } from "./pace.ts";
import type { TelegramPart } from "./parts.ts";
import { botOf, optionsOf } from "./settings.ts";
import type { Call } from "./types.ts";

export { toParts } from "./parts.ts";

const BAD_MARKUP = /can't parse entities|entit(y|ies)_\w+|wrong http url|url host is empty/i;
/** A refusal of the file as a photo, video or sound, and not of the chat or topic. */
const BAD_MEDIA = /photo|image|video|audio|voice|animation|file/i;
const PHOTO_LIMIT = 10_000_000;
const UPLOAD_TIME = 5 * MINUTE;

type Envelope = ReturnType<typeof envelopeOf>;

function envelopeOf(address: Address, { replyTo, keyboard }: TelegramPart) {
  return {
    ...whereTo(address),
    ...(replyTo && { reply_parameters: { message_id: replyTo, allow_sending_without_reply: true } }),
    ...(keyboard && { reply_markup: { inline_keyboard: keyboard } }),
  };
}

export async function sendPart(address: Address, part: TelegramPart, context: SendContext): Promise<void> {
  const send = (envelope: Envelope): Promise<void> =>
    "file" in part ? sendFile(envelope, part.file, context) : sendText(envelope, part, context);
  try {
    await send(envelopeOf(address, part));
  } catch (error) {
    const movedTo = refusalIn(error)?.parameters.migrate_to_chat_id;
    if (!movedTo) throw error;
    const news = `Telegram chat ${address.chat_id} is now ${movedTo}. The reply goes there; update the id in the settings.`;
    context.log.warn(news, { turn: context.turnId });
    await send({ ...envelopeOf(address, part), chat_id: movedTo });
  }
}

async function paced(envelope: Envelope, context: SendContext, call: Call<unknown>, limitMs?: number): Promise<void> {
  const { settings, signal, cluster } = context;
  const pace = paceOf(settings);
  const chat = String(envelope.chat_id);
  await pace.wait(chat, signal, cluster && { cluster, bot: botOf(settings) });
  await context.requireClaim?.();
  try {
    await callApi(settings, signal, call, limitMs);
  } catch (error) {
    pace.note(chat, error);
    throw error;
  }
}

async function sendText(envelope: Envelope, { text, html }: TextPart, context: SendContext): Promise<void> {
  const message = {
    ...envelope,
    ...(html ? { text: html, parse_mode: "HTML" as const } : { text }),
    ...(optionsOf(context.settings).disable_link_previews && { link_preview_options: { is_disabled: true } }),
  };
  try {
    await paced(envelope, context, (api, signal) => api.sendMessage(message, signal));
  } catch (error) {
    const why = refusedFor(error, BAD_MARKUP);
    if (!html || !why) throw error;
    context.log.warn(`Telegram refused the markup, so the part is sent as plain text: ${why}`, {
      turn: context.turnId,
    });
    await sendText(envelope, { text }, context);
  }
}

async function sendFile(envelope: Envelope, file: OutgoingFile, context: SendContext): Promise<void> {
  const bytes = await readOutgoing(file, context);
  // grammY writes the name into a header unquoted.
  const input = new InputFile(bytes, file.name.replace(/[^\p{L}\p{N}._+-]+/gu, "_"));
  const kind = file.kind === "image" && bytes.length > PHOTO_LIMIT ? "document" : file.kind;
  const calls: Record<OutgoingFile["kind"], Call<unknown>> = {
    image: (api, signal) => api.sendPhoto({ ...envelope, photo: input }, signal),
    video: (api, signal) => api.sendVideo({ ...envelope, video: input }, signal),
    audio: (api, signal) => api.sendAudio({ ...envelope, audio: input }, signal),
    voice: (api, signal) => api.sendVoice({ ...envelope, voice: input }, signal),
    document: (api, signal) => api.sendDocument({ ...envelope, document: input }, signal),
  };
  try {
    await paced(envelope, context, calls[kind], UPLOAD_TIME);
  } catch (error) {
    const why = refusedFor(error, BAD_MEDIA);
    if (kind === "document" || !why) throw error;
    context.log.warn(`Telegram refused the ${kind}, so it is sent as a document: ${why}`, { turn: context.turnId });
    await sendFile(envelope, { ...file, kind: "document" }, context);
  }
}

/** Telegram's words, when it answered 400 with this complaint. */
function refusedFor(error: unknown, complaint: RegExp): string | undefined {
  const refusal = refusalIn(error);
  return refusal?.error_code === 400 && complaint.test(refusal.description) ? refusal.description : undefined;
}
