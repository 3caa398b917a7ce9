import fc from "fast-check";
import { expect, test } from "vitest";
import { bytes, duration, relative } from "../../src/dashboard/ui/lib/format.ts";
import { indentJson } from "../../src/dashboard/ui/lib/indent-json.ts";
import { tokensOf } from "../../src/dashboard/ui/lib/markdown-tokens.ts";
import { ceiling, stretches, timeTicks } from "../../src/dashboard/ui/overview/scale.ts";

test("indenting JSON changes nothing but white space", () => {
  const value = fc.oneof(fc.array(fc.jsonValue()), fc.dictionary(fc.string(), fc.jsonValue()));
  const isIndented = fc.property(value, (one) => {
    expect(indentJson(JSON.stringify(one, null, "\t"))).toBe(JSON.stringify(one, null, 2));
  });
  fc.assert(isIndented, { seed: 1 });
  expect(indentJson('{"a":1.0,"a":9007199254740993}')).toBe('{\n  "a": 1.0,\n  "a": 9007199254740993\n}');
  expect(["[SILENT]", '{"cut', "12", ""].map(indentJson)).toEqual([undefined, undefined, undefined, undefined]);
});

test("a paragraph that would take minutes to parse stays as it is, and its neighbours do not", () => {
  const tangle = "_a*".repeat(9000);
  const [first, , second] = tokensOf(`${tangle}\n\n**bold**`);
  expect(first.tokens).toMatchObject([{ text: tangle }]);
  expect(second.tokens).toMatchObject([{ type: "strong" }]);
});

test("an axis holds its values, ends on a round figure, and wastes at most half of itself", () => {
  const fits = fc.property(fc.integer({ min: 1 }), fc.constantFrom("count", "time", "bytes"), (highest, unit) => {
    expect(ceiling(highest, unit)).toBeGreaterThanOrEqual(highest);
    expect(ceiling(highest, unit)).toBeLessThanOrEqual(2 * highest);
  });
  fc.assert(fits, { seed: 1 });
  expect([0, 1, 3, 27, 1234].map((highest) => ceiling(highest, "count"))).toEqual([2, 2, 4, 30, 1600]);
  expect([200_000, 85_000, 55_000].map((ms) => duration(ceiling(ms, "time")))).toEqual(["4 min", "2 min", "1 min"]);
  expect(bytes(ceiling(95 * 1024 ** 2, "bytes"))).toBe("100 MB");
});

test("a plot marks round times, and draws no line across a gap", () => {
  const start = new Date(2026, 5, 1, 7, 10).getTime();
  expect(timeTicks(start, start + 86_400_000, "day").map((at) => new Date(at).getHours())).toEqual([12, 18, 0, 6]);
  expect(timeTicks(start, start + 7 * 86_400_000, "week")).toHaveLength(7);
  expect(stretches([null, 0, 2, null, 5])).toEqual([
    [
      [1, 0],
      [2, 2],
    ],
    [[4, 5]],
  ]);
});

test("times read plainly at the edges of their units", () => {
  expect([0, 999.6, 1250, 59_700, 3_590_000].map(duration)).toEqual(["0 ms", "1 s", "1.3 s", "1 min", "1 h"]);
  const offsets = [1000, -59_000, -3_600_000, 120_000];
  expect(offsets.map((ms) => relative(ms, 0))).toEqual(["just now", "59 s ago", "1 h ago", "in 2 min"]);
});
