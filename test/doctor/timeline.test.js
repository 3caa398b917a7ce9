import { renameSync } from "node:fs";
import { createInterface } from "node:readline";
import { expect } from "vitest";
import { MINUTE, test } from "../support/patient.js";
import { Recording } from "../support/signals.js";
import { range } from "../support/world.js";

test("Hermes's logs and journal become one masked timeline, with each record once", async ({ admit, home, model }) => {
  const patient = admit("v0.16");
  patient.log(4 * MINUTE, "INFO gateway.run: first", "logs/gateway.log");
  for (const file of ["agent", "errors"]) {
    patient.log(2 * MINUTE, `ERROR [s1] agent.loop: third ${model.key}\nTraceback \u001b[2J`, `logs/${file}.log`);
  }
  patient.unit("hermes-gateway", {}, [
    [3 * MINUTE, "second"],
    [2 * MINUTE, `ERROR agent.loop: third ${model.key}`],
    [MINUTE, "fourth"],
  ]);
  const show = async (...flags) =>
    (await home.run("logs", "--hermes", ...flags)).stdout.replace(/^\d{4}-\S+ \S+ /gm, "");
  const third = "ERROR agent.log   agent.loop: third ********\n    Traceback \\x1b[2J\n";
  const fourth = "INFO  journal     fourth\n";
  expect(await show("--since", "1h")).toBe(
    `INFO  gateway.log gateway.run: first\nINFO  journal     second\n${third}${fourth}`,
  );
  expect(await show("-n", "2")).toBe(third + fourth);
  expect(await show("--since", "1h", "--level", "error")).toBe(third);
  expect(await show("--turn", "s1")).toBe(third);
});

test("-f shows every new record once: in a burst, written late, and across a rotation", async ({ admit, home }) => {
  const patient = admit("v0.16");
  patient.log(5000, "INFO a: cut off");
  patient.log(3000, "INFO a: old");
  const shown = new Recording();
  const { stdout } = home.spawn(["logs", "--hermes", "-f", "-n", "1", "--json"]);
  createInterface({ input: stdout }).on("line", (line) => shown.add(JSON.parse(line).msg));
  await shown.nth(1);
  for (const _ of range(3)) patient.log(2000, "INFO a: again");
  await shown.nth(4);
  renameSync(home.path("logs/agent.log"), home.path("logs/agent.log.1"));
  patient.log(0, "INFO a: rotated");
  await shown.until((lines) => lines.includes("rotated"));
  expect(shown.items).toEqual(["old", "again", "again", "again", "rotated"]);
});
