import { once } from "node:events";
import { connect, createServer } from "node:net";
import { deepMerge } from "../../src/base/records.ts";
import { createDatabase, startPostgres } from "../support/postgres.js";
import { test as base, hasPostgres } from "../support/world.js";

export const test = base.extend({
  /** Writes a config on PostgreSQL in which each node asks for the model that is named after it. */
  share: async ({ home, configure, database }, use) => {
    Object.assign(home.env, { KERUX_DATABASE_URL: database, NODE_NAME: "cli" });
    await use((config = {}) => configure(deepMerge({ model: { default: "${NODE_NAME}" } }, config)));
  },

  /** Starts one more node. */
  node: async ({ home }, use) => {
    await use(async (name, { env, ...options } = {}) =>
      Object.assign(await home.start({ ...options, env: { NODE_NAME: name, ...env } }), { name }),
    );
  },

  /** A server that this test may stop, with durable commits, and the address of an empty database on it. */
  ownServer: async ({ skip }, use) => {
    skip(!hasPostgres, "PostgreSQL is not installed");
    const server = await startPostgres();
    await use(Object.assign(server, { database: await createDatabase(server.url) }));
    await server.close();
  },

  /** Stands between a client and the database. `cut(bytes)` may say "before" or "after", to break the link there. */
  link: async ({ database }, use) => {
    const link = { cut: () => undefined };
    const target = new URL(database);
    const sockets = new Set();
    const server = createServer((client) => {
      const upstream = connect(Number(target.port), target.hostname);
      for (const [one, other] of [
        [client, upstream],
        [upstream, client],
      ]) {
        sockets.add(one);
        // Breaking links is what it is for.
        one.on("error", () => undefined).on("close", () => other.end());
      }
      upstream.pipe(client);
      client.on("data", (bytes) => {
        const where = link.cut(bytes);
        if (where) upstream.unpipe(client).resume();
        if (where !== "before") upstream.write(bytes);
        if (where) client.destroy();
      });
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = Object.assign(new URL(database), { port: server.address().port }).href;
    await use(Object.assign(link, { url }));
    for (const socket of sockets) socket.destroy();
    server.close();
  },
});

/** Which node made a request to the model. */
export const nodeOf = ({ body }) => body.model;
