import { rmSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { addUpTo, isUnknown, leaveMark, replyOf, withoutRepeats } from "../support/errands.js";

const REPLY_LINES = 100;

async function checkRepeats(errand, way) {
  const received = await errand.received();
  const once = withoutRepeats(received);
  expect(new Set(once).size, `${errand.title}: the parts keep their order`).toBe(once.length);
  const allowed = errand.atCrash ? way.repeats : 0;
  expect(received.length - once.length, `${errand.title}: parts that were sent twice`).toBeLessThanOrEqual(allowed);
  return once;
}

function checkNothingIsRedone({ title, requests, atCrash, atEnd, wasHandedIn }, rounds, calls) {
  expect(atEnd.stepsOf("model_reply"), `${title}: each reply is recorded once`).toHaveLength(rounds);
  expect(atEnd.stepsOf("tool_result"), `${title}: each call has one result`).toHaveLength(calls);
  if (!atCrash || wasHandedIn) return;
  const asked = requests.filter(({ isResumed }) => isResumed).map(({ round }) => round);
  const open = Array.from({ length: rounds }, (_, round) => round).slice(atCrash.stepsOf("model_reply").length);
  // The dead gateway's last request may arrive late.
  expect([...new Set(asked)], `${title}: the model is asked only for what is not recorded`).toEqual(open);
  const recorded = atCrash.stepsOf("tool_result").map(({ text }) => text);
  expect(requests.at(-1).results.slice(0, recorded.length), `${title}: recorded results stand`).toEqual(recorded);
}

function checkSideEffect({ title, requests, atCrash, timesMarked }) {
  const [, result] = requests.at(-1).results;
  const has = (type) => !!atCrash?.stepsOf(type).some(({ name }) => name === "terminal");
  const isInDoubt = has("tool_start") && !has("tool_result");
  expect(timesMarked(), `${title}: no side effect happens twice`).toBeLessThanOrEqual(1);
  expect(isUnknown(result), `${title}: the model is told when an outcome is unknown, and only then`).toBe(isInDoubt);
  if (!isInDoubt) expect(timesMarked(), `${title}: the command ran`).toBe(1);
}

/** The model reads a file, runs a command with a side effect, and replies in several parts. */
export function work(way) {
  const reply = ({ id }) => replyOf(id, REPLY_LINES);
  const extra = way.lastCall ? 1 : 0;
  return {
    answer(errand, { round }) {
      const { id, file, marks, atCrash } = errand;
      if (round === 1) return way.lastCall ? { calls: [way.lastCall(reply(errand))] } : reply(errand);
      if (round > 1) return "Handed in.";
      if (!atCrash) writeFileSync(file, "before the crash");
      return { calls: [{ name: "read_file", args: { path: file } }, leaveMark(id, marks)] };
    },
    async atCrash(errand) {
      // A read that is done again would give something else.
      writeFileSync(errand.file, "after the crash");
      errand.wasHandedIn = !!way.lastCall && (await way.isClosed(errand));
    },
    isOver: async (errand) =>
      addUpTo(withoutRepeats(await errand.received()), reply(errand)) && (way.isClosed?.(errand) ?? true),
    async check(errand) {
      expect(errand.atEnd.turns[0].state, errand.title).toBe("answered");
      expect(errand.requests.at(-1).results[0], `${errand.title}: the file was read`).toContain(" the crash");
      checkSideEffect(errand);
      // A worker whose verdict is stored has nothing left to do after a crash.
      const count = (type) => (errand.wasHandedIn ? errand.atCrash.stepsOf(type).length : 2 + extra);
      checkNothingIsRedone(errand, count("model_reply"), count("tool_result"));
      await checkRepeats(errand, way);
    },
  };
}

/** The provider gives this `refusal`, which leaves the turn in `state`, and the chat must get one `notice`. */
const refused = (refusal, state, notice) => (way) => ({
  answer: () => refusal,
  isOver: (errand) => errand.received().length > 0,
  async check(errand) {
    expect(errand.atEnd.turns[0], errand.title).toMatchObject({ state, reason: expect.stringContaining("Not so") });
    expect(await checkRepeats(errand, way), errand.title).toEqual([expect.stringMatching(notice)]);
  },
});

export const parked = refused({ status: 400, message: "Not so" }, "parked", /not answered.*Not so.*inbox retry/s);

export const delayed = refused(
  { status: 429, message: "Not so fast", headers: { "retry-after": "3600" } },
  "waiting",
  /^Your message is stored.*Not so/s,
);

/** The model starts a process that outlives the turn. If it was promised a notice, one must come. */
export function background(way) {
  const wasPromised = ({ requests }) =>
    requests.some(({ results }) => results[0]?.includes('"notify_on_complete":true'));
  return {
    answer({ id, file }, request) {
      if (request.isNotice) return "It has ended.";
      if (request.round === 0) writeFileSync(file, "");
      // It also ends with the home, should the test fail.
      const command = `echo errand-${id}; while [ -e ${file} ]; do sleep 0.1; done`;
      const start = { name: "terminal", args: { command, background: true, notify_on_complete: true } };
      return request.round === 0 ? { calls: [start] } : "It runs.";
    },
    isOver(errand) {
      const received = errand.received();
      if (!received.includes("It runs.")) return false;
      rmSync(errand.file, { force: true });
      return !wasPromised(errand) || received.includes("It has ended.");
    },
    async check(errand) {
      const notices = new Set(errand.requests.filter(({ isNotice }) => isNotice).map(({ content }) => content));
      expect(notices.size, `${errand.title}: there is one notice at most`).toBeLessThanOrEqual(1);
      for (const notice of notices) expect(notice).toMatch(/exited with code 0|is gone, because Kerux crashed/);
      await checkRepeats(errand, way);
    },
  };
}
