import { childrenOf } from "../../ledger/browse.ts";
import { type Entry, readStory } from "../../ledger/inbox.ts";
import { describeTarget } from "../../ledger/outbox.ts";
import { whyGone } from "../../ledger/prune.ts";
import { readSteps, replyIn } from "../../ledger/steps.ts";
import type { Db } from "../../store/store.ts";
import type { Call } from "../context.ts";
import type { Text, TurnDetail, TurnRow } from "./inbox.types.ts";
import { excerpt, rowsOf } from "./inbox-rows.ts";
import { shorten, timelineOf } from "./inbox-timeline.ts";

/** In characters. */
const LIMITS = { main: 20_000, step: 4000, full: 1_000_000 };
const MOST_CHILDREN = 100;

export async function describeTurn(c: Call, db: Db, entry: Entry): Promise<TurnDetail> {
  const [{ mask }, full] = [c.var, c.req.query("full") === "1"];
  const story = await readStory(db, entry);
  const { request, payload, reply, parts, members } = story;
  const quote = (text: string, limit = LIMITS.main): Text => excerpt(text, mask, full ? LIMITS.full : limit);
  const others = (await childrenOf(db, entry.id, MOST_CHILDREN)).filter(
    ({ id }) => !members.some((member) => member.id === id),
  );
  const [turn, ...rest] = (await rowsOf(c, db, [entry, ...members, ...others])) as [TurnRow, ...TurnRow[]];
  const gone = whyGone(request) ?? null;
  const timeline = timelineOf(story, mask, (text) => quote(text, LIMITS.step));
  const describeMember = async (member: TurnRow): Promise<TurnDetail["members"][number]> => {
    const steps = await readSteps(db, member.id);
    const text = replyIn(steps);
    const model = steps.findLast((step) => step.type === "model_reply")?.model ?? null;
    return { turn: member, model, reply: text === undefined ? null : quote(text) };
  };
  return {
    ...{
      turn,
      gone,
      event: (request.origin.event !== "unknown" && request.origin.event) || null,
      prompt: quote(request.text),
    },
    payload: gone ? null : { ...quote(new TextDecoder().decode(payload)), bytes: payload.length },
    reply: reply === undefined ? null : quote(reply),
    timeline: full ? timeline : shorten(timeline),
    parts: parts.map(({ target, part, part_count, state, attempts, reason, sent_at, due_at }) => ({
      ...{ target: describeTarget(JSON.parse(target)), part, of: part_count, state, attempts, cause: reason },
      ...{ sentAt: sent_at, nextAttemptAt: due_at },
    })),
    members: await Promise.all(rest.slice(0, members.length).map(describeMember)),
    children: rest.slice(members.length),
  };
}
