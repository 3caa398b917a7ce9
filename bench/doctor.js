// Times the built doctor on a sample Hermes home, and on the same home with a 1 GB state.db and 200 MB of recent logs.
import { appendFileSync, statSync } from "node:fs";
import { parseArgs } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import { copyHermesHome } from "../test/support/hermes-home.js";
import { startModel } from "../test/support/model.js";
import { Home } from "../test/support/program.js";
import { startTelegram } from "../test/support/telegram.js";

const { values: options } = parseArgs({ options: { json: { type: "boolean" } } });
const RUNS = 5;
const DATABASE_BYTES = 1e9;
const LOG_BYTES = { "agent.log": 150e6, "gateway.log": 50e6 };
const DAY = 86_400_000;
// On Linux a child's maxRSS starts at its parent's, so the peak is read from /proc.
const SAY_PEAK = `import { readFileSync } from "node:fs";
  const peak = () => readFileSync("/proc/self/status", "utf8").split("VmHWM:")[1];
  process.on("exit", () => console.error(process.platform === "linux" ? peak() : process.resourceUsage().maxRSS));`;

/** Sessions of 50 messages of about 500 characters. Hermes's own triggers fill both search indexes. */
function growDatabase(path) {
  const db = new DatabaseSync(path);
  db.exec("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000");
  const words = Array.from({ length: 9000 }, (_, at) => ((at * 2654435761) % 60466176).toString(36)).join(" ");
  for (let batch = 0; statSync(path).size < DATABASE_BYTES; batch++) {
    db.exec(`BEGIN;
      WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199)
      INSERT INTO sessions (id, source, started_at, title, system_prompt)
      SELECT 'bench-${batch}-' || i, 'cli', unixepoch(), 'Bench ${batch}-' || i, substr('${words}', 1, 12000) FROM n;
      WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999)
      INSERT INTO messages (session_id, role, content, timestamp)
      SELECT 'bench-${batch}-' || (i / 50), iif(i % 2, 'assistant', 'user'),
        CAST(substr(CAST('${words}' AS BLOB), 1 + i * 5, 500) AS TEXT), unixepoch() FROM n;
      COMMIT`);
  }
  db.exec("PRAGMA journal_mode = WAL");
  db.close();
}

/** Ordinary traffic, spread over the last 23 hours. */
function growLog(path, bytes) {
  const records = [
    "INFO gateway.run: inbound message: platform=telegram user=Ada chat=4242 msg='Please look at the change'",
    "INFO [bench] agent.conversation_loop: API call #1: model=kimi-k2.5 provider=custom in=1200 out=24 total=1224 latency=0.8s",
    "INFO [bench] agent.tool_executor: tool terminal completed (0.01s, 196 chars)",
    "INFO gateway.run: response ready: platform=telegram chat=4242 time=1.2s api_calls=1 response=120 chars",
  ];
  for (let size = 0; size < bytes; size = statSync(path).size) {
    // The Swedish form is Hermes's: local time, largest unit first.
    const stamp = new Date(Date.now() - (23 / 24) * DAY * (1 - size / bytes)).toLocaleString("sv");
    const turn = (_, ms) => records.map((record) => `${stamp},${String(ms).padStart(3, "0")} ${record}\n`).join("");
    appendFileSync(path, Array.from({ length: 1000 }, turn).join(""));
  }
}

/** The median time in ms, and the highest peak of memory in MB. */
async function measure(home) {
  const [times, peaks] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    const began = performance.now();
    const { code, stdout, stderr } = await home.run("doctor", {
      node: ["--import", `data:text/javascript,${encodeURIComponent(SAY_PEAK)}`],
    });
    times.push(performance.now() - began);
    peaks.push(Number.parseInt(stderr, 10) / 1024);
    if (code > 1 || !stdout.includes("checks passed") || stdout.includes("damaged"))
      throw new Error(`The doctor did not do its whole job: ${stdout}${stderr}`);
  }
  return { ms: times.sort((a, b) => a - b)[RUNS >> 1], mb: Math.max(...peaks) };
}

const model = await startModel({ models: ["kimi-k2.5", "glm-5", "glm-5.1"] });
const telegram = await startTelegram();
telegram.token = "1000000001:FAKE-telegram-token-000000000000000";
const home = new Home();
try {
  copyHermesHome(home, "v0.18", (text) =>
    text.replaceAll("http://127.0.0.1:21080", model.url).replaceAll("http://127.0.0.1:21081", telegram.url),
  );
  const sample = await measure(home);
  growDatabase(home.path("state.db"));
  for (const [name, bytes] of Object.entries(LOG_BYTES)) growLog(home.path(`logs/${name}`), bytes);
  const large = await measure(home);
  const figures = [
    ["doctor_ms", "Doctor, sample home", sample.ms, "ms"],
    ["doctor_large_ms", "Doctor, 1 GB state.db, 200 MB of logs", large.ms, "ms"],
    ["doctor_large_peak_mb", "Doctor, peak memory on that home", large.mb, "MB"],
  ];
  if (options.json) console.log(JSON.stringify(Object.fromEntries(figures.map(([key, , value]) => [key, value]))));
  else
    for (const [, label, value, unit] of figures)
      console.log(`${label.padEnd(40)}${value.toFixed(0).padStart(7)} ${unit}`);
} finally {
  await home.remove();
  model.close();
  telegram.close();
}
