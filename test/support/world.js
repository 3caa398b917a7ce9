import { existsSync } from "node:fs";
import { join } from "node:path";
import { test as base, inject } from "vitest";
import { deepMerge } from "../../src/base/records.ts";
import { GITHUB_TOKEN, startGitHub } from "./github.js";
import { startModel } from "./model.js";
import { createDatabase, dropDatabase } from "./postgres.js";
import { Home, REPO, SECRET } from "./program.js";
import { BOT_TOKEN, startTelegram } from "./telegram.js";

export const MODEL_KEY = "sk-test-model-key-0000";
export const SHARED = join(REPO, "../shared");
export const hasShared = existsSync(join(SHARED, "field-files"));
export const hasPostgres = !!inject("postgres");
/** In this run of the file, every home keeps its ledger in PostgreSQL. */
export const onPostgres = inject("store") === "postgres";

async function lend(home, use, onTestFailed) {
  onTestFailed(() => console.error(home.lastWords()));
  await use(home);
  await home.remove();
}

function homeOnPostgres({ database, skip, onTestFailed }, use) {
  const refuseClock = () => skip("PostgreSQL keeps real time");
  const home = Object.assign(new Home(), { env: { KERUX_DATABASE_URL: database }, refuseClock });
  return lend(home, use, onTestFailed);
}

const fixture =
  (create, destroy) =>
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  async ({}, use) => {
    const value = await create();
    await use(value);
    await destroy(value);
  };
const server = (start) => fixture(start, (started) => started.close());

/** Each test gets its own home and its own stand-ins. */
export const test = base.extend({
  /** The address of an empty PostgreSQL database. */
  database: async ({ skip }, use) => {
    skip(!hasPostgres, "PostgreSQL is not installed");
    const url = await createDatabase(inject("postgres"));
    await use(url);
    await dropDatabase(inject("postgres"), url);
  },
  home: onPostgres ? homeOnPostgres : ({ onTestFailed }, use) => lend(new Home(), use, onTestFailed),
  model: server(() => startModel({ key: MODEL_KEY })),
  backup: server(() => startModel({ respond: () => "from the fallback" })),
  telegram: server(startTelegram),
  github: server(startGitHub),

  /** Writes a config in which route `r` sends `{message}` to the model, and the reply to Telegram chat 42. */
  configure: async ({ home, model, telegram, github }, use) => {
    const env = { MODEL_KEY, TELEGRAM_BOT_TOKEN: BOT_TOKEN, GITHUB_TOKEN, GITHUB_API_URL: github.url };
    home.write(
      ".env",
      Object.entries(env)
        .map(([name, value]) => `${name}=${value}\n`)
        .join(""),
    );
    await use(({ route = {}, routes = {}, extra = {}, ...config } = {}) => {
      const usual = { secret: SECRET, prompt: "{message}", deliver: "telegram", deliver_extra: { chat_id: "42" } };
      const all = Object.entries({ r: route, ...routes }).map(([name, own]) => [name, { ...usual, ...own }]);
      const webhook = {
        enabled: true,
        extra: { host: "127.0.0.1", port: 0, rate_limit: 100_000, routes: Object.fromEntries(all), ...extra },
      };
      const defaults = {
        model: { provider: "custom", default: "test-model", base_url: model.baseUrl, api_key: "${MODEL_KEY}" },
        platforms: { webhook, telegram: { extra: { base_url: telegram.baseUrl } } },
      };
      home.write("config.yaml", deepMerge(defaults, config));
    });
  },

  /** Configures and starts a gateway. */
  start: async ({ home, configure }, use) => {
    await use((config, options) => {
      configure(config);
      return home.start(options);
    });
  },
});

export const texts = (telegram) => telegram.messages.items.map(({ text }) => text);
export const range = (count) => Array.from({ length: count }, (_, at) => at);
