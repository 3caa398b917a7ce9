// The home, and a model and a Telegram that fail now and then.
import { renameSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { stringify } from "yaml";
import { chance, leaveMark, readRequest } from "../../test/support/errands.js";
import { chunk, sendEvents, startModel } from "../../test/support/model.js";
import { Gateway, Home, SECRET } from "../../test/support/program.js";
import { BOT_TOKEN, startTelegram } from "../../test/support/telegram.js";

export const SKILL = "Carry the errand out with care.";
const FAULT_RATE = 0.03;

const PROVIDER_FAULTS = {
  "Provider: 5xx": { status: 503, message: "Overloaded" },
  "Provider: 429": { status: 429, message: "Slow down", headers: { "retry-after": "1" } },
  "Provider: broken streams": (response) => {
    sendEvents(response, [chunk({ role: "assistant", content: "half a rep" })]);
    response.write("\n", () => response.destroy());
  },
};
const SEND_FAULTS = {
  "Telegram: sends refused with 502": { status: 502, html: "<h1>Bad Gateway</h1>" },
  "Telegram: sends refused with 429": { status: 429, description: "Too Many Requests", parameters: { retry_after: 1 } },
};
const POLL_FAULTS = { "Telegram: polls refused with 502": { status: 502, description: "Bad Gateway" } };

/** Resolves once `test` is true. */
export async function until(test, everyMs = 10) {
  while (!test()) await sleep(everyMs);
}

class World {
  home = new Home();
  marks = join(this.home.base, "marks");
  figures = new Map();
  violations = new Set();
  /** Every message, by its id. */
  errands = new Map();
  /** The one that was started last. */
  gateway;
  /** Whatever arrives comes from a gateway whose number lies between these two. */
  lives = { heard: 0, started: 0 };
  #tries = new Map();
  #isClosed = false;

  constructor(seed) {
    this.seed = seed;
  }

  count(name, by = 1) {
    this.figures.set(name, (this.figures.get(name) ?? 0) + by);
  }

  /** Each try at `what` fails or not by the seed. */
  faultFor(faults, what) {
    const tries = (this.#tries.get(what) ?? 0) + 1;
    this.#tries.set(what, tries);
    const names = Object.keys(faults);
    const name = names[Math.floor((chance(this.seed, what, tries) / FAULT_RATE) * names.length)];
    if (name) this.count(name);
    return faults[name];
  }

  answer(request) {
    const { id, content, round, results } = readRequest(request);
    const errand = this.errands.get(id);
    if (!errand || !content.includes(errand.payload)) {
      this.violations.add(`The model was not given a whole payload: ${JSON.stringify(content)}`);
      return { status: 400 };
    }
    errand.hadSkill = JSON.stringify(request.body).includes(SKILL);
    errand.wasToldOfSkill = content.includes("careful");
    for (const result of results) errand.results.add(result);
    const reply = errand.hasEffect && round === 0 ? { calls: [leaveMark(id, this.marks)] } : errand.reply;
    return this.faultFor(PROVIDER_FAULTS, `${id}/${round}`) ?? reply;
  }

  /** In one step, as an editor saves. `flaw` is added at the end. */
  configure({ slots = 64, flaw = "" } = {}) {
    const route = {
      ...{ secret: SECRET, prompt: "{message}", conversation: "{chat}", skills: ["careful"], toolsets: ["terminal"] },
      ...{ deliver: "telegram", deliver_extra: { chat_id: "{chat}" } },
    };
    const config = {
      model: { provider: "custom", default: `model-${slots}`, base_url: this.model.baseUrl },
      gateway: { max_concurrent_turns: slots },
      platforms: {
        webhook: { enabled: true, extra: { host: "127.0.0.1", port: 0, rate_limit: 1e6, routes: { chaos: route } } },
        telegram: { token: BOT_TOKEN, extra: { base_url: this.telegram.baseUrl, allow_from: ["*"] } },
      },
    };
    this.home.write("config.new", stringify(config) + flaw);
    renameSync(this.home.path("config.new"), this.home.path("config.yaml"));
  }

  start() {
    if (this.#isClosed) throw new Error("The run is over.");
    const life = ++this.lives.started;
    const gateway = new Gateway(this.home.spawn(["gateway", "run"]));
    void Promise.allSettled([gateway.ready]).then(() => Object.assign(this.lives, { heard: life }));
    void gateway.exited.then(() => Object.assign(gateway, { hasExited: true }));
    this.gateway = gateway;
    return gateway;
  }

  rows(sql) {
    const db = new DatabaseSync(this.home.path("kerux.db"), { readOnly: true, timeout: 30_000 });
    try {
      return db.prepare(sql).all();
    } finally {
      db.close();
    }
  }

  async close() {
    this.#isClosed = true;
    await this.gateway.stop();
    this.model.close();
    this.telegram.close();
  }
}

export async function openWorld(seed) {
  const world = new World(seed);
  world.model = await startModel({ keep: false, respond: (request) => world.answer(request) });
  world.telegram = await startTelegram({
    intercept: ({ chat_id }) => world.faultFor(SEND_FAULTS, `send/${chat_id}`),
    interceptPoll: () => world.faultFor(POLL_FAULTS, "poll"),
  });
  world.home.skill("careful", SKILL);
  world.configure();
  return world;
}
