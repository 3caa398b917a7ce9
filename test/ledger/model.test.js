import fc from "fast-check";
import { expect } from "vitest";
import { Fault } from "../../src/base/errors.ts";
import { cancelTurn, listTurns, retryTurn } from "../../src/ledger/inbox.ts";
import { openIncidents } from "../../src/ledger/incidents.ts";
import { ClaimLost } from "../../src/ledger/journal.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { confirmPart, failPart, nextParts } from "../../src/ledger/outbox.ts";
import { onPostgres } from "../support/world.js";
import { accept, claim, crash, HOUR, test } from "./support.js";

// Random histories, run on the real ledger and on this plain account of what it should do.

const UNFINISHED = ["queued", "running", "waiting"];
const TARGET = { channel: "log", address: {} };

class Model {
  /** In the order in which they are served. */
  turns = [];
  /** In the order in which they were owed. */
  parts = [];

  get due() {
    const open = this.turns.filter(({ state }) => UNFINISHED.includes(state));
    const heads = open.filter((turn) => open.find(({ conversation }) => conversation === turn.conversation) === turn);
    return heads.filter(({ state, isWoken }) => state === "queued" || (state === "waiting" && isWoken));
  }

  get nextParts() {
    const owed = this.parts.filter(({ state }) => state === "owed");
    return owed.filter((part) => owed.find(({ lane }) => lane === part.lane) === part);
  }

  partsOf(turn, ...states) {
    return this.parts.filter((part) => part.turn === turn && states.includes(part.state));
  }

  statusOf(turn) {
    if (turn.state !== "answered") return turn.state;
    return this.partsOf(turn, "owed").length > 0 ? "owed" : "delivered";
  }

  requeue(turn) {
    this.turns = [
      ...this.turns.filter((other) => other !== turn),
      Object.assign(turn, { state: "queued", crashes: 0 }),
    ];
  }
}

const pick = (list, n) => list[n % list.length];
const running = (model, n) =>
  pick(
    model.turns.filter(({ state }) => state === "running"),
    n,
  );

/** Each status is as likely as the next, so that the rare ones are met too. */
function anyTurn(model, n) {
  const status = pick([...new Set(model.turns.map((turn) => model.statusOf(turn)))], n);
  return model.turns.find((turn) => model.statusOf(turn) === status);
}

const expectFenced = (journal) => expect(journal.append({ type: "nudge", text: "late" })).rejects.toThrow(ClaimLost);

/** Each does one thing to both. `n` chooses among whatever there is. */
const MOVES = {
  async accept({ ledger, model }, n) {
    const [key, conversation] = [`k${n % 20}`, `c${n % 3}`];
    const original = model.turns.find((turn) => turn.key === key);
    const id = `${ledger.profile}-${model.turns.length}`;
    expect((await accept(ledger, id, { key, conversation })).kind).toBe(original ? "duplicate" : "accepted");
    if (!original) model.turns.push({ id, key, conversation, state: "queued", crashes: 0 });
    else if (original.state === "parked") model.requeue(original);
  },

  async claim({ ledger, model, journals }) {
    const expected = model.due;
    const claimed = await claim(ledger);
    expect(Object.keys(claimed).sort()).toEqual(expected.map(({ id }) => id).sort());
    for (const turn of expected) Object.assign(turn, { state: "running", journal: claimed[turn.id] });
    journals.push(...Object.values(claimed));
  },

  async answer({ model }, n) {
    const turn = running(model, n);
    if (!turn) return;
    const lane = `lane-${turn.conversation === "c0" ? 0 : 1}`;
    await turn.journal.answer({ kind: "answered", reply: "r", deliveries: [{ target: TARGET, lane, bodies: [1, 2] }] });
    turn.state = "answered";
    // What was sent before a retry is not sent again.
    const sent = model.partsOf(turn, "sent").map(({ part }) => part);
    model.parts = model.parts.filter((part) => part.turn !== turn || part.state === "sent");
    for (const part of [1, 2]) if (!sent.includes(part)) model.parts.push({ turn, lane, part, state: "owed" });
  },

  async wait({ model }, n) {
    const turn = running(model, n);
    await turn?.journal.wait(new Fault("transient", "down", { retryAfterMs: HOUR / 2 }));
    Object.assign(turn ?? {}, { state: "waiting", isWoken: false, crashes: 0 });
  },

  async park({ model }, n) {
    const turn = running(model, n);
    await turn?.journal.park("no");
    if (turn) turn.state = "parked";
  },

  async send({ ledger, model }, n) {
    const expected = pick(model.nextParts, n);
    if (!expected) return;
    const part = (await nextParts(ledger.store.read, ledger, 10)).find(({ lane }) => lane === expected.lane);
    const isRefused = n % 4 === 0;
    await ledger.store.write((tx) =>
      isRefused ? failPart(tx, part, new Fault("permanent", "no")) : confirmPart(tx, part),
    );
    if (!isRefused) return void Object.assign(expected, { state: "sent" });
    for (const rest of model.partsOf(expected.turn, "owed")) rest.state = "parked";
    expected.turn.state = "parked";
  },

  async cancel({ ledger, model }, n) {
    const turn = anyTurn(model, n);
    if (!turn) return;
    const isOpen = !["delivered", "cancelled"].includes(model.statusOf(turn));
    expect(await cancelTurn(ledger.store, turn.id)).toBe(isOpen);
    if (!isOpen) return;
    turn.state = "cancelled";
    for (const part of model.partsOf(turn, "owed", "parked")) part.state = "cancelled";
  },

  async retry({ ledger, model }, n) {
    const turn = anyTurn(model, n);
    if (!turn) return;
    const status = model.statusOf(turn);
    const isRetried = ["parked", "cancelled", "waiting", "owed"].includes(status);
    expect(await retryTurn(ledger.store, turn.id, HOUR)).toBe(isRetried);
    if (status === "waiting") turn.isWoken = true;
    else if (isRetried && status !== "owed") model.requeue(turn);
  },

  /** On PostgreSQL it is the next claim that notices, so the two are one move. */
  async crash(world) {
    const lost = world.model.turns.filter(({ state }) => state === "running");
    // A turn that may be the cause runs alone, which another test is about.
    if (lost.some(({ crashes }) => crashes > 0)) return;
    await crash(world.ledger);
    if (!onPostgres) for (const { journal } of lost) await expectFenced(journal);
    for (const turn of lost) Object.assign(turn, { state: "queued", crashes: turn.crashes + 1 });
    await MOVES.claim(world);
  },

  async writeLate({ model, journals }, n) {
    const isLive = (journal) => model.turns.some((turn) => turn.journal === journal && turn.state === "running");
    // A run that has put its turn to wait has not lost it to anyone.
    const isWaiting = (journal) => model.turns.some((turn) => turn.journal === journal && turn.state === "waiting");
    const stale = pick(
      journals.filter((journal) => !isLive(journal) && !isWaiting(journal)),
      n,
    );
    if (stale) await expectFenced(stale);
  },
};

async function compare({ ledger, model }) {
  const { read } = ledger.store;
  const turns = (await listTurns(read, { profiles: [ledger.profile] })).reverse();
  expect(turns.map(({ id, status }) => [id, status])).toEqual(
    model.turns.map((turn) => [turn.id, model.statusOf(turn)]),
  );
  const heads = (await nextParts(read, ledger, 10)).map(({ turn_id, part }) => `${turn_id}/${part}`);
  expect(heads.sort()).toEqual(model.nextParts.map(({ turn, part }) => `${turn.id}/${part}`).sort());
  const incidents = await openIncidents(read, ledger.profile, "turn.parked");
  expect(incidents.length > 0).toBe(model.turns.some(({ state }) => state === "parked"));
}

const OFTEN = ["accept", "claim", "answer", "answer", "send", "retry"];
const move = fc.tuple(fc.constantFrom(...Object.keys(MOVES), ...OFTEN), fc.nat(1000));

test("any history of messages, runs, sends, crashes and operators leaves what the model says", {
  timeout: 900_000,
}, async ({ store }) => {
  let runs = 0;
  const holds = async (history) => {
    const world = { ledger: new Ledger(store, `p${runs++}`), model: new Model(), journals: [] };
    for (const [name, n] of history) {
      await MOVES[name](world, n);
      await compare(world);
    }
  };
  const histories = fc.array(move, { minLength: 1, maxLength: 160, size: "max" });
  await fc.assert(fc.asyncProperty(histories, holds), { seed: 1, unbiased: true, numRuns: onPostgres ? 20 : 50 });
});
