import type { AttachmentInfo, Message } from "@photon-ai/advanced-imessage/grpc";
import { isCommandName, parseCommand } from "../../base/commands.ts";
import { Fault } from "../../base/errors.ts";
import { formatBytes, oneLine } from "../../base/text.ts";
import { formatDuration, MINUTE } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import type { Db } from "../../ledger/types.ts";
import { reportFullBacklog } from "../backlog.ts";
import { acceptChat, type ChatMessage } from "../chat/accept.ts";
import { screenSender } from "../chat/access.ts";
import { conversationOf } from "../chat/conversation.ts";
import { afterWakeWord } from "../chat/wake-words.ts";
import type { ChannelProfile } from "../inlet.ts";
import { accessRules } from "./access.ts";
import { toAttachment } from "./attachments.ts";
import { chatGuidOf, isGroup, normalHandle } from "./handles.ts";
import { wakeWordsOf } from "./mentions.ts";
import type { Received } from "./stream.ts";

const LATE_AFTER = 10 * MINUTE;
/** Stands in the text for each attachment. */
const OBJECT_MARK = "\uFFFC";

export interface Arrival {
  event: Received;
  line: { id: string; number?: string | undefined };
  /** A reply must then name the line that it leaves by. */
  isOneOfMany: boolean;
}

/** Stores a message, or decides that it is not for the agent. @throws when it has to be offered again. */
export async function takeMessage(
  profile: ChannelProfile,
  { event, line, isOneOfMany }: Arrival,
  alongside: (tx: Db) => Promise<void>,
): Promise<void> {
  profile.refresh();
  const { settings, log } = profile;
  const { message } = event;
  const chatId = event.chatGuid || (message.chatGuids[0] ?? "");
  const inGroup = isGroup(chatId);
  const userId = message.sender?.address || event.actor?.address || (inGroup ? "" : (chatId.split(";")[2] ?? ""));
  const skip = (why: string): void => log.info(`iMessage left out: ${why}`, { delivery: message.guid, chat: chatId });
  if (!isFromPerson(message)) return skip("it is a tapback or a notice of the system.");
  const text = inGroup ? addressedText(message, line.number, settings) : textOf(message);
  if (text === undefined) return skip("it does not mention the agent.");

  const sender = { platform: "photon", userId, userName: userId, chatId, isGroup: inGroup };
  const verdict = await screenSender(profile, sender, accessRules(settings));
  if (verdict.kind === "denied" && !verdict.reply) return;
  const chatType = inGroup ? "group" : "dm";
  const address = { chat_id: chatGuidOf(chatId) ?? chatId, ...(isOneOfMany && { line: line.id }) };
  const chat: ChatMessage = {
    ...{ platform: "photon", id: message.guid, text, payload: Buffer.from(JSON.stringify(event)) },
    conversation: conversationOf({ platform: "photon", chatType, chatId, userId }, settings),
    target: { channel: "photon", address },
    ...(verdict.kind === "denied" ? { reply: verdict.reply } : contentOf(event, text, line.id, settings)),
  };
  if ((await acceptChat(profile, chat, alongside)).kind !== "full") return;
  reportFullBacklog(profile);
  throw new Fault("operator", "The backlog is full (gateway.max_backlog), so new messages stay with Photon for now.");
}

/** An automatic reply is left out too, or two machines could answer each other for ever. */
function isFromPerson(message: Message): boolean {
  const { itemType, isSystemMessage, isServiceMessage, isAutoReply, reactionTargetGuid } = message;
  return itemType === "normal" && !(isSystemMessage || isServiceMessage || isAutoReply || reactionTargetGuid);
}

function textOf({ subject, content }: Message): string {
  const parts = [subject, content.text?.replaceAll(OBJECT_MARK, ""), content.miniApp?.url];
  return parts.flatMap((part) => part?.trim() || []).join("\n");
}

/** What a message in a group says to the agent. Undefined when it is not meant for it. */
function addressedText(message: Message, number: string | undefined, settings: Settings): string | undefined {
  const text = textOf(message);
  if (!settings.config.platforms.photon.extra.require_mention) return text;
  const own = normalHandle(number ?? message.destinationCallerId?.replace(/^[ep]:/i, "") ?? "");
  const isMentioned = !!own && message.content.mentions.some(({ address }) => normalHandle(address) === own);
  // With no buttons, a bare /approve has to count.
  const isCommand = isCommandName(parseCommand(text)?.name ?? "");
  return afterWakeWord(text, wakeWordsOf(settings)) ?? (isMentioned || isCommand ? text : undefined);
}

function contentOf(
  { message, occurredAt }: Received,
  text: string,
  lineId: string,
  { config }: Settings,
): Pick<ChatMessage, "reply" | "request"> {
  const limit = config.platforms.photon.extra.max_attachment_bytes;
  const files = message.content.attachments.filter(({ isHidden }) => !isHidden);
  const fits = ({ totalBytes }: AttachmentInfo): boolean => totalBytes <= limit;
  const attachments = files.filter(fits).map((file) => toAttachment(file, lineId));
  const refusals = files
    .filter((file) => !fits(file))
    .map(
      ({ fileName, totalBytes }) =>
        `The file "${oneLine(fileName, 80)}" (${formatBytes(totalBytes)}) was not fetched, because the limit is ${formatBytes(limit)}.`,
    );
  if (!text && attachments.length === 0)
    return { reply: refusals.join("\n") || "I cannot read this kind of message. Send text, a photo or a file." };
  const age = Date.now() - occurredAt.getTime();
  const notices = [
    ...refusals.map((refusal) => `${refusal} Tell the user.`),
    ...(age > LATE_AFTER ? [`This message was sent ${formatDuration(age)} ago, and has only now arrived.`] : []),
  ];
  return { request: { notices, ...(attachments.length > 0 && { attachments }) } };
}
