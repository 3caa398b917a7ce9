// Drives the built gateway from outside, with durable commits. The method is described in docs/benchmarks.md.
import { spawnSync } from "node:child_process";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { KERUX } from "../test/support/program.js";
import { figure, percentile, usageOf, withRig } from "./rig.js";

const { values: options } = parseArgs({
  options: {
    turns: { type: "string", default: "2000" },
    /** A shell command that serves the home in $HERMES_HOME. */
    peer: { type: "string" },
    "peer-turns": { type: "string", default: "500" },
    json: { type: "boolean" },
    "node-option": { type: "string", multiple: true, default: [] },
  },
});
const STARTS = 5;
const SINGLE_TURNS = 200;
const BURST = 50;
const IDLE_SETTLE_MS = 2000;
const HELP_RUNS = 21;

const KERUX_RUN = [process.execPath, ...options["node-option"], KERUX, "gateway", "run"];

/** By key: the label, the unit, and whether a ratio says how many times better it is, or what share of the peer's. */
const FIGURES = {
  start_ms: ["Start to first answer", "ms", "faster"],
  overhead_ms: ["POST to model request, median", "ms", "faster"],
  overhead_p95_ms: ["POST to model request, p95", "ms", "faster"],
  turns_per_second: ["Turns a second", "", "more"],
  cpu_ms_per_turn: ["CPU for each turn", "ms", "less"],
  idle_mb: ["Idle memory after one turn", "MB"],
  peak_mb: ["Peak memory", "MB"],
  three_profiles: ["Idle memory of three profiles, against one", "x"],
  help_ms: ["kerux --help", "ms"],
};

async function idleMemory(rig) {
  await sleep(IDLE_SETTLE_MS);
  return usageOf(rig.child.pid).mb;
}

async function measure(rig, command, wanted) {
  const starts = [];
  while (starts.length < STARTS) {
    await rig.stop();
    const began = performance.now();
    await rig.start(command);
    starts.push(performance.now() - began);
  }
  const idle_mb = await idleMemory(rig);

  const overheads = [];
  while (overheads.length < SINGLE_TURNS) {
    const began = performance.now();
    await rig.burst(1);
    overheads.push(rig.askedAt - began);
    // The gateway is still recording the send, and that belongs to this turn.
    await sleep(5);
  }

  const turns = Math.ceil(wanted / BURST) * BURST;
  const before = usageOf(rig.child.pid);
  const began = performance.now();
  for (let sent = 0; sent < turns; sent += BURST) await rig.burst(BURST);
  const turns_per_second = turns / ((performance.now() - began) / 1000);
  const after = usageOf(rig.child.pid);
  await rig.stop();
  return {
    ...{ start_ms: percentile(starts, 0.5), idle_mb, turns_per_second, peak_mb: after.peakMb },
    ...{ overhead_ms: percentile(overheads, 0.5), overhead_p95_ms: percentile(overheads, 0.95) },
    cpu_ms_per_turn: (after.cpuMs - before.cpuMs) / turns,
  };
}

const idleWith = (profiles) =>
  withRig((rig) => rig.start([...KERUX_RUN, "--all"]).then(() => idleMemory(rig)), profiles);

function helpTime() {
  const began = performance.now();
  if (spawnSync(process.execPath, [KERUX, "--help"], { env: {} }).status !== 0) throw new Error("kerux --help failed");
  return performance.now() - began;
}

function compare(ours, theirs, word) {
  if (!word) return `${(ours / theirs).toFixed(2)} of it`;
  return `${(word === "more" ? ours / theirs : theirs / ours).toFixed(1)} times ${word}`;
}

const kerux = await withRig((rig) => measure(rig, KERUX_RUN, Number(options.turns)));
kerux.three_profiles = (await idleWith(["default", "second", "third"])) / (await idleWith(["default"]));
kerux.help_ms = percentile(Array.from({ length: HELP_RUNS }, helpTime), 0.5);
const peer =
  options.peer &&
  (await withRig((rig) => measure(rig, ["sh", "-c", `exec ${options.peer}`], Number(options["peer-turns"]))));

if (options.json) console.log(JSON.stringify({ ...kerux, ...(peer && { peer }) }));
else {
  console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}\n`);
  if (peer) console.log(`${"Kerux".padStart(53)}${"Peer".padStart(12)}`);
  for (const [key, [label, unit, word]] of Object.entries(FIGURES)) {
    const theirs = peer?.[key]
      ? `${figure(peer[key])} ${unit.padEnd(2)}   ${compare(kerux[key], peer[key], word)}`
      : "";
    console.log(`${label.padEnd(44)}${figure(kerux[key])} ${unit.padEnd(2)}${theirs}`.trimEnd());
  }
}
