// Kills the gateway, moves its skill and edits its settings, each once a seeded number of messages is answered.
import { mkdirSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chance } from "../../test/support/errands.js";
import { until } from "./world.js";

const MESSAGES_PER_CHANGE = 50;
/** It ends early, so that the last messages show that all is well again. */
const SHARE_OF_THE_RUN = 0.9;
const SKILL_PLACES = ["skills/careful", "skills/errands/careful", "attic/careful"];
const FLAWS = ["model: [never closed\n", "\tindented: with a tab\n"];

export class Mischief {
  #skillPlace = SKILL_PLACES[0];
  #isConfigBroken = false;

  constructor(world, traffic) {
    Object.assign(this, { world, traffic });
  }

  async run(kills) {
    const changes = Math.ceil(this.traffic.total / MESSAGES_PER_CHANGE);
    await this.#start();
    await Promise.all([
      this.#repeat("kill", kills, (dice, isLast) => this.#kill(dice, isLast)),
      this.#repeat("skill", changes, (dice) => this.#moveSkill(dice)).then(() => this.#putSkill(SKILL_PLACES[0])),
      this.#repeat("edit", changes, (dice) => this.#edit(dice)).then(() => this.#mend()),
    ]);
    // What the last kill left unconfirmed is sent again.
    const open = "select id from turns where finished_at is null union all select id from outbox where state = 'owed'";
    await until(() => this.traffic.isDone && this.world.rows(open).length === 0, 200);
  }

  async #repeat(name, times, act) {
    const { world, traffic } = this;
    const moments = Array.from({ length: times }, (_, at) => chance(world.seed, name, at) * SHARE_OF_THE_RUN);
    for (const [at, moment] of moments.sort((a, b) => a - b).entries()) {
      await until(() => traffic.answered >= Math.floor(moment * traffic.total));
      await act((label) => chance(world.seed, name, at, label), at === times - 1);
    }
  }

  /** With `isEarly` it resolves at the first line of the log, so that a kill which is due finds it recovering. */
  async #start({ isEarly = false } = {}) {
    const { world } = this;
    const logSize = () => statSync(world.home.path("logs/kerux.log"), { throwIfNoEntry: false })?.size;
    for (;;) {
      const before = logSize();
      const gateway = world.start();
      const { child, lines } = gateway;
      await until(() => gateway.url || gateway.hasExited || (isEarly && logSize() !== before));
      const lastWords = () => lines.items.slice(-10).join("\n");
      if (!gateway.hasExited) {
        return void gateway.exited.then((code) => {
          if (!child.killed) world.violations.add(`The gateway exited with ${code}: ${lastWords()}`);
        });
      }
      if (!lastWords().includes("config.yaml")) throw new Error(`The gateway did not start: ${lastWords()}`);
      world.count("Starts refused for a broken config.yaml");
      this.#mend();
    }
  }

  async #kill(dice, isLast) {
    const { world, traffic } = this;
    await sleep(dice("delay") * 100);
    const { gateway } = world;
    await gateway.stop("SIGKILL");
    world.count("Kills");
    world.count("Kills while messages were unanswered", traffic.sent > traffic.answered ? 1 : 0);
    world.count("Kills while the gateway was starting", gateway.url ? 0 : 1);
    await this.#start({ isEarly: !isLast });
  }

  #moveSkill(dice) {
    const others = SKILL_PLACES.filter((place) => place !== this.#skillPlace);
    this.#putSkill(others[Math.floor(dice("place") * others.length)]);
    this.world.count("Moves of the skill");
  }

  #putSkill(place) {
    const { home } = this.world;
    mkdirSync(dirname(home.path(place)), { recursive: true });
    renameSync(home.path(this.#skillPlace), home.path(place));
    this.#skillPlace = place;
  }

  #edit(dice) {
    const flaw = FLAWS[Math.floor(dice("flaw") * 4 * FLAWS.length)];
    this.#isConfigBroken = !!flaw;
    this.world.configure({ slots: 8 + Math.floor(dice("slots") * 57), flaw });
    this.world.count(flaw ? "Edits that broke config.yaml" : "Sound edits of config.yaml");
  }

  #mend() {
    if (this.#isConfigBroken) this.world.configure();
    this.#isConfigBroken = false;
  }
}
