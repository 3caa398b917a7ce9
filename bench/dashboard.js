// Opens the inbox in real Chromium over a large ledger, and times the requests behind the dashboard's pages.
// The method is described in docs/dashboard.md.
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import { CHROMIUM, launchChromium } from "../test/support/chromium.js";
import { startDashboard } from "../test/support/dashboard.js";
import { Home } from "../test/support/program.js";

const { values: options } = parseArgs({
  options: { turns: { type: "string", default: "100000" }, json: { type: "boolean" } },
});
const TURNS = Number(options.turns);
const RUNS = 9;
const WEEK_OF_MINUTES = 7 * 24 * 60;

/** A turn a second until now, each with a kilobyte of text. One in a hundred is parked, and the others are delivered. */
function fill(path) {
  const db = new DatabaseSync(path);
  const numbers = (count) => `WITH RECURSIVE ns(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ns WHERE n < ${count})`;
  const now = Date.now();
  db.exec(`
    BEGIN;
    DELETE FROM samples;
    ${numbers(TURNS)} INSERT INTO turns (id, position, profile, source, route, kind, conversation, delivery_id, state,
        epoch, crashes, retries, received_at, finished_at, deadline, attempts, needs_setup)
      SELECT printf('t%08d', n), n, 'default', 'webhook', 'route-' || n % 5, 'agent', n, hex(randomblob(16)),
        iif(n % 100 = 7, 'parked', 'answered'), 1, 0, 0, ${now} - (${TURNS} - n) * 1000, ${now}, ${now}, 1, 0 FROM ns;
    INSERT INTO contents SELECT id, CAST(text AS BLOB), json_object('text', text, 'notices', json_array(), 'origin', json_object())
      FROM (SELECT id, 'Please review change ' || position || '. ${"Some detail. ".repeat(75)}' AS text FROM turns);
    INSERT INTO outbox (turn_id, profile, target_index, part, part_count, lane, target, body, state, deadline, attempts, needs_setup)
      SELECT id, profile, 0, 1, 1, 'log', '{"channel":"log","address":{}}', '"ok"', 'sent', deadline, 1, 0
      FROM turns WHERE state = 'answered';
    ${numbers(WEEK_OF_MINUTES)} INSERT INTO samples (at, profile, node, pid, answered, failed, latency_sum, latency_max,
        input_tokens, output_tokens, queue_age, memory)
      SELECT (${now} / 60000 - n) * 60000, 'default', '', 1, 59, 1, 59000, 2000, 9000, 900, 500, 90000000 FROM ns;
    COMMIT`);
  db.close();
}

async function median(measure) {
  const times = [];
  while (times.length < RUNS) times.push(await measure());
  return times.sort((a, b) => a - b)[RUNS >> 1];
}

/** From the start of the navigation to the frame after the newest turn's row appears, with nothing in the cache. */
async function openInbox(browser, { url, cookie }) {
  const context = await browser.newContext();
  const [name, value] = cookie.split("=");
  await context.addCookies([{ name, value, url }]);
  const page = await context.newPage();
  // The first page of a context also starts a process, which is Chromium's time and not the dashboard's.
  await page.goto(`${url}/api/status`);
  await sleep(1000);
  await page.addInitScript(
    (id) => {
      globalThis.shownAt = new Promise((resolve) => {
        const look = () =>
          document.querySelector(`a[href*="${id}"]`) &&
          requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
        new MutationObserver(look).observe(document, { childList: true, subtree: true });
        setTimeout(() => resolve(undefined), 30_000);
      });
    },
    `t${String(TURNS).padStart(8, "0")}`,
  );
  await page.goto(`${url}/inbox`);
  const ms = await page.evaluate(() => globalThis.shownAt);
  await context.close();
  if (!ms) throw new Error("The inbox did not show the newest turn within 30 s.");
  return ms;
}

async function timeRequest(dashboard, path) {
  const began = performance.now();
  const { status } = await dashboard.get(path);
  if (status !== 200) throw new Error(`${path} gave HTTP ${status}.`);
  return performance.now() - began;
}

const home = new Home();
const browser = CHROMIUM && (await launchChromium());
try {
  home.write("config.yaml", { model: { provider: "echo" } });
  await (await home.start()).stop();
  fill(home.path("kerux.db"));
  const dashboard = await startDashboard(home);
  const request = (path) => median(() => timeRequest(dashboard, path));
  const figures = [
    ...(browser
      ? [
          [
            "inbox_open_ms",
            `Inbox opens, ${TURNS.toLocaleString("en-US")} turns`,
            await median(() => openInbox(browser, dashboard)),
          ],
        ]
      : []),
    ["inbox_page_ms", "Dashboard API, a page of the inbox", await request("/api/inbox")],
    ["inbox_parked_ms", "Dashboard API, parked or owed turns", await request("/api/inbox?status=parked,owed")],
    ["inbox_search_ms", "Dashboard API, a search with no match", await request("/api/inbox?q=absent")],
    ["overview_ms", "Dashboard API, the overview", await request("/api/overview")],
    ["series_week_ms", "Dashboard API, a week's plots", await request("/api/series?range=week")],
  ];
  if (options.json) console.log(JSON.stringify(Object.fromEntries(figures.map(([key, , value]) => [key, value]))));
  else for (const [, label, value] of figures) console.log(`${label.padEnd(40)}${value.toFixed(0).padStart(7)} ms`);
} finally {
  await browser?.close();
  await home.remove();
}
