import { join } from "node:path";
import { expect } from "vitest";
import { REPO } from "../support/program.js";
import { test } from "../support/world.js";

const chaos = (home, ...args) => home.run(...args, { command: [process.execPath, join(REPO, "bench/chaos.js")] });

test("a small chaos run loses nothing", { timeout: 600_000 }, async ({ home }) => {
  const { code, stdout, stderr } = await chaos(home, "--messages", "200", "--kills", "4", "--seed", "1");
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  for (const line of [/--seed 1$/m, /^Answered in full +200$/m, /^Kills +4$/m, /^Provider: /m, /^Violations +0$/m])
    expect(stdout).toMatch(line);
});

test("an option that is no number is refused", async ({ home }) => {
  expect(await chaos(home, "--kills", "many")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--kills must be a whole number, not "many"'),
  });
});
