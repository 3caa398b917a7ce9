import { COMMANDS, type CommandName, isCommandName, parseCommand } from "../../base/commands.ts";
import { DAY } from "../../base/time.ts";
import { milliseconds } from "../../home/fields.ts";
import { newTurnId } from "../../ledger/ids.ts";
import type { Acceptance } from "../../ledger/intake.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import { headOf, openTurns } from "../../ledger/order.ts";
import { plainRequest } from "../../ledger/posts.ts";
import { closeQuestion } from "../../ledger/questions.ts";
import { adoptTurns } from "../../ledger/runners.ts";
import type { Db, NewTurn, Target, TurnRequest } from "../../ledger/types.ts";
import type { ChannelProfile } from "../inlet.ts";
import { answerIn, type Pressed, questionsFor } from "./answers.ts";

const KEY_LIFE = 7 * DAY;
const SET_FOR_SESSION: readonly CommandName[] = ["model", "yolo"];

/** A message from someone who is allowed to write. */
export interface ChatMessage {
  platform: string;
  /** The platform's id for it. A message with a known id is a repeat. */
  id: string;
  conversation: string;
  text: string;
  /** As it arrived. */
  payload: Uint8Array;
  /** Where replies go. None when the caller watches the turn. */
  target?: Target | undefined;
  /** It is the press of a button. */
  pressed?: Pressed | undefined;
  /** Answers it with this text, in the conversation's order, and calls no model. */
  reply?: string | undefined;
  /** Kerux wrote it, so it is never the answer to a question. */
  isNotice?: boolean;
  /** Attachments, skills, overrides and the like. */
  request?: Partial<TurnRequest> | undefined;
}

/**
 * Stores a chat message as a turn, a command or the answer to a question.
 * @param alongside is committed with a message that is new, such as the channel's cursor.
 */
export async function acceptChat(
  { ledger, intake, settings, log }: Pick<ChannelProfile, "ledger" | "intake" | "settings" | "log">,
  message: ChatMessage,
  alongside?: (tx: Db) => Promise<void>,
): Promise<Acceptance & { turnId: string }> {
  const { platform, conversation, text } = message;
  const targets = message.target ? [message.target] : [];
  const turn: NewTurn = {
    ...{ id: newTurnId(), source: platform, route: "chat", key: message.id, deliveryId: message.id, conversation },
    ...{ kind: "agent", payload: message.payload, keyLifeMs: KEY_LIFE },
    maxAgeMs: milliseconds(settings.config.gateway.max_age),
    request: {
      ...plainRequest(text, targets),
      session: { resets: true },
      audience: { conversation, targets },
      command: parseCommand(text),
      ...message.request,
    },
  };
  const acceptance = await intake.accept(turn, async (tx) => {
    await alongside?.(tx);
    if (ledger.runner) await adoptTurns(tx, ledger, conversation);
    return place(tx, ledger, turn, message);
  });
  const turnId = acceptance.kind === "duplicate" ? acceptance.original.id : turn.id;
  if (acceptance.kind === "accepted") log.info("Message accepted", { turn: turnId, platform, delivery: message.id });
  return { ...acceptance, turnId };
}

/** Decided in the message's own commit, because it depends on what the conversation is waiting for. */
async function place(tx: Db, ledger: Ledger, turn: NewTurn, message: ChatMessage): Promise<NewTurn> {
  const { conversation, request } = turn;
  const outOfOrder = { conversation: turn.id };
  if (message.reply) return { ...turn, kind: "deliver_only", request: { ...request, text: message.reply } };
  if (message.isNotice) return turn;

  const questions = await questionsFor(tx, ledger, conversation);
  const answer = answerIn({ ...message, command: request.command, hasFiles: !!request.attachments?.length }, questions);
  if (answer) {
    if (answer.to) await closeQuestion(tx, answer.to, answer.value);
    const targets = answer.receipt ? request.targets : [];
    return {
      ...turn,
      ...outOfOrder,
      kind: "deliver_only",
      request: { ...request, text: answer.receipt ?? "", targets },
    };
  }
  const name = request.command && isCommandName(request.command.name) ? request.command.name : undefined;
  if (name && COMMANDS[name].urgent) {
    const jumps = await jumpsQueue(tx, ledger.profile, conversation, name);
    return { ...turn, ...(jumps ? outOfOrder : {}), kind: "command" };
  }
  // The user has moved on, and must not wait an hour for the question to expire.
  for (const question of questions)
    if (name || question.kind === "clarify") await closeQuestion(tx, question, undefined);
  // `/retry` and skills are turns of the agent.
  return name && name !== "retry" ? { ...turn, kind: "command" } : turn;
}

async function jumpsQueue(tx: Db, profile: string, conversation: string, name: CommandName): Promise<boolean> {
  const head = await headOf(tx, profile, conversation);
  // In an idle conversation it keeps its place, so that the next message finds it done.
  if (!head) return false;
  if (!SET_FOR_SESSION.includes(name) || head.state === "waiting") return true;
  // Ahead of a queued `/new`, it would be spent on the session that is about to end.
  return !(await openTurns(tx, profile, conversation).where("kind", "=", "command").limit(1).executeTakeFirst());
}
