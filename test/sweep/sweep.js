import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, vi } from "vitest";
import { readSteps } from "../../src/ledger/steps.ts";
import { chance, payloadOf, readRequest } from "../support/errands.js";
import { REPO } from "../support/program.js";

const SEED = process.env.SWEEP_SEED ?? "1";
/** `all`, or a pattern for the points' names. */
const WANTED = process.env.SWEEP_POINTS;
/** What a start or a timer does, and not the turn. */
const CHORES = /getMe|setMyCommands|health|samples|(getUpdates|sendChatAction|SetTyping) #(?!1$)/;
const KILLER = ["--import", join(REPO, "test/support/kill-at-point.js")];
const PATIENCE = { timeout: 120_000, interval: 50 };
/** A turn does not wait for every call, so it may be over before one that was counted has been answered. */
const TRIES = 3;

/**
 * By default, one point for each state that a crash can leave behind: nothing happens between one point's "after" and
 * the next one's "before".
 */
function choose(points) {
  if (WANTED) return points.filter((point) => WANTED === "all" || point.match(WANTED));
  const isBeforeCommit = (point) => point?.startsWith("before commit");
  return points.filter(
    (point, at) => isBeforeCommit(point) || (/^after/.test(point) && !isBeforeCommit(points[at + 1])),
  );
}

/**
 * Runs one errand to count its points, and then another for each point, at which the gateway is killed. The gateway
 * that finishes an errand is the next one's victim.
 *
 * A `way` is a way in, from ways.js. A `plot` says what the model does and what must come of it:
 * - `answer(errand, request)`  the model's reply
 * - `isOver(errand)`           whether all that the chat is owed has arrived
 * - `atCrash(errand)`          optional, runs while no gateway does
 * - `check(errand)`            once the ledger is at rest
 */
export class Sweep {
  #errands = new Map();
  #gateway;

  constructor({ home, model, board }, way, plot) {
    Object.assign(this, { home, store: board.store, way, plot });
    model.respond = (sent) => {
      const request = readRequest(sent);
      const errand = this.#errands.get(request.id);
      const isNotice = request.content.includes("[Notice from Kerux");
      errand.requests.push({ ...request, isNotice, isResumed: !!errand.atCrash });
      return plot.answer(errand, errand.requests.at(-1));
    };
  }

  /** Resolves with a line that says what was swept. */
  async run() {
    await this.#start();
    // Some rows are written only for a home's first message.
    await this.#runErrand("no kill");
    const { passed } = await this.#runErrand("no kill");
    const all = passed.filter((point) => !CHORES.test(point) && (this.way.isPolled || !point.includes("getUpdates")));
    for (const name of ["commit of prompt", "completions"]) expect(all).toContain(`after ${name} #1`);

    const chosen = choose(all).sort((a, b) => chance(SEED, a) - chance(SEED, b));
    const missed = [];
    for (const point of chosen) if (!(await this.#killAt(point))) missed.push(point);
    expect(missed.length, `never reached: ${missed}`).toBeLessThanOrEqual(Math.max(2, chosen.length / 5));
    // A later start must not have taken up an earlier errand again.
    for (const errand of this.#errands.values()) await this.#check(errand);
    const rest = missed.length > 0 ? `; never reached again: ${missed.join(", ")}` : "";
    if (WANTED) console.log(all.join(", "));
    return `killed at ${chosen.length - missed.length} of ${all.length} points${rest}`;
  }

  async #killAt(point) {
    for (let tries = 0; tries < TRIES; tries++) if ((await this.#runErrand(point)).atCrash) return true;
    return false;
  }

  async #start() {
    this.#gateway = await this.home.start({ node: KILLER });
    // It may die while a line is on its way.
    this.#gateway.child.stdin.on("error", ({ code }) => expect(code).toMatch(/EPIPE|ECONNRESET/));
    await this.way.receiving?.(this.#gateway);
  }

  /** Resolves with whether it still lives. */
  #arm(point) {
    const { child, lines, exited } = this.#gateway;
    const from = lines.items.length;
    child.stdin.write(`${point}\n`);
    return Promise.race([lines.until((all) => all.includes("armed", from)), exited.then(() => false)]);
  }

  async #runErrand(point) {
    const errand = this.#newErrand(point);
    const victim = this.#gateway;
    await this.#arm(point);
    const from = victim.lines.items.length;
    await this.way.send(errand, victim);
    await this.#untilOver(errand);
    if (!(await this.#arm("no kill"))) await this.#resume(errand, victim);
    errand.passed = victim.lines.items.slice(from).flatMap((line) => /^point: (.*)/.exec(line)?.[1] ?? []);
    await this.#check(errand);
    return errand;
  }

  async #resume(errand, victim) {
    expect(await victim.exited, victim.lines.items.join("\n")).toBe("SIGKILL");
    const atCrash = await this.#recordOf(errand);
    if (await this.way.isAcknowledged(errand))
      expect(atCrash.turns, `${errand.title}: what was acknowledged is stored`).toHaveLength(1);
    errand.atCrash = atCrash;
    await this.plot.atCrash?.(errand);
    await this.#start();
    await this.way.repeat?.(errand, this.#gateway);
    await this.#untilOver(errand);
  }

  /** Or until the gateway is dead. */
  #untilOver(errand) {
    const busy = sql`select id from turns where finished_at is null and state != 'waiting'
      union all select turn_id from outbox where state = 'owed'
      union all select name from cursors where name like 'cron.run.%'`;
    return vi.waitFor(async () => {
      if (this.#gateway.child.signalCode) return;
      const isOver = (await this.plot.isOver(errand)) && (await busy.execute(this.store.read)).rows.length === 0;
      expect(isOver, `${errand.title}: the message ends visibly`).toBe(true);
    }, PATIENCE);
  }

  /** The errand's own turns, and their steps. */
  async #recordOf({ id }) {
    const { rows: turns } = await sql`select id, state, reason from turns join contents on turn_id = id
      where kind = 'agent' and request like ${`%end of ${id}%`}`.execute(this.store.read);
    const steps = await readSteps(this.store.read, turns[0]?.id ?? "");
    return { turns, stepsOf: (wanted) => steps.filter(({ type }) => type === wanted) };
  }

  async #check(errand) {
    const { title, payload, requests } = errand;
    errand.atEnd = await this.#recordOf(errand);
    expect(errand.atEnd.turns, `${title}: it is taken exactly once`).toHaveLength(1);
    for (const { content } of requests.filter(({ isNotice }) => !isNotice))
      expect(content, `${title}: the payload is whole`).toContain(payload);
    await this.plot.check(errand);
  }

  #newErrand(point) {
    const number = this.#errands.size;
    const id = `e${String(number).padStart(3, "0")}`;
    const marks = join(this.home.base, `${id}.marks`);
    const errand = {
      ...{ id, chat: 1000 + number, title: `${point} (seed ${SEED})`, payload: payloadOf(SEED, id, 300), requests: [] },
      ...{ marks, file: join(this.home.base, `${id}.txt`) },
      timesMarked: () => (existsSync(marks) ? readFileSync(marks, "utf8").split(id).length - 1 : 0),
      received: () => this.way.received(errand),
    };
    this.#errands.set(id, errand);
    return errand;
  }
}
