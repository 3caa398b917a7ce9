import { randomUUID } from "node:crypto";
import type { Mapping } from "../../base/records.ts";
import { maskKeyShapes } from "../../base/secrets.ts";
import { runningGateway } from "../../home/owner.ts";
import { homeOf } from "../../home/paths.ts";
import type { Settings } from "../../home/settings.ts";
import { jobTurnId } from "../../ledger/ids.ts";
import { readEntry, readStory } from "../../ledger/inbox.ts";
import { outcomesOf } from "../../ledger/outbox.ts";
import { findRequest } from "../../ledger/requests.ts";
import { answerIn } from "../../ledger/steps.ts";
import type { Db, Turn, TurnState } from "../../ledger/types.ts";

// A turn as its sender may see it: no prompt, no address, and no reply but the accepted one.

export type TurnView = Mapping & { state: TurnState };

/** 122 random bits. */
export function newReceipt(): string {
  return randomUUID();
}

export async function readReceipt(db: Db, turnId: string): Promise<string | undefined> {
  return (await findRequest(db, turnId))?.receipt;
}

/** A fault's words for an outsider. An address keeps only its server, since its path may be a secret. */
export function forOutsiders(cause: string, { mask }: Settings): string {
  return maskKeyShapes(mask(cause)).replace(/(https?:\/\/[^\s/?]+)[/?]\S*?(?=[:.,]?(\s|$))/g, "$1");
}

/** Why a panel's member has not replied, if anything more is known than its state. */
export function memberCause({ profile, finished_at, reason }: Turn, root: string): string | undefined {
  if (finished_at === null && !runningGateway(homeOf(root, profile)))
    return `No gateway is serving profile ${profile}. Start one: kerux -p ${profile} gateway run`;
  return reason ?? undefined;
}

export async function viewTurn(db: Db, turnId: string, settings: Settings): Promise<TurnView | undefined> {
  const turn = await readEntry(db, turnId);
  if (!turn) return undefined;
  const { request, steps, parts, members } = await readStory(db, turn);
  const ids = { turn_id: turn.id, route: turn.route, event: request.origin.event, delivery_id: turn.delivery_id };
  const job = request.startsJob && (await viewTurn(db, jobTurnId(turnId), settings));
  if (job) return { ...job, ...ids, job_turn_id: job.turn_id };
  const tell = (cause: string | null | undefined): string | null => (cause ? forOutsiders(cause, settings) : null);
  const time = (at: number | null): string | null => (at === null ? null : new Date(at).toISOString());
  // A turn whose reply could not be sent is parked, and has its reply all the same.
  const answer = turn.finished_at === null ? undefined : answerIn(steps);
  return {
    ...ids,
    ...{ state: turn.state, attempts: turn.attempts, cause: tell(turn.cause) },
    ...{ received_at: time(turn.received_at), finished_at: time(turn.finished_at), next_attempt_at: time(turn.due_at) },
    reply: answer && settings.mask(answer.reply),
    result: answer?.result,
    deliveries: outcomesOf(parts).map(({ target, state, attempts, reason }) => {
      return { target: JSON.parse(target).channel, state, attempts, cause: tell(reason) };
    }),
    members:
      request.panel &&
      members.map((member) => {
        return { profile: member.profile, state: member.state, cause: tell(memberCause(member, settings.home.root)) };
      }),
  };
}
