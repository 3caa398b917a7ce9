import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { formatJson, parseJson, toPlain } from "../../src/base/json.ts";
import { leavesOf, valueAt } from "../../src/base/records.ts";
import { parseEnvFile, setEnvValue, unsetEnvValue } from "../../src/home/env-file.ts";
import { parseYaml } from "../../src/home/yaml.ts";
import { setYamlValue, unsetYamlValue } from "../../src/home/yaml-edit.ts";

const read = (text) => parseYaml(text, "f").data;

describe("YAML as PyYAML reads it", () => {
  test.for([
    ["[off, On, YES, no, y, n, oFF]", [false, true, true, false, "y", "n", "oFF"]],
    ["{y: 1, n: 2}", { y: 1, n: 2 }],
    ["[0755, 089, 0o17, 0x1f, 0b11, -0]", [493, "089", "0o17", 31, 3, 0]],
    ["- 4:00\n- 22:22\n- 04:00\n- 8080:80", [240, 1342, "04:00", "8080:80"]],
    ["[1_000, +15551234567, 1e3, 1.0e+3, .5, 0.50]", [1000, 15551234567, "1e3", 1000, 0.5, 0.5]],
    ["[-1001234567890123456789, 2026-04-28, ~, Null, '1']", ["-1001234567890123456789", "2026-04-28", null, null, "1"]],
    ["a: {x: 1}\na: {z: 2}", { a: { z: 2 } }],
    ["a: &b {x: 1, z: 1}\nc:\n  z: 2\n  <<: *b", { a: { x: 1, z: 1 }, c: { x: 1, z: 2 } }],
    ["a: &x 1\nb: &y [*x]\nc: &x 2\nd: [*x, *y]", { a: 1, b: [1], c: 2, d: [2, [1]] }],
    ["prompt: {message}\nempty:", { prompt: { message: null }, empty: null }],
    ["a: [\n  1,\n]\nb: !!str 5", { a: [1], b: "5" }],
  ])("%j", ([text, expected]) => {
    expect(read(text)).toEqual(expected);
  });

  test.for([
    ["a: 1\n\tb: 2", /f:2:1: .*[Tt]ab/],
    ["a: 1\nsecret: *hunter2", /f:2:9: .*in quotes/],
    ["a: 1\nsecret: !hunter2", /f:2:9: .*in quotes/],
    ["a: 1\nsecret: hunter2: x", /f:2:9: .*in quotes/],
    ['a: 1\nsecret: "x" hunter2', /f:2:13/],
    ["a: 1\nsecret: |hunter2", /f:2:/],
    ["a: 1\n---\nb: 2", /f:2:1: .*second document/],
    ["a: &a [*a]", /f:1:8: .*contains itself/],
    ["a: 1\nb:\n  <<: hunter2", /invalid YAML: Merge sources/],
  ])("%j fails with its place, and without quoting the file", ([text, message]) => {
    expect(() => read(text)).toThrow(message);
    expect(() => read(text)).not.toThrow(/hunter2/);
  });
});

describe("YAML edits change only the key's bytes", () => {
  test.for([
    ["a:   1   # note\nb: '${X}'\n", "a", 2, "a:   2   # note\nb: '${X}'\n"],
    [
      "a:\n    b: 1 # one\n\n# next\nc: 2",
      "a.d.e",
      "off",
      'a:\n    b: 1 # one\n    d:\n      e: "off"\n\n# next\nc: 2',
    ],
    ["a:\r\n  b: 1\r\n", "a.c", [1, "x y"], 'a:\r\n  b: 1\r\n  c: [1, "x y"]\r\n'],
    ["a:\n- 1\n- 2\n# keep\nb: 1\n", "a", ["x"], "a: [x]\n# keep\nb: 1\n"],
    ["a:\n- 1\nb: 1\n", "a.1", 2, "a:\n- 1\n- 2\nb: 1\n"],
    ["a:\n  - n: 1\n    m: 2\n", "a.0.k", 3, "a:\n  - n: 1\n    m: 2\n    k: 3\n"],
    ["a: {}\n", "a.b", 1, "a: {b: 1}\n"],
    ["a: {x: 1}\n", "a.b.c", 1, "a: {x: 1, b: {c: 1}}\n"],
    ["a: # empty\nb: 1\n", "a", 1, "a: 1 # empty\nb: 1\n"],
    ["a:\nb: 1\n", "a.c", 1, "a:\n  c: 1\nb: 1\n"],
    ["a: |\n  long\n  text\n\nb: 1\n", "a", "x\ny", 'a: "x\\ny"\n\nb: 1\n'],
    ["a: 1\na: 2\n", "a", 3, "a: 1\na: 3\n"],
    ["# only a comment", "a.b", true, "# only a comment\na:\n  b: true\n"],
    ["a:\n  b: 1 # gone\n  # stays\n  c: 2\n", "a.b", undefined, "a:\n  # stays\n  c: 2\n"],
    ["a:\n  b: 1\nc: 2\n", "a.b", undefined, "a: {}\nc: 2\n"],
    ["a: 1\nb: 2\na: 3\n", "a", undefined, "b: 2\n"],
  ])("%j with %s = %j", ([text, key, value, expected]) => {
    const path = key.split(".");
    expect(value === undefined ? unsetYamlValue(text, "f", path) : setYamlValue(text, "f", path, value)).toBe(expected);
  });

  test("an edit that an anchor would spread is refused", () => {
    expect(() => setYamlValue("a: &x {k: 1}\nb: *x\n", "f", ["a", "k"], 2)).toThrow(/by hand/);
  });

  test("any leaf of any document can be set to any value, and unset", () => {
    const leaf = fc.oneof(
      fc.string({ unit: "grapheme-ascii" }),
      fc.integer(),
      fc.boolean(),
      fc.constantFrom(null, "no", "0755", "a\nb", "é🙂"),
    );
    const name = fc.constantFrom("a", "b", "c", "long key", "x-y");
    const { tree } = fc.letrec((tie) => ({
      tree: fc.dictionary(
        name,
        fc.oneof(
          { maxDepth: 3 },
          leaf,
          tie("tree"),
          fc.array(fc.oneof(leaf, fc.record({ k: leaf, l: leaf }, { noNullPrototype: true })), { maxLength: 3 }),
        ),
        { minKeys: 1, maxKeys: 4, noNullPrototype: true },
      ),
    }));
    const style = fc.record({
      indent: fc.constantFrom(2, 4),
      indentSeq: fc.boolean(),
      collectionStyle: fc.constantFrom("any", "any", "flow"),
    });
    fc.assert(
      fc.property(tree, style, fc.nat(), fc.oneof(leaf, tree), (data, options, pick, value) => {
        const text = stringify(data, { ...options, version: "1.1" });
        const [path] = leavesOf(data)[pick % leavesOf(data).length];
        expect(valueAt(read(setYamlValue(text, "f", path, value)), path)).toEqual(value);
        expect(JSON.stringify(read(unsetYamlValue(text, "f", path)) ?? {}).length).toBeLessThan(
          JSON.stringify(data).length,
        );
      }),
      { seed: 11, numRuns: 600 },
    );
  });
});

describe(".env as python-dotenv reads it", () => {
  test.for([
    ["export A = 1 \r\nA=2\r\n", { A: "2" }],
    ["A=a#b\nB=a #b\nC= # note\nD=#tag", { A: "a#b", B: "a", C: "", D: "#tag" }],
    ['A="x\\ny" # note\nB=\'x\\ny\'\nC="two\nlines"', { A: "x\ny", B: "x\\ny", C: "two\nlines" }],
    ["A=1\nB='${A}${OUTER}${NONE}${NONE:-d}$A'", { A: "1", B: "1od$A" }],
    ["X_API_KEY=“sk-1”\u200b\nNAME=é", { X_API_KEY: "sk-1", NAME: "é" }],
    ["\0A=1\0\n", { A: "1" }],
  ])("%j", ([text, values]) => {
    expect(parseEnvFile(text, { OUTER: "o" }).values).toEqual(values);
  });

  test("lines that cannot be used are reported by number, never quoted", () => {
    const { values, warnings } = parseEnvFile(
      'A: hunter2\nB="hunter2\nC=ok\nD_API_KEY=hunter2E_API_KEY=x\nF=\uFFFD',
      {},
    );
    expect(values.C).toBe("ok");
    expect(warnings.map(({ line }) => line)).toEqual([1, 2, 4, 5]);
    expect(JSON.stringify(warnings)).not.toContain("hunter2");
  });

  test("edits keep the other lines", () => {
    const text = "# top\r\nexport A='1' # note\r\nB=2";
    expect(setEnvValue(text, "A", "x y\n#")).toBe('# top\r\nexport A="x y\\n#" # note\r\nB=2');
    expect(setEnvValue(text, "C", "3")).toBe(`${text}\r\nC=3\r\n`);
    expect(unsetEnvValue(text, "A")).toBe("# top\r\nB=2");
  });

  test("any value that is set reads back, beside its neighbours", () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom("a", " ", "#", "\\", '"', "'", "\n", "=", "é") }), (value) => {
        expect(parseEnvFile(setEnvValue('A=1\nB="2"\n', "A", value), {}).values).toEqual({ A: value, B: "2" });
      }),
      { seed: 3, numRuns: 300 },
    );
  });
});

test("exact JSON agrees with JSON.parse", () => {
  fc.assert(
    fc.property(fc.json({ stringUnit: "binary" }), (text) => {
      expect(JSON.parse(formatJson(parseJson(text)))).toEqual(JSON.parse(text));
    }),
    { seed: 5, numRuns: 300 },
  );
  expect(toPlain(parseJson("[12345678901234567890, 1.5]"))).toEqual(["12345678901234567890", 1.5]);
});
