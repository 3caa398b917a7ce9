import type { Message, UserFromGetMe } from "grammy/types";
import { isCommandName, parseCommand } from "../../base/commands.ts";
import { afterWakeWord } from "../chat/wake-words.ts";
import { GENERAL } from "./address.ts";
import type { Place } from "./place.ts";
import { type Options, wakeWords } from "./settings.ts";

/** So that anyone can see what there is, and refuse. */
const FOR_EVERYONE = ["help", "deny"];

export type Passage =
  | { kind: "addressed" }
  /** In a group that the bot serves, and not said to it. */
  | { kind: "overheard" }
  | { kind: "ignored"; why: string };

/** The names after each `@` of a mention or a command, in lower case. The bot's id stands for a mention without one. */
function mentionsIn({ text, caption, entities, caption_entities }: Message): string[] {
  return (entities ?? caption_entities ?? []).flatMap((entity) => {
    if (entity.type === "text_mention") return String(entity.user.id);
    const word = (text ?? caption ?? "").slice(entity.offset, entity.offset + entity.length);
    const isNamed = entity.type === "mention" || entity.type === "bot_command";
    return (isNamed && word.split("@")[1]?.toLowerCase()) || [];
  });
}

/** Whether a message is meant for this bot. Who may write to it is decided apart. */
export function gate(pieces: readonly Message[], place: Place, me: UserFromGetMe, options: Options): Passage {
  const ignored = (why: string): Passage => ({ kind: "ignored", why });
  const { chatId, topicId = GENERAL, isGroup } = place;
  const [first] = pieces;
  const mentions = pieces.flatMap(mentionsIn);
  const isMentioned = mentions.some((name) => name === me.username?.toLowerCase() || name === String(me.id));

  if (place.userId === String(me.id)) return ignored("it is the bot's own");
  if (first?.from?.is_bot && !first.sender_chat) {
    const isWelcome = options.allow_bots === "all" || (options.allow_bots === "mentions" && isMentioned);
    if (!isWelcome) return ignored(`it is from a bot, and allow_bots is ${options.allow_bots}`);
  }
  if (!isGroup) return { kind: "addressed" };
  if (options.allowed_topics.length > 0 && !options.allowed_topics.includes(topicId))
    return ignored(`topic ${topicId} is not in allowed_topics`);
  if (place.topicId && options.ignored_threads.includes(topicId))
    return ignored(`topic ${topicId} is in ignored_threads`);
  if (options.exclusive_bot_mentions && !isMentioned && mentions.some((name) => name.endsWith("bot")))
    return ignored("it is addressed to another bot");
  const isServed =
    options.allowed_chats.length === 0 || options.allowed_chats.some((id) => id === chatId || id === "*");
  if (!isServed && !(options.guest_mode && isMentioned)) return ignored("the group is not in allowed_chats");

  const replied = first?.reply_to_message;
  const isAddressed =
    !options.require_mention ||
    options.free_response_chats.includes(chatId) ||
    isMentioned ||
    // Every message in a topic is a reply to its creation.
    (replied?.from?.id === me.id && !replied.forum_topic_created) ||
    hasWakeWord(pieces, options);
  return { kind: isAddressed ? "addressed" : "overheard" };
}

function hasWakeWord(pieces: readonly Message[], options: Options): boolean {
  const text = pieces.map(({ text, caption }) => text ?? caption ?? "").join("\n");
  return afterWakeWord(text, wakeWords(options)) !== undefined;
}

/** Why this sender may not use a command. Once admins are named, the others have only the commands listed for them. */
export function objectionTo(command: string, { userId, isGroup }: Place, options: Options): string | undefined {
  const forGroups = (own: string[], general: string[]): string[] => (isGroup && own.length > 0 ? own : general);
  const admins = forGroups(options.group_allow_admin_from, options.allow_admin_from);
  if (admins.length === 0 || admins.includes(userId) || !isCommandName(command)) return undefined;
  const listed = forGroups(options.group_user_allowed_commands, options.user_allowed_commands);
  const open = new Set([
    ...listed.flatMap((name) => parseCommand(name.replace(/^\/?/, "/"))?.name ?? []),
    ...FOR_EVERYONE,
  ]);
  if (open.has(command)) return undefined;
  return `/${command} is for admins here. You can use ${Array.from(open, (name) => `/${name}`).join(", ")}.`;
}
