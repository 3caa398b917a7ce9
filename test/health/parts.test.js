import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Pulse } from "../../src/base/pulse.ts";
import { Channel } from "../../src/gateway/channel.ts";
import { Ticker } from "../../src/gateway/ticker.ts";
import { Episodes } from "../../src/health/alerts/episodes.ts";
import { writeAlert } from "../../src/health/alerts/text.ts";
import { MemoryTrend } from "../../src/health/memory.ts";
import { Supervisor } from "../../src/health/supervisor.ts";
import { Monitor } from "../../src/ledger/monitor.ts";
import { Pump } from "../../src/ledger/pump.ts";
import { gate, never } from "../support/signals.js";
import { range } from "../support/world.js";

// No setting can make these parts hang, so they are driven directly, on a fake clock.

const HOUR = 3_600_000;
const MB = 1024 * 1024;

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

function supervise(makePart) {
  const lines = [];
  const note = (...words) => lines.push(words.join(" "));
  const log = { always: note, error: note, couldNot: note, inBackground: (what, work) => work.catch(() => note(what)) };
  const monitor = new Monitor({ runner: "test" }, (text) => text, log);
  const part = makePart({ log, monitor, settings: {} });
  const supervisor = new Supervisor([part], monitor, log);
  const restarts = [];
  let second = 0;
  const restart = part.restart.bind(part);
  part.restart = () => {
    restarts.push(second);
    restart();
  };
  const pass = async (seconds) => {
    for (const _ of range(seconds)) {
      void (part.sync ?? part.tick)?.call(part);
      await vi.advanceTimersByTimeAsync(1000);
      supervisor.check(++second * 1000, 1000);
    }
  };
  return { part, pass, restarts, supervisor, lines, open: () => monitor.open.map(({ finding }) => finding) };
}

const channelOf = (start) => (profile) =>
  new Channel("c", { setup: () => 1, findings: [], start }, { ...profile, leads: true });

test("a channel whose stop hangs too is restarted with backoff, and only a success clears its incident", async () => {
  const pulses = [];
  const start = async () => {
    pulses.push(new Pulse(30_000));
    return { description: "test", pulse: pulses.at(-1), ended: never, stop: () => never };
  };
  const { pass, restarts, open, supervisor, lines } = supervise(channelOf(start));
  await pass(40);
  expect([pulses.length, open(), supervisor.isHopeless]).toEqual([2, ["gateway.part_stuck"], false]);
  expect(lines.join()).toContain("did not stop in time");
  await pass(420);
  expect(restarts).toEqual([30, 90, 210, 450]);
  expect(supervisor.isHopeless).toBe(true);
  pulses.at(-1).beat();
  await pass(1);
  expect(open()).toEqual(["gateway.part_stuck"]);
  pulses.at(-1).succeed();
  await pass(1);
  expect([open(), supervisor.isHopeless]).toEqual([[], false]);
});

test("a start that hangs is given up, and its receiver is stopped if it comes after all", async () => {
  const late = gate();
  const stopped = [];
  let starts = 0;
  const start = async () => {
    const description = `start ${++starts}`;
    if (starts === 1) await late.opened;
    return { description, ended: never, stop: async () => stopped.push(description) };
  };
  const { part, pass, restarts, open } = supervise(channelOf(start));
  await pass(62);
  late.open();
  await pass(1);
  expect([restarts, part.description, stopped, open()]).toEqual([[60], "start 2", ["start 1"], []]);
});

test("a channel that ends at once, again and again, has one incident throughout", async () => {
  const start = async () => ({ pulse: new Pulse(30_000), ended: Promise.resolve(), stop: async () => undefined });
  const { pass, open, lines } = supervise(channelOf(start));
  await pass(20);
  expect(open()).toEqual(["channel.failed"]);
  expect(lines.join()).not.toContain("Incident resolved");
});

test.for([
  [true, ["second", "first"]],
  [false, ["second"]],
])("a pump that hangs in taking goes on, and works on late items if it reserved them: %s", async ([reserves, done]) => {
  const late = gate();
  const worked = [];
  const batches = [late.opened.then(() => ["first"]), ["second"]];
  const take = async () => ({ items: (await batches.shift()) ?? [] });
  const queue = { name: "q", reserves, take, work: async (item) => worked.push(item) };
  const { part, pass, restarts, open } = supervise(({ log }) => new Pump(queue, () => 2, log));
  part.wake();
  await pass(60);
  expect(open()).toEqual(["gateway.part_stuck"]);
  await pass(1);
  late.open();
  // Idle for longer than its patience.
  await pass(200);
  expect([restarts, worked, open()]).toEqual([[60], done, []]);
});

test("a tick that hangs holds up no caller, and is begun again", async () => {
  const rounds = [undefined, never];
  const { part, pass, restarts, open } = supervise(({ log }) => new Ticker(async () => rounds.shift(), log));
  await part.tick();
  const first = part.tick();
  await pass(62);
  await first;
  expect([restarts, open()]).toEqual([[60], []]);
});

test.for([
  ["fivefold in a day", (hour) => 100 * 5 ** (hour / 24), true],
  ["level, with a daily peak", (hour) => (hour % 24 > 20 ? 900 : 100), false],
  ["one step up", (hour) => (hour < 10 ? 100 : 400 + (hour % 2)), false],
  ["a slow warming", (hour) => 80 + hour, false],
])("memory that is %s", ([, megabytesAt, grows]) => {
  const trend = new MemoryTrend();
  let hasGrown = false;
  for (const hour of range(49)) {
    trend.note(hour * HOUR - 1, 2000 * MB);
    trend.note(hour * HOUR, megabytesAt(hour) * MB);
    hasGrown ||= !!trend.problem;
  }
  expect(hasGrown).toBe(grows);
  for (const hour of range(5)) trend.note((49 + hour) * HOUR, megabytesAt(48) * MB);
  expect(trend.problem).toBeUndefined();
});

test.for([5, 60, 900, 3000])("a fault that comes and goes every %i s for a day gives few messages", (period) => {
  const episodes = new Episodes();
  const trouble = { profile: "default", finding: "provider.unavailable", subject: "m", evidence: "503" };
  let [changes, wasOpen] = [0, false];
  for (let second = 0; second < 27 * 3600; second += 2) {
    const isThere = second < 24 * 3600 && Math.floor(second / period) % 2 === 0;
    const isOpen = episodes.update(isThere ? [trouble] : [], second * 1000).length > 0;
    if (isOpen !== wasOpen) changes++;
    wasOpen = isOpen;
  }
  expect(wasOpen).toBe(false);
  expect(changes).toBeGreaterThanOrEqual(2);
  expect(changes).toBeLessThanOrEqual(12);
});

test("any number of faults fit one message", () => {
  const findings = [
    "webhook.skill_missing",
    "provider.auth",
    "disk.low",
    "turn.parked",
    "skills.invalid",
    "port.shared",
  ];
  const many = range(600).map((n) => {
    return { profile: "default", finding: findings[n % 6], subject: `s${n}`, evidence: "x".repeat(5000), starts: 1 };
  });
  const text = writeAlert({ started: many, cleared: many, ongoing: 3 }, { mask: String, home: { profile: "default" } });
  expect(text).toContain("and 96 more");
  expect(text).toContain("And 1 more");
  expect(text.length).toBeLessThan(4096);
});
