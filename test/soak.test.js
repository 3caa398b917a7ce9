import { join } from "node:path";
import { expect } from "vitest";
import { GAUGES, judge } from "../bench/soak/verdict.js";
import { REPO } from "./support/program.js";
import { test } from "./support/world.js";

const soak = (home, ...args) => home.run(...args, { command: [process.execPath, join(REPO, "bench/soak.js")] });
/** In so short a run these show the warm-up, or the last burst. */
const NOISY = /^FAILED (Heap|RSS|Sockets|Timers|Handles|Listeners) /;

test.runIf(process.platform === "linux")("a tiny soak runs to its verdict", { timeout: 600_000 }, async ({ home }) => {
  const { code, stdout, stderr } = await soak(home, "--turns", "200", "--days", "2");
  const failures = stdout.split("\n").filter((line) => line.startsWith("FAILED"));
  expect(stderr).toBe("");
  expect(failures.filter((line) => !NOISY.test(line))).toEqual([]);
  expect(code).toBe(failures.length > 0 ? 1 : 0);
  expect(stdout.match(/^( +[\d.]+){13}$/gm)).toHaveLength(10);
  expect(stdout).toMatch(/^ok +The model is given the skill as in the first minute$/m);
  expect(stdout).toMatch(/^ok +2\d\d messages were answered once each, through 8 faults$/m);
});

test("a size that is no number is refused", async ({ home }) => {
  expect(await soak(home, "--turns", "many")).toMatchObject({ code: 2, stderr: expect.stringContaining("--turns") });
});

/** What fails when one gauge takes these values, and the others stay at 1. */
function failing(key, values) {
  const flat = Object.fromEntries(GAUGES.map((gauge) => [gauge.key, 1]));
  return judge(values.map((value) => ({ ...flat, [key]: value }))).flatMap(({ isMet, text }) => (isMet ? [] : text));
}

test("steady growth fails, and a warm-up or a passing peak does not", () => {
  expect(failing("heap", [30, 31, 32, 33, 34, 35, 36, 37, 38, 39])).toEqual(["Heap MB grew by 6 (limit 3)"]);
  expect(failing("heap", [20, 30, 35, 35, 35, 50, 35, 35, 35, 50])).toEqual([]);
});

test("the WAL may not pass its limit even once", () => {
  expect(failing("wal", [4, 4, 4, 4, 40, 4, 4, 4, 4, 4])).toEqual(["WAL MB peaked at 40 (limit 32)"]);
});
