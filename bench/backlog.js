// Fills the ledger while the model does not answer, and then times the drain in tenths.
import { parseArgs } from "node:util";
import { KERUX } from "../test/support/program.js";
import { gate } from "../test/support/signals.js";
import { figure, usageOf, withRig } from "./rig.js";

const { values: options } = parseArgs({ options: { backlog: { type: "string", default: "100000" } }, strict: false });
const BURST = 50;
/** One chat takes one reply at a time, so the turns would all run in the first tenth, and the rest would be sends. */
const CHATS = 1000;
const tenth = Math.ceil(Number(options.backlog) / 10 / BURST) * BURST;

async function drain(rig) {
  await rig.start([process.execPath, KERUX, "gateway", "run"]);
  const model = gate();
  rig.hold = model.opened;
  const first = rig.posted;
  while (rig.posted < first + 10 * tenth) await Promise.all(Array.from({ length: BURST }, () => rig.post()));

  console.log(`\n${"Backlog".padStart(9)}${"turns/s".padStart(9)}${"CPU ms".padStart(9)}${"MB".padStart(9)}`);
  model.open();
  for (let part = 0; part < 10; part++) {
    const [began, before] = [performance.now(), usageOf(rig.child.pid)];
    await rig.answered(first + (part + 1) * tenth);
    const [seconds, after] = [(performance.now() - began) / 1000, usageOf(rig.child.pid)];
    const figures = [(10 - part) * tenth, tenth / seconds, (after.cpuMs - before.cpuMs) / tenth, after.mb];
    console.log(figures.map(figure).join(""));
  }
}

await withRig(drain, ["default"], CHATS);
