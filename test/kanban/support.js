import { expect, vi } from "vitest";
import { createTask } from "../../src/kanban/create.ts";
import { findTask, readRuns } from "../../src/kanban/records.ts";
import { openStore } from "../../src/store/open.ts";
import { placeOf } from "../support/ledger.js";
import { test as base } from "../support/world.js";

/** The home's board, opened as another process would open it, which is much cheaper than a command. */
export const test = base.extend({
  board: async ({ home }, use) => {
    const store = await openStore(placeOf(home.write("kanban/.keep", "")));
    const read = (id) => findTask(store.read, id);
    await use({
      store,
      read,
      runs: (id) => readRuns(store.read, id),
      async add(title, more = {}) {
        const wanted = { title, assignee: "default", parents: [], skills: [], workspace_kind: "scratch", ...more };
        return (await store.write((tx) => createTask(tx, { slug: "default" }, wanted))).task.id;
      },
      move: (move, id, ...args) => store.write(async (tx) => move(tx, await findTask(tx, id), { name: "me" }, ...args)),
      reaches: (id, status) =>
        eventually(async () => {
          const task = await read(id);
          expect(task.status, task.details.title).toBe(status);
          return task;
        }),
    });
    await store.close();
  },
});

export const eventually = (check) => vi.waitFor(check, { timeout: 40_000, interval: 30 });

/** Gives a profile the default one's model, and none of its channels. */
export function addProfile(home, model, name, config = {}) {
  const settings = { provider: "custom", default: `${name}-model`, base_url: model.baseUrl, api_key: model.key };
  home.write(`profiles/${name}/config.yaml`, { model: settings, ...config });
}

export const titleOf = ({ user }) => /# Task t_\w+: (.*)/.exec(user)?.[1];

/** A model whose workers give the replies that `scripts[title]` lists, in order, and then say "bye". */
export const following = (scripts) => async (request) => {
  const reply = scripts[titleOf(request)]?.[request.body.messages.filter(({ role }) => role === "assistant").length];
  return (typeof reply === "function" ? await reply(request) : reply) ?? "bye";
};
