import { once } from "node:events";
import { connect, createServer } from "node:net";
import { deepMerge } from "../../src/base/records.ts";
import { openStore } from "../../src/store/open.ts";
import { createDatabase, startPostgres } from "../support/postgres.js";
import { test as base, hasPostgres } from "../support/world.js";

export const test = base.extend({
  /** Opens a store in the test's own process. */
  open: async ({ database }, use) => {
    const opened = [];
    await use(async (url = database) => {
      const store = await openStore({ url });
      opened.push(store);
      return store;
    });
    await Promise.all(opened.map((store) => store.close()));
  },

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

  /**
   * Stands between a client and the database. `cut(bytes)` may say "before" or "after", to break the link there, and
   * `cutAnswer(bytes)` may say how many of the server's bytes get through before it breaks.
   */
  link: async ({ database }, use) => {
    const target = new URL(database);
    const sockets = new Set();
    let isFrozen = false;
    const link = {
      cut: () => undefined,
      cutAnswer: () => undefined,
      /** The connections that are open now carry nothing more, and nobody is told. */
      deafen() {
        for (const socket of sockets) socket.pause();
      },
      /** New ones are accepted, and get no answer either. */
      freeze() {
        isFrozen = true;
        link.deafen();
      },
      thaw() {
        isFrozen = false;
        for (const socket of sockets) socket.resume();
      },
    };
    const server = createServer({ allowHalfOpen: true }, (client) => {
      const upstream = connect({ port: Number(target.port), host: target.hostname, allowHalfOpen: true });
      let isCut = false;
      upstream.on("data", (bytes) => {
        const count = link.cutAnswer(bytes);
        if (!isCut) client[count === undefined ? "write" : "end"](bytes.subarray(0, count));
        isCut ||= count !== undefined;
      });
      client.on("data", (bytes) => {
        const where = link.cut(bytes);
        if (where !== "before") upstream.write(bytes);
        if (where) client.destroy();
      });
      for (const [one, other] of [
        [client, upstream],
        [upstream, client],
      ]) {
        sockets.add(one);
        const end = () => one.isPaused() || other.end();
        // Breaking links is what it is for.
        one.on("error", () => undefined).on("close", end);
        one.on("end", end);
        if (isFrozen) one.pause();
      }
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
