import { test as base } from "../kanban/support.js";
import { startPhoton } from "../support/photon.js";
import { onPostgres } from "../support/world.js";
import { background, delayed, parked, work } from "./plots.js";
import { Sweep } from "./sweep.js";
import { WAYS } from "./ways.js";

const test = base.extend({
  photon: async ({ home }, use) => {
    const photon = await startPhoton();
    Object.assign(home.env, photon.env);
    await use(photon);
    photon.close();
  },
});

const SWEEPS = [
  ...Object.keys(WAYS).map((way) => [way, "a turn with tools and a long reply", work]),
  ["telegram", "a turn that is parked", parked],
  ["telegram", "a turn that must wait", delayed],
  ["telegram", "a background process", background],
];

// The points are those of SQLite's commits.
test.skipIf(onPostgres).concurrent.for(SWEEPS)(
  "%s: %s keeps the promises wherever the gateway is killed",
  { timeout: 1_800_000 },
  async ([name, title, plot], { home, configure, model, telegram, photon, board }) => {
    const way = WAYS[name]({ home, configure, telegram, photon, board });
    console.log(`${name}, ${title}: ${await new Sweep({ home, model, board }, way, plot(way)).run()}`);
  },
);
