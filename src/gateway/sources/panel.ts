import { Fault } from "../../base/errors.ts";
import { formatDuration, SECOND } from "../../base/time.ts";
import { checkReply } from "../../channels/webhook/contract.ts";
import { forOutsiders, memberCause } from "../../channels/webhook/turn-view.ts";
import { type Entry, memberId, readEntry, readMembers } from "../../ledger/inbox.ts";
import { insertTurn } from "../../ledger/insert.ts";
import type { Pause } from "../../ledger/journal.ts";
import { saveRequest } from "../../ledger/requests.ts";
import { answerIn, appendEvent, readSteps } from "../../ledger/steps.ts";
import { cancel, requeue } from "../../ledger/transitions.ts";
import type { Answer, Db, Panel, Turn, TurnRequest } from "../../ledger/types.ts";
import type { Scene } from "../turn/scene.ts";
import { type Opinion, sumUp } from "./panel-result.ts";

/** Nothing announces that a profile's gateway has started, so a panel that names one as missing looks again. */
const LOOK_AGAIN = 10 * SECOND;

/**
 * Asks each profile in a child turn, and sums up once all have ended or the deadline has come.
 * @throws Suspended until then.
 */
export async function convene(scene: Scene, panel: Panel): Promise<Answer> {
  const { turn, request, journal, ledger, setup } = scene;
  const steps = await readSteps(ledger.store.read, turn.id);
  // Only a send was parked. The other targets may have this result already, so there must be no second.
  const given = answerIn(steps);
  if (given) return given;

  const mark = steps.findLast((step) => step.type === "event" && ["convened", "retried"].includes(step.event));
  const began = mark?.type === "event" && mark.event === "convened" ? mark.at : await summon(scene, panel);
  // The turn itself is parked at its own deadline, whatever replies it has.
  const deadline = Math.min(began + panel.deadlineMs, turn.deadline - 5 * SECOND);
  const opinions = await journal.obtain<Opinion[]>((tx) => collect(tx, scene, deadline));
  ledger.wakeOthers();
  ledger.wakeWorkers();

  const missing = opinions.flatMap((opinion) => ("reason" in opinion ? `${opinion.profile}: ${opinion.reason}` : []));
  const replied = opinions.length - missing.length;
  if (replied >= panel.quorum) {
    const told = opinions.map((opinion) =>
      "reason" in opinion ? { ...opinion, reason: forOutsiders(opinion.reason, setup.settings) } : opinion,
    );
    return sumUp(told, panel.quorum, request.contract);
  }
  const count = `${replied} of ${opinions.length} members replied, and ${panel.quorum} must`;
  throw new Fault(
    "permanent",
    `The panel has no quorum: ${count}. A retry asks only the others. ${missing.join(" | ")}`,
  );
}

/** Not the parent's own, in which a member of the route's profile would stand behind its parent. */
export function memberConversation({ profile, conversation }: Pick<Turn, "profile" | "conversation">): string {
  return `panel:${profile}:${conversation}`;
}

/** Gives a turn to each member that has no valid reply yet. Returns when that was. */
async function summon({ journal, ledger, request }: Scene, { profiles, deadlineMs }: Panel): Promise<number> {
  const own: TurnRequest = {
    ...request,
    member: true,
    targets: [],
    panel: undefined,
    receipt: undefined,
    hold: undefined,
  };
  await journal.write(async (tx, parent) => {
    const maxAgeMs = parent.deadline - Date.now();
    const asked: string[] = [];
    for (const profile of profiles) {
      const id = memberId(parent.id, profile);
      const member = await readEntry(tx, id);
      if (member && (member.finished_at === null || "reply" in (await opinionOf(tx, member, request)))) continue;
      asked.push(profile);
      if (member) {
        await saveRequest(tx, id, own);
        await requeue(tx, member, maxAgeMs, "Its panel was retried.");
      } else {
        await insertTurn(tx, ledger, {
          ...{ id, deliveryId: id, profile, source: parent.source, route: parent.route, parentId: parent.id },
          ...{ kind: "agent", maxAgeMs, request: own, payload: Buffer.from(request.text) },
          conversation: memberConversation(parent),
        });
      }
    }
    await appendEvent(
      tx,
      parent.id,
      "convened",
      `${asked.join(", ") || "Nobody"}, for up to ${formatDuration(deadlineMs)}`,
    );
  });
  ledger.wakeOthers();
  ledger.wakeWorkers();
  return Date.now();
}

/** Stops those who are late in the commit that counts the others, so that a crash cannot change the result. */
async function collect(
  tx: Db,
  { turn, request, setup }: Scene,
  deadline: number,
): Promise<{ value: Opinion[] } | Pause> {
  const open = (await readMembers(tx, turn.id, request))
    .filter((member) => member.finished_at === null)
    .map((member) => ({ member, cause: memberCause(member, setup.home.root) }));
  if (open.length > 0 && Date.now() < deadline) {
    const names = open.map(({ member, cause }) => (cause ? `${member.profile} (${cause})` : member.profile));
    const until = open.some(({ cause }) => cause) ? Math.min(deadline, Date.now() + LOOK_AGAIN) : deadline;
    return { reason: `The panel waits for ${names.join(", ")}.`, until };
  }
  for (const { member, cause } of open)
    await cancel(tx, member, `No reply by the panel's deadline. ${cause ?? `It was still ${member.state}.`}`);
  const members = await readMembers(tx, turn.id, request);
  return { value: await Promise.all(members.map((member) => opinionOf(tx, member, request))) };
}

/** A reply is checked once more, since the route's contract may have changed since it was given. */
async function opinionOf(db: Db, { id, profile, state, reason }: Entry, { contract }: TurnRequest): Promise<Opinion> {
  if (state !== "answered") return { profile, turnId: id, reason: reason ?? `It was ${state}.` };
  const steps = await readSteps(db, id);
  const reply = answerIn(steps)?.reply ?? "";
  const reading = contract ? checkReply(reply, contract) : { value: reply };
  if ("why" in reading) return { profile, turnId: id, reason: `Its reply is not valid: ${reading.why}.` };
  const model = steps.findLast((step) => step.type === "model_reply")?.model;
  return { profile, turnId: id, reply: reading.value, model };
}
