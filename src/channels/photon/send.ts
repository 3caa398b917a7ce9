import { createHash } from "node:crypto";
import { type AdvancedIMessage, IMessageError, type Message } from "@photon-ai/advanced-imessage/grpc";
import { Status } from "nice-grpc-common";
import { Fault } from "../../base/errors.ts";
import type { Settings } from "../../home/settings.ts";
import { type OutgoingFile, readOutgoing } from "../chat/media.ts";
import type { Address, SendContext } from "../outlet.ts";
import { withinSendLimit } from "../send-limit.ts";
import { UPLOAD_LIMIT, unlessAborted, withConnection } from "./connection.ts";
import type { TextPart } from "./format.ts";
import { isGroup } from "./handles.ts";
import type { Project } from "./project.ts";
import { tokensOf } from "./tokens.ts";

export type PhotonPart = TextPart | { file: OutgoingFile };

type Send = (chat: string) => Promise<Message>;

export async function sendPart(
  project: Project,
  { chat_id: chat = "", line }: Address,
  part: PhotonPart,
  context: SendContext,
): Promise<void> {
  const { settings, partId, signal } = context;
  // A retry that goes to another chat must not be taken for a repeat.
  const clientMessageId = `${partId}.${createHash("sha256").update(chat).digest("hex").slice(0, 8)}`;
  const deliver = async (client: AdvancedIMessage): Promise<void> => {
    const send: Send =
      "file" in part
        ? await upload(client, part.file, await readOutgoing(part.file, context), clientMessageId)
        : (to) => sendText(client, to, part, clientMessageId, settings);
    try {
      const { sendErrorCode } = await openingChat(client, chat, send);
      if (sendErrorCode) throw new Fault("permanent", `Apple did not deliver the message (error ${sendErrorCode}).`);
    } catch (error) {
      // An earlier try arrived, and its answer was lost.
      if (!(error instanceof IMessageError && error.code === "duplicateMessage")) throw error;
    }
  };
  await withinSendLimit(
    "Photon",
    signal,
    (limit) => unlessAborted(limit, withConnection(tokensOf(project, settings.env), line, deliver)),
    "file" in part ? UPLOAD_LIMIT : undefined,
  );
}

async function upload(
  client: AdvancedIMessage,
  file: OutgoingFile,
  data: Buffer,
  clientMessageId: string,
): Promise<Send> {
  const { attachment } = await client.attachments.upload({ fileName: file.name, data });
  // Messages plays a voice note only in its own formats. Other audio goes as a file.
  const isAudioMessage = file.kind === "voice" && /\.m4a$/i.test(file.name);
  return (chat) => client.messages.sendAttachment(chat, attachment.guid, { clientMessageId, isAudioMessage });
}

/** A dedicated line has no chat with someone until it makes one. */
async function openingChat(client: AdvancedIMessage, chat: string, send: Send): Promise<Message> {
  try {
    return await send(chat);
  } catch (error) {
    if (!(error instanceof IMessageError && error.code === "chatNotFound") || isGroup(chat)) throw error;
    return send((await client.chats.create([chat.replace("any;-;", "")])).chat.guid);
  }
}

async function sendText(
  client: AdvancedIMessage,
  chat: string,
  { text, styles }: TextPart,
  clientMessageId: string,
  { config }: Settings,
): Promise<Message> {
  const formatting = config.platforms.photon.extra.markdown ? styles : [];
  try {
    return await client.messages.sendText(chat, text, { clientMessageId, formatting });
  } catch (error) {
    // Photon is known to fail on styled text that holds a URL. With the same id, the text cannot arrive twice.
    const mayBeStyles =
      error instanceof IMessageError && [Status.INVALID_ARGUMENT, Status.INTERNAL].includes(error.grpcCode);
    if (formatting.length === 0 || !mayBeStyles) throw error;
    return client.messages.sendText(chat, text, { clientMessageId });
  }
}

export function setTyping(project: Project, { env }: Settings, address: Address, isTyping: boolean): Promise<void> {
  const { chat_id = "", line } = address;
  return withConnection(tokensOf(project, env), line, (client) => client.chats.setTyping(chat_id, isTyping));
}
