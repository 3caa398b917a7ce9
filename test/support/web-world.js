import { once } from "node:events";
import { createServer } from "node:http";
import { expect } from "vitest";
import { call, resultsOf } from "./script.js";
import { startWebServices } from "./web-services.js";
import { test as base } from "./world.js";

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  services: async ({}, use) => {
    const services = await startWebServices();
    await use(services);
    services.close();
  },

  /** A site on loopback. `/to/URL` redirects. */
  // biome-ignore lint/correctness/noEmptyPattern: as above
  site: async ({}, use) => {
    const pages = new Map();
    const visits = [];
    const server = createServer(({ url }, response) => {
      visits.push(url);
      if (url.startsWith("/to/")) return response.writeHead(302, { location: url.slice(4) }).end();
      const { type, body } = pages.get(url) ?? {};
      response.writeHead(body === undefined ? 404 : 200, type ? { "content-type": type } : {}).end(body);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const at = (path, host = "127.0.0.1") => `http://${host}:${server.address().port}${path}`;
    const serve = (path, type, body) => pages.set(path, { type, body }) && at(path);
    await use({ visits, at, serve });
    server.closeAllConnections();
    server.close();
  },

  /** Runs one turn of the built program that makes the `[name, args]` calls in turn, and gives their results. */
  run: async ({ home, model, services }, use) => {
    // So that no search, however it falls through, leaves this machine.
    Object.assign(home.env, services.env());
    await use(async (calls, flags = ["-t", "web"]) => {
      model.respond = (request) => {
        const [name, args, prepare] = calls[resultsOf(request).length] ?? [];
        prepare?.();
        return name ? call(name, args) : "Done.";
      };
      expect(await home.run("chat", ...flags, "-q", "Go.")).toMatchObject({ code: 0 });
      return resultsOf(model.requests.items.at(-1));
    });
  },
});
