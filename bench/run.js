// Drives the built gateway from outside: signed webhook, instant streaming model, reply to a stand-in Telegram.
// Commits are durable, as always. The method is described in docs/benchmarks.md.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startModel } from "../test/support/model.js";
import { Gateway, Home, hmac, SECRET } from "../test/support/program.js";
import { BOT_TOKEN, startTelegram } from "../test/support/telegram.js";

const { values: options } = parseArgs({
  options: {
    turns: { type: "string", default: "2000" },
    json: { type: "boolean" },
    "node-option": { type: "string", multiple: true },
  },
});
const STARTS = 5;
const SINGLE_TURNS = 200;
const BURST = 50;
const IDLE_SETTLE_MS = 2000;

let modelCalledAt = 0;
const model = await startModel({
  keep: false,
  respond() {
    modelCalledAt = performance.now();
    return "The change looks **sound**. Approved.";
  },
});
const telegram = await startTelegram();
const home = new Home();
home.skill("review", "Review the change. ".repeat(100));
const route = {
  secret: SECRET,
  prompt: "{message}",
  skills: ["review"],
  deliver: "telegram",
  deliver_extra: { chat_id: "42" },
};
home.write("config.yaml", {
  model: { provider: "custom", default: "bench", base_url: model.baseUrl },
  platforms: {
    webhook: { enabled: true, extra: { host: "127.0.0.1", port: 0, rate_limit: 1_000_000, routes: { bench: route } } },
    telegram: { token: BOT_TOKEN, extra: { base_url: telegram.baseUrl } },
  },
});

let posted = 0;

function post(url) {
  const body = JSON.stringify({ message: `Please review change ${++posted}. ${"Some detail. ".repeat(70)}` });
  const headers = { "x-hub-signature-256": `sha256=${hmac(SECRET, body)}`, "x-request-id": `bench-${posted}` };
  return new Promise((resolve, reject) => {
    const onReply = (reply) =>
      reply.resume().statusCode === 202 ? resolve() : reject(new Error(`HTTP ${reply.statusCode}`));
    request(`${url}/webhooks/bench`, { method: "POST", headers }, onReply).on("error", reject).end(body);
  });
}

/** Posts `count` webhooks at once, and waits for all their replies. */
async function burst({ url }, count) {
  await Promise.all(Array.from({ length: count }, () => post(url)));
  await telegram.messages.nth(posted);
}

const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

function memoryMb(pid, field) {
  if (process.platform === "linux")
    return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
  return field === "VmRSS" ? Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024 : Number.NaN;
}

function cpuMs(pid) {
  if (process.platform !== "linux") return Number.NaN;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * 10;
}

async function measure() {
  const starts = [];
  let gateway;
  for (let run = 0; run < STARTS; run++) {
    await gateway?.stop();
    const began = performance.now();
    gateway = new Gateway(home.spawn(["gateway", "run"], { node: options["node-option"] }));
    await gateway.ready;
    await burst(gateway, 1);
    starts.push(performance.now() - began);
  }
  const { pid } = gateway.child;
  await sleep(IDLE_SETTLE_MS);
  const idle = memoryMb(pid, "VmRSS");

  const overheads = [];
  for (let turn = 0; turn < SINGLE_TURNS; turn++) {
    const began = performance.now();
    await burst(gateway, 1);
    overheads.push(modelCalledAt - began);
    // The gateway is still recording the send, and that belongs to this turn.
    await sleep(5);
  }

  const turns = Math.ceil(Number(options.turns) / BURST) * BURST;
  const [began, cpuBefore] = [performance.now(), cpuMs(pid)];
  for (let sent = 0; sent < turns; sent += BURST) await burst(gateway, BURST);
  const figures = [
    ["start_ms", "Start-up time, to the first answer", percentile(starts, 0.5), "ms"],
    ["idle_mb", "Idle memory after one turn", idle, "MB"],
    ["overhead_ms", "Turn overhead, POST to model, median", percentile(overheads, 0.5), "ms"],
    ["overhead_p95_ms", "Turn overhead, 95th percentile", percentile(overheads, 0.95), "ms"],
    ["turns_per_second", "Turns a second", turns / ((performance.now() - began) / 1000), ""],
    ["cpu_ms_per_turn", "CPU for each turn", (cpuMs(pid) - cpuBefore) / turns, "ms"],
    ["peak_mb", "Peak memory", memoryMb(pid, "VmHWM"), "MB"],
  ];
  await gateway.stop();
  if (telegram.messages.items.length !== posted)
    throw new Error(`${posted} webhooks got ${telegram.messages.items.length} replies`);
  return figures;
}

try {
  const figures = await measure();
  if (options.json) console.log(JSON.stringify(Object.fromEntries(figures.map(([key, , value]) => [key, value]))));
  else {
    console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}, ${posted} turns\n`);
    for (const [, label, value, unit] of figures)
      console.log(`${label.padEnd(40)}${value.toFixed(value < 20 ? 1 : 0).padStart(7)} ${unit}`);
  }
} finally {
  await home.remove();
  model.close();
  telegram.close();
}
