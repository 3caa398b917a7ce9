import { afterEach, expect, vi } from "vitest";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { SkillLibrary } from "../../src/skills/library.ts";
import { stopTools } from "../../src/tools/stopping.ts";
import { tools } from "../../src/tools/terminal/index.ts";
import { processesOf } from "../../src/tools/terminal/processes.ts";
import { Recording } from "../support/signals.js";
import { test as base } from "../support/world.js";

const [terminal, processTool] = tools;

/** The tools on real processes, with a clock that the test moves. */
const test = base.extend({
  session: async ({ home, configure }, use) => {
    configure();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
    const settings = loadSettings(homeOf(home.dir, "default"), { PATH: process.env.PATH, HOME: home.base });
    const notices = new Recording();
    const pledges = new Set();
    const context = {
      ...{ settings, skills: new SkillLibrary(() => settings), sessionId: "s", cwd: home.base },
      origin: { turnId: "t" },
      signal: new AbortController().signal,
      log: { inBackground: (_, work) => void work },
      turn: {
        async notify(text, keeps) {
          pledges.delete(keeps);
          notices.add(text);
        },
        pledge: async (name, lastWords) => (lastWords ? pledges.add(name) : pledges.delete(name)),
      },
    };
    await use({ context, notices, pledges });
    for (const { job, save } of processesOf(context)) {
      await job.end();
      await save();
    }
  },
});
afterEach(() => vi.useRealTimers());

async function start(context, more) {
  const { session_id } = await terminal.run({ command: "cat", background: true, ...more }, context);
  const { job } = processesOf(context).at(-1);
  const act = (action, args) => processTool.run({ action, session_id, ...args }, context);
  const print = async (data) => {
    await act("submit", { data });
    await job.until(() => job.output.tail(100).endsWith(`${data}\n`), 600, context.signal);
  };
  return { act, print };
}

test("frequent matches are gathered, and after five notices only the end is reported", async ({ session }) => {
  const { context, notices } = session;
  const { act, print } = await start(context, { watch_patterns: ["ERROR"] });
  await print("ERROR 1");
  await notices.nth(1);
  await print("ERROR 2\nfine\nERROR 3");
  expect(notices.items).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(15_000);
  expect(await notices.nth(2)).toMatch(/\nERROR 2\nERROR 3$/);
  for (const n of [3, 4, 5]) {
    await print(`ERROR again ${n}`);
    await vi.advanceTimersByTimeAsync(15_000);
    await notices.nth(n);
  }
  expect(notices.items[4]).toContain("watched no longer");
  await print("ERROR unseen");
  await vi.advanceTimersByTimeAsync(15_000);
  await act("close");
  expect(await notices.nth(6)).toContain("exited with code 0");
});

test("a notice that was promised comes even when the line never does, or Kerux stops", async ({ session, home }) => {
  const { context, notices } = session;
  const early = await start(context, { watch_patterns: ["READY"] });
  await early.act("close");
  expect(await notices.nth(1)).toContain("exited with code 0");

  await start(context, { notify_on_complete: true });
  await stopTools(home.dir);
  expect(notices.items.slice(1)).toEqual([expect.stringContaining("was ended because Kerux stopped")]);

  await processesOf(context).at(-1).job.end();
  await Promise.all(processesOf(context).map(({ save }) => save()));
  await vi.advanceTimersByTimeAsync(31 * 60_000);
  expect((await early.act("poll")).error).toMatch(/no longer tracked\. It exited with code 0/);
});

test("a pledge stands for as long as a notice is owed", async ({ session: { context, notices, pledges } }) => {
  const watched = await start(context, { watch_patterns: ["READY"] });
  expect(pledges.size).toBe(1);
  await watched.print("READY");
  await notices.nth(1);
  expect(pledges.size).toBe(0);

  for (const action of ["kill", "close"]) {
    const { act } = await start(context, { notify_on_complete: true });
    expect(pledges.size).toBe(1);
    await act(action);
    await act("wait");
    expect(pledges.size, action).toBe(0);
  }
});

test("a last match that is reported after the end is followed by the end, and leaves no pledge", async ({
  session,
}) => {
  const { context, notices, pledges } = session;
  const { act, print } = await start(context, { watch_patterns: ["ERROR"] });
  for (const n of [1, 2, 3, 4]) {
    await vi.advanceTimersByTimeAsync(15_000);
    await print(`ERROR ${n}`);
    await notices.nth(n);
  }
  await print("ERROR 5");
  await act("close");
  const { job } = processesOf(context).at(-1);
  await job.until(() => job.ended, 600, context.signal);
  await vi.advanceTimersByTimeAsync(15_000);
  expect(notices.items.slice(4)).toEqual([
    expect.stringContaining("its end will be reported"),
    expect.stringContaining("exited with code 0"),
  ]);
  expect(pledges.size).toBe(0);
});

test("an idle session is let go, and keeps only its folder", async ({ session: { context }, home }) => {
  await terminal.run({ command: `cd ${home.dir}; export A=set` }, context);
  vi.setSystemTime(Date.now() + 25 * 3_600_000);
  await processTool.run({ action: "list" }, { ...context, sessionId: "other" });
  expect(await terminal.run({ command: 'echo "$PWD [$A]"' }, context)).toMatchObject({
    output: `${home.dir} []`,
    note: expect.stringContaining("new shell"),
  });
});
