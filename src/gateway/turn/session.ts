import type { Journal } from "../../agent/types.ts";
import { type AgentStep, isAgentStep, type Step } from "../../base/steps.ts";
import { oneLine } from "../../base/text.ts";
import { post } from "../../ledger/posts.ts";
import type { Db, SessionWish, Turn } from "../../ledger/types.ts";
import { readHistory } from "../../sessions/history.ts";
import {
  beginSession,
  blankSession,
  countStep,
  currentSession,
  endSession,
  readSession,
  type Session,
  sessionKey,
  updateSession,
} from "../../sessions/records.ts";
import { dueReset } from "../../sessions/reset.ts";
import type { Scene } from "./scene.ts";

const TITLE_LENGTH = 60;

type Place = Pick<Turn, "profile" | "conversation" | "source">;

export interface Joined {
  session: Session;
  journal: Journal;
}

/** The heading that a message starts with, or else its first words. */
function titleOf(message: string): string | null {
  const start = message.slice(0, 1000);
  return oneLine(/^# (.*\S)/.exec(start)?.[1] ?? start, TITLE_LENGTH) || null;
}

/** Finds or begins the turn's session, and gives the agent loop a journal that writes into it. */
export async function joinSession(scene: Scene): Promise<Joined> {
  const { turn, request, ledger, journal } = scene;
  const db = ledger.store.read;
  const stored =
    (turn.session && (await readSession(db, turn.session))) || (request.session && (await continueChat(scene)));
  const source = request.delegation ? "subagent" : turn.source;
  const session =
    stored ?? blankSession({ profile: turn.profile, id: turn.id, source, parent: request.delegation?.parent ?? null });

  const file = async (tx: Db, step: AgentStep): Promise<string> => {
    if (step.type === "prompt") {
      const title = session.title ?? titleOf(scene.setup.settings.mask(step.payload));
      // A session of one turn is stored with its prompt, so that it costs a webhook no commit.
      if (!stored) await beginSession(tx, { ...session, title });
      else if (!session.title) await updateSession(tx, session.key, { title });
    }
    await countStep(tx, session.key, step);
    return session.key;
  };
  return {
    session,
    journal: {
      ...ownSteps(await journal.read()),
      earlier: request.session ? await readHistory(db, session.key, turn.id) : [],
      append: (step) => journal.append(step, (tx) => file(tx, step)),
    },
  };
}

async function continueChat(scene: Scene): Promise<Session> {
  const { turn, request, journal } = scene;
  return (await sessionAfterReset(scene)) ?? journal.write((tx) => ensureSession(tx, placeOf(turn), request.session));
}

function placeOf({ profile, conversation, source }: Turn): Place {
  return { profile, conversation, source };
}

/** The conversation's session, unless `session_reset` ends it now. */
export async function sessionAfterReset({
  turn,
  request,
  ledger,
  journal,
  setup,
}: Scene): Promise<Session | undefined> {
  const { profile, conversation, source } = turn;
  const current = await currentSession(ledger.store.read, profile, conversation);
  const reset = current && request.session?.resets && (await dueReset(current, setup.settings, turn.received_at));
  if (!reset) return current;
  await journal.write(async (tx) => {
    await endSession(tx, profile, conversation, reset.reason);
    const { notify, notify_exclude_platforms } = setup.settings.config.session_reset;
    if (notify && !notify_exclude_platforms.includes(source))
      await post(tx, ledger, turn, { name: "reset", text: reset.notice, targets: request.targets });
  });
  return undefined;
}

/** The conversation's session, begun now if it has none. */
export async function ensureSession(tx: Db, place: Place, { id, history }: SessionWish = {}): Promise<Session> {
  const current = await currentSession(tx, place.profile, place.conversation);
  if (current) return current;
  const isFree = id !== undefined && !(await readSession(tx, sessionKey(place.profile, id)));
  const session = blankSession({ ...place, ...(isFree && { id }) });
  await beginSession(tx, session, history);
  return session;
}

function ownSteps(stored: Step[]): Pick<Journal, "steps" | "retriedAt"> {
  const lastRetry = stored.findLastIndex((step) => step.type === "event" && step.event === "retried");
  const earlier = stored
    .slice(0, lastRetry + 1)
    .filter(isAgentStep)
    .filter((step) => !(step.type === "nudge" && step.stopped));
  // With no reply to build on, a retry starts over, and so gains from a mended prompt or skill.
  const hasReply = earlier.some((step) => step.type === "model_reply");
  const kept = hasReply ? earlier.slice(earlier.findLastIndex((step) => step.type === "prompt")) : [];
  return { steps: [...kept, ...stored.slice(lastRetry + 1).filter(isAgentStep)], retriedAt: kept.length };
}
