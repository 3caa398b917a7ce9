import { spawn } from "node:child_process";
import { appendFileSync, existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

// An MCP server over stdio that does what real ones do on a bad day. JOURNAL gets each message that it is sent.
// It says nothing until the file GATE exists, and exits at once while the file POISON does.
// Any tool prints the argument `print`, `times` over and with no line break, and gives the JSON in `reply` as its result.
// It answers with the line in `raw`, if there is one. With ECHO it prints what it is sent, and pings before each result.

const { JOURNAL, GATE, POISON, TOKEN, STUBBORN, ECHO } = process.env;
const note = (entry) => appendFileSync(JOURNAL, `${JSON.stringify(entry)}\n`);
const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const says = (text) => ({ content: [{ type: "text", text }] });
const never = new Promise(() => undefined);

function die() {
  console.error(`fatal: the database refused ${TOKEN}`);
  process.exit(3);
}

let isFrozen = false;
const tools = {
  args: {
    inputSchema: {
      properties: { $filter: { type: "string" }, count: { type: "integer" }, owner: { type: ["string", "null"] } },
    },
    run: (args) => ({ content: [], structuredContent: args }),
  },
  "a-b": { run: () => says("dash") },
  a_b: { run: () => says("underscore") },
  ["long".repeat(20)]: { run: () => says("long name") },
  flood: { run: () => says(`start ${"x".repeat(80_000)} ${TOKEN} end`) },
  fail: { run: () => ({ ...says("No such ticket."), isError: true }) },
  reject: { run: () => Promise.reject(new Error("Bad ticket id")) },
  die: { run: die },
  hang: { run: () => console.error("hanging") ?? never },
  peek: { annotations: { readOnlyHint: true }, run: () => (existsSync(GATE) ? says("seen") : tools.hang.run()) },
  freeze: {
    run() {
      isFrozen = true;
      return says("frozen");
    },
  },
  grow: {
    run() {
      tools.grown = { run: () => says("new") };
      send({ method: "notifications/tools/list_changed" });
      return says("grown");
    },
  },
};

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true }, resources: {} },
    serverInfo: { name: "odd", version: "1" },
  }),
  ping: () => ({}),
  "tools/list"({ cursor = "0" } = {}) {
    const all = Object.entries(tools).map(([name, { run: _, ...rest }]) => ({ name, ...rest }));
    const end = Number(cursor) + 5;
    return { tools: all.slice(end - 5, end), nextCursor: end < all.length ? String(end) : undefined };
  },
  "tools/call"({ name, arguments: args }) {
    if (args.print) process.stdout.write(args.print.repeat(args.times ?? 1));
    return args.reply === undefined ? tools[name].run(args) : JSON.parse(args.reply);
  },
  "resources/list": ({ cursor } = {}) =>
    cursor
      ? { resources: [{ uri: "odd://2", name: "2" }] }
      : { resources: [{ uri: "odd://1", name: "1" }], nextCursor: "n" },
};

let onPong;
function ping(id) {
  send({ id, method: "ping" });
  return new Promise((resolve) => {
    onPong = resolve;
  });
}

async function answer({ id, method, params }) {
  if (!methods[method]) return send({ id, error: { code: -32601, message: "Method not found" } });
  const raw = params?.arguments?.raw;
  if (raw) return console.log(raw.replace("ID", id).replace("TOKEN", JSON.stringify(TOKEN)));
  if (ECHO && method === "tools/call") await ping(id);
  try {
    send({ id, result: await methods[method](params) });
  } catch ({ message }) {
    send({ id, error: { code: -32602, message } });
  }
}

const pids = [process.pid];
if (STUBBORN) {
  process.on("SIGTERM", () => undefined);
  pids.push(spawn("sh", ["-c", "trap '' TERM; exec sleep 120"], { stdio: "inherit" }).pid);
}
note({ method: "start", pids });
console.log("A banner, where only messages belong");
if (POISON && existsSync(POISON)) die();
while (process.argv.includes("--slow") && !existsSync(GATE)) await sleep(20);
for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  note(message);
  if (ECHO) console.log("Received:", line);
  if (!message.method) onPong();
  else if (message.id !== undefined && !isFrozen) void answer(message);
}
