// Compares what the outside saw with what was promised.
import { existsSync, readFileSync } from "node:fs";
import { addUpTo, isUnknown, withoutRepeats } from "../../test/support/errands.js";

const NOTICE = /^Your message (is stored|was not answered)/;

export function judge(world, traffic) {
  const faults = [...world.figures].sort();
  world.figures.clear();
  world.count("Messages", traffic.total);
  const retried = judgeLedger(world, traffic);
  for (const conversation of traffic.conversations) {
    judgeReplies(world, conversation, retried);
    judgeRepeats(world, conversation);
    judgeSkill(world, conversation);
  }
  judgeEffects(world);
  for (const [name, value] of faults) world.count(name, value);
}

/** Counts it under `name`, also when there is nothing to count. */
function forbid(world, name, isSo, detail) {
  world.count(name, isSo ? 1 : 0);
  if (isSo) world.violations.add(`${name}: ${detail}`);
}

/** Returns the ids of the messages that were parked, and so went to the end of their conversation. */
function judgeLedger(world, { total }) {
  const [{ integrity_check }] = world.rows("pragma integrity_check");
  if (integrity_check !== "ok") world.violations.add(`The ledger is damaged: ${integrity_check}`);
  const turns = world.rows("select retries, request from turns join contents on turn_id = id where kind = 'agent'");
  if (turns.length !== total) world.violations.add(`${total} messages became ${turns.length} turns.`);
  const retried = turns.filter(({ retries }) => retries > 0).map(({ request }) => /errand-(\w+)/.exec(request)[1]);
  world.count("Parked after three kills, then retried", retried.length);
  return new Set(retried);
}

function judgeReplies(world, { chat, errands, received }, retried) {
  for (const errand of errands) {
    const parts = withoutRepeats(received.filter((part) => part.errand === errand).map(({ text }) => text));
    const isWhole = addUpTo(parts, errand.reply) && parts.join("").length <= errand.reply.length;
    world.count("Answered in full", isWhole ? 1 : 0);
    forbid(world, "Lost or garbled", !isWhole, errand.id);
  }
  const inOrder = (ids) => withoutRepeats(ids.filter((id) => id && !retried.has(id))).join();
  const order = inOrder(received.map(({ errand }) => errand?.id));
  const expected = inOrder(errands.map(({ id, isAnswered }) => isAnswered && id));
  forbid(world, "Conversations out of order", order !== expected, `chat ${chat} got ${order}`);
  for (const { text, errand } of received)
    if (!errand && !NOTICE.test(text)) world.violations.add(`Chat ${chat} got ${JSON.stringify(text)}`);
}

/** A kill may repeat the one part that was on its way to a chat, so two copies never come from one gateway. */
function judgeRepeats(world, { chat, received }) {
  const replies = received.filter(({ errand }) => errand);
  for (const [at, part] of replies.entries()) {
    const first = replies[at - 1]?.text === part.text && replies[at - 1];
    world.count("Parts sent", 1);
    world.count("Parts sent again after a kill", first ? 1 : 0);
    forbid(world, "Parts sent again with no kill between", first && first.heard >= part.started, `chat ${chat}`);
  }
}

function judgeSkill(world, { isWebhook, errands: [first] }) {
  if (!isWebhook || !first.isAnswered) return;
  world.count("Conversations begun while the skill was away", first.hadSkill ? 0 : 1);
  forbid(world, "Skills left out with no notice", !first.hadSkill && !first.wasToldOfSkill, first.id);
}

function judgeEffects(world) {
  const marks = existsSync(world.marks) ? readFileSync(world.marks, "utf8").split("\n") : [];
  for (const { id, hasEffect, isAnswered, results } of world.errands.values()) {
    if (!hasEffect || !isAnswered) continue;
    const times = marks.filter((mark) => mark === id).length;
    const [result = "", ...others] = results;
    world.count("Commands with a side effect", 1);
    world.count("Outcomes reported to the model as unknown", isUnknown(result) ? 1 : 0);
    forbid(world, "Side effects repeated", times > 1, id);
    const isTrue = others.length === 0 && (isUnknown(result) || (times > 0 && result.includes("marked")));
    forbid(world, "Outcomes misreported", !isTrue, `${id} ran ${times} times, and gave ${[...results]}`);
  }
}
