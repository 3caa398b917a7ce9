// Weeks of mixed traffic through one gateway, on a clock that skips the quiet between bursts. It fails unless all stays flat.
import { readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { Home } from "../test/support/program.js";
import { gate } from "../test/support/signals.js";
import { usageOf } from "./rig.js";
import { Traffic } from "./soak/traffic.js";
import { GAUGES, judge } from "./soak/verdict.js";

const HOUR = 3_600_000;
const MB = 1024 * 1024;
const BURST = 25;
/** In real time, for one step. */
const PATIENCE = 600_000;

const { values: options } = parseArgs({
  options: { turns: { type: "string", default: "200000" }, days: { type: "string", default: "35" } },
});
const [turns, days] = [Number(options.turns), Number(options.days)];
if (!(days >= 2 && turns >= 100 * days)) {
  console.error("--days must be at least 2, and --turns at least 100 for each day.");
  process.exit(2);
}
/** The gateway's doctor waits for a minute of time awake, to which a skip adds two seconds. */
const FEWEST_STEPS = 40;
/** A step is some bursts and then a skip: an hour, or longer when the turns are too few for that. */
const steps = Math.max(FEWEST_STEPS, 10 * Math.ceil(Math.min(days * 24, turns / 10) / 10));
const stepMs = Math.ceil((days * 24 * HOUR) / steps);

const home = new Home();
let giveUp;
const failed = new Promise((_, reject) => {
  giveUp = reject;
});
const fail = (why) => {
  giveUp(new Error(why));
  return { status: 400, message: why };
};
const traffic = await Traffic.open(fail);

function configure(day) {
  home.write("config.yaml", {
    ...traffic.config,
    agent: { max_turns: 50 + day },
    // The default of 30 days, in a run of 35.
    storage: { keep_payloads: `${Math.floor((days * 24 * 6) / 7)}h`, keep_snapshots: 1 },
    logging: { max_size_mb: 1, backup_count: 2 },
    alerts: { doctor_every: "1m" },
  });
}

function removeSkill() {
  for (const folder of ["review", "moved"]) rmSync(home.path(`skills/${folder}`), { recursive: true, force: true });
}

function placeSkill(folder, edition) {
  removeSkill();
  traffic.skillLine = `This is edition ${edition}.`;
  home.skill(folder, `${"Review the change. ".repeat(100)}\n\n${traffic.skillLine}`);
}

function startGateway() {
  const url = (file) => pathToFileURL(join(import.meta.dirname, "soak", file));
  const child = home.spawn(["gateway", "run"], {
    node: ["--expose-gc", "--import", url("probe.js").href],
    env: { NODE_OPTIONS: `--import ${url("clock.js")}` },
  });
  const gateway = { child, said: "", ready: gate() };
  let asked;
  createInterface({ input: child.stdout }).on("line", (line) => {
    if (line.startsWith("probe ")) asked.open(JSON.parse(line.slice(6)));
    else if (line.includes("is running")) gateway.ready.open();
  });
  child.stderr.on("data", (data) => {
    gateway.said = (gateway.said + data).slice(-4000);
    if (String(data).includes("MaxListenersExceededWarning")) fail(String(data));
  });
  child.on("exit", (code, signal) => fail(`The gateway ended with ${code ?? signal}`));
  gateway.ask = (...request) => {
    asked = gate();
    child.stdin.write(`${JSON.stringify(request)}\n`);
    return asked.opened;
  };
  return gateway;
}

/** Resolves once nothing is running or owed, so that a skip cuts nothing short. */
async function quiet() {
  for (;;) {
    const health = await traffic.health();
    if (health.active_agents === 0 && Object.values(health.backlog).every((count) => !count)) return health;
    await sleep(10);
  }
}

async function pass(ms) {
  await quiet();
  await gateway.ask("skip", ms);
}

/** What the model is given of the skill: by the route, in the index, and by the tool. */
async function showSkill() {
  const { receipt, messages } = await traffic.hook("review", {
    call: { name: "skill_view", args: { name: "review" } },
  });
  const [system, user, , tool] = messages.map(({ content }) => content);
  const index = system.split("\n").filter((line) => line.includes("A test skill."));
  return { receipt, given: [index, user.replaceAll(/#\d+|soak-\d+/g, ""), tool] };
}

/** The settings change, and the skill is in turn edited, moved, and taken away for a while. */
async function beginDay(day) {
  await quiet();
  configure(day);
  if (day % 3 === 0) {
    removeSkill();
    await pass(60_000);
  }
  placeSkill(day % 3 === 2 ? "moved/review" : "review", day);
  await pass(60_000);
  await Promise.all(traffic.daily());
}

const megabytes = (file) => (statSync(home.path(file), { throwIfNoEntry: false })?.size ?? 0) / MB;
const cell = (value) => (typeof value === "string" || Number.isInteger(value) ? `${value}` : value.toFixed(1));
const printRow = (cells) => console.log(cells.map((value) => cell(value).padStart(10)).join(""));

async function soak() {
  await gateway.ready.opened;
  const first = await showSkill();
  const tenths = [];
  let [day, wal, before] = [0, 0, { sent: 0, cpuMs: usageOf(gateway.child.pid).cpuMs }];
  printRow(["Turns", "Day", ...GAUGES.map(({ title }) => title), "Ledger MB", "CPU ms"]);
  for (let step = 1; step <= steps; step++) {
    watchdog.refresh();
    if (day <= ((step - 1) * days) / steps) await beginDay(++day);
    await traffic.regular();
    const goal = Math.round((step * turns) / steps);
    while (traffic.sent < goal) {
      await Promise.all(Array.from({ length: Math.min(BURST, goal - traffic.sent) }, () => traffic.next()));
      wal = Math.max(wal, megabytes("kerux.db-wal"));
    }
    if (step % (steps / 10) === 0) {
      await quiet();
      const logs = readdirSync(home.path("logs")).reduce((sum, name) => sum + megabytes(`logs/${name}`), 0);
      const tenth = { ...(await gateway.ask("measure")), wal, logs };
      const now = { sent: traffic.sent, cpuMs: usageOf(gateway.child.pid).cpuMs };
      const cpuMs = (now.cpuMs - before.cpuMs) / (now.sent - before.sent);
      printRow([now.sent, (step * days) / steps, ...GAUGES.map(({ key }) => tenth[key]), megabytes("kerux.db"), cpuMs]);
      tenths.push(tenth);
      [wal, before] = [0, now];
    }
    await pass(stepMs);
  }

  await quiet();
  placeSkill("review", 0);
  await pass(60_000);
  const last = await showSkill();
  const { problems } = await quiet();
  const { ran } = await gateway.ask("measure");
  const { jobs, faults } = traffic.counts;
  const tasks = (await home.json("kanban", "list", "--status", "done")).length;
  const story = await home.run("inbox", "show", first.receipt.turn_id);
  const check = (isMet, text) => ({ isMet, text });
  return [
    ...judge(tenths),
    check(isDeepStrictEqual(last.given, first.given), "The model is given the skill as in the first minute"),
    check(faults === 4 * day, `${traffic.sent} messages were answered once each, through ${faults} faults`),
    check(jobs >= steps / 2, `The schedule ran ${jobs} times`),
    check(tasks === day, `${tasks} of ${day} board tasks were done`),
    check(ran.backup >= days / 2, `${ran.backup} snapshots were taken`),
    check(ran.doctor > 0, `The doctor ran ${ran.doctor} times`),
    check(story.stdout.includes("was pruned"), "The first payload has been pruned"),
    check(problems.length === 0, `${problems.length} incidents are open ${problems.map(JSON.stringify)}`.trim()),
  ];
}

configure(0);
placeSkill("review", 0);
home.write(".env", traffic.env);
const job = { id: "digest", name: "digest", prompt: "Write the digest.", deliver: "telegram:7", enabled: true };
home.write("cron/jobs.json", { jobs: [{ ...job, schedule: { kind: "interval", minutes: 60 } }] });

const gateway = startGateway();
const watchdog = setTimeout(() => fail(`It hangs. Unanswered: ${[...traffic.open.keys()].join(", ")}`), PATIENCE);
process.once("SIGINT", fail).once("SIGTERM", fail);
try {
  const checks = await Promise.race([soak(), failed]);
  console.log(`\n${checks.map(({ isMet, text }) => `${isMet ? "ok    " : "FAILED"} ${text}`).join("\n")}`);
  process.exitCode = checks.every(({ isMet }) => isMet) ? 0 : 1;
} catch (error) {
  console.error(`${gateway.said}\nFAILED ${error.stack}`);
  process.exitCode = 1;
} finally {
  clearTimeout(watchdog);
  await home.remove();
  traffic.close();
}
