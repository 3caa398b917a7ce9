// Gateways on one PostgreSQL with durable commits: how turns scale with nodes, where one ledger's limit lies, and how
// soon a dead node's turn resumes. The method is described in docs/benchmarks.md.
import { setTimeout as sleep } from "node:timers/promises";
import { startModel } from "../test/support/model.js";
import { createDatabase, POSTGRES_BIN, startPostgres } from "../test/support/postgres.js";
import { Gateway, Home, SECRET } from "../test/support/program.js";
import { gate, never } from "../test/support/signals.js";
import { BOT_TOKEN, startTelegram } from "../test/support/telegram.js";

const SLOTS = 10;
const MODEL_MS = 1000;
const WINDOW_MS = 20_000;
const FLOOD = 2000;
const FAILOVERS = 3;

if (!POSTGRES_BIN) {
  console.log("PostgreSQL is not installed, so the cluster is not measured.");
  process.exit();
}
const [server, model, telegram] = await Promise.all([startPostgres(), startModel({ keep: false }), startTelegram()]);

/** Runs `work` on so many new nodes, with an empty ledger. */
async function withNodes(count, slots, work) {
  const home = new Home();
  home.env.KERUX_DATABASE_URL = await createDatabase(server.url);
  const route = { secret: SECRET, prompt: "{message}", deliver: "telegram", deliver_extra: { chat_id: "{chat}" } };
  home.write("config.yaml", {
    model: { provider: "custom", default: "bench", base_url: model.baseUrl },
    gateway: { max_concurrent_turns: slots },
    platforms: {
      webhook: { enabled: true, extra: { host: "127.0.0.1", port: 0, rate_limit: 1_000_000, routes: { r: route } } },
      telegram: { token: BOT_TOKEN, extra: { base_url: telegram.baseUrl } },
    },
  });
  const nodes = [];
  const add = async () => {
    nodes.push(new Gateway(home.spawn(["gateway", "run"])));
    await nodes.at(-1).ready;
  };
  telegram.messages.items.length = 0;
  try {
    while (nodes.length < count) await add();
    return await work(nodes, add);
  } finally {
    await home.remove();
  }
}

/** Posts to the nodes in turn, 50 at a time, for 100 chats. */
async function post(nodes, count) {
  let next = 0;
  const poster = async () => {
    for (let n = next++; n < count; n = next++) {
      const { status } = await nodes[n % nodes.length].post("r", { chat: 1000 + (n % 100), message: `Message ${n}` });
      if (status !== 202) throw new Error(`HTTP ${status}`);
    }
  };
  await Promise.all(Array.from({ length: 50 }, poster));
}

async function slowTurnsPerSecond(nodes) {
  model.respond = () => sleep(MODEL_MS, "Done.");
  await post(nodes, (nodes.length * SLOTS * (WINDOW_MS + 20_000)) / MODEL_MS);
  // Whole rounds of every slot, so that where the window begins does not matter.
  const from = telegram.messages.items.length + 1;
  const turns = (nodes.length * SLOTS * WINDOW_MS) / MODEL_MS;
  await telegram.messages.nth(from);
  const began = performance.now();
  await telegram.messages.nth(from + turns);
  return turns / ((performance.now() - began) / 1000);
}

async function instantTurnsPerSecond(nodes) {
  model.respond = () => "Done.";
  const began = performance.now();
  await post(nodes, FLOOD);
  await telegram.messages.nth(FLOOD);
  return FLOOD / ((performance.now() - began) / 1000);
}

async function secondsToResume(nodes, add) {
  const asked = gate();
  model.respond = () => asked.open() ?? never;
  await post(nodes, 1);
  await asked.opened;
  await add();
  model.respond = () => "Done.";
  await nodes[0].stop("SIGKILL");
  const began = performance.now();
  await telegram.messages.nth(1);
  return (performance.now() - began) / 1000;
}

const show = (label, value, unit = "") => console.log(`${label.padEnd(56)}${value.toFixed(2).padStart(8)} ${unit}`);

try {
  const one = await withNodes(1, SLOTS, slowTurnsPerSecond);
  show(`Turns a second, 1 s model, one node of ${SLOTS} slots`, one);
  const three = await withNodes(3, SLOTS, slowTurnsPerSecond);
  show("The same on three nodes", three);
  show("Ratio", three / one);
  show("Turns a second, instant model, one node", await withNodes(1, 64, instantTurnsPerSecond));
  show("The same on three nodes", await withNodes(3, 64, instantTurnsPerSecond));
  const resumes = [];
  while (resumes.length < FAILOVERS) resumes.push(await withNodes(1, SLOTS, secondsToResume));
  show(`From kill -9 to the reply from another node, worst of ${FAILOVERS}`, Math.max(...resumes), "s");
} finally {
  model.close();
  telegram.close();
  await server.close();
}
