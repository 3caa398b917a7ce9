import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { freePort } from "./ports.js";
import { REPO } from "./program.js";
import { resultsOf, toolsOf } from "./script.js";
import { Recording } from "./signals.js";
import { test as base } from "./world.js";

const EVERYTHING = join(REPO, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
export const MCP_TOKEN = "mcp-token-0123456789";

/** The reference server. The tool that fetches from other hosts is never offered. */
export const REFERENCE = { tools: { exclude: ["gzip-file-as-resource"] } };
export const EVERYTHING_STDIO = { ...REFERENCE, command: process.execPath, args: [EVERYTHING, "stdio"] };

/** Starts the reference server on loopback, as `streamableHttp` or `sse`. */
export async function serveEverything(home, kind, port) {
  port ??= await freePort();
  const command = [process.execPath, "--import", join(import.meta.dirname, "on-loopback.js"), EVERYTHING];
  const child = home.spawn([kind], { command, env: { PORT: String(port) } });
  const lines = new Recording();
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", (line) => lines.add(line));
  await lines.until((all) => all.includes(`listening on ${port}`));
  return {
    port,
    url: `http://127.0.0.1:${port}/${kind === "sse" ? "sse" : "mcp"}`,
    kill: () => child.kill("SIGKILL") && once(child, "exit"),
  };
}

export const test = base.extend({
  /** The server in odd-mcp.js. */
  odd: async ({ home }, use) => {
    const [JOURNAL, GATE, POISON] = ["journal", "gate", "poison"].map((file) => home.path(file));
    const lines = () => (existsSync(JOURNAL) ? readFileSync(JOURNAL, "utf8").split("\n").slice(0, -1) : []);
    const received = (method) =>
      lines()
        .map(JSON.parse)
        .filter((message) => message.method === method);
    await use({
      entry: ({ env, args = [], ...rest } = {}) => ({
        command: process.execPath,
        args: [join(import.meta.dirname, "odd-mcp.js"), ...args],
        env: { JOURNAL, GATE, POISON, TOKEN: MCP_TOKEN, ...env },
        ...rest,
      }),
      received,
      calls: () => received("tools/call").map(({ params }) => params.name),
      pids: () => received("start").flatMap(({ pids }) => pids),
    });
  },

  /** Starts a gateway whose route is granted these servers. `run` makes its `[name, args]` calls in one turn. */
  agent: async ({ start, model, telegram }, use) => {
    await use(async (servers, config = {}) => {
      const route = { toolsets: Object.keys(servers) };
      const gateway = await start({ route, mcp_servers: servers, mcp_discovery_timeout: 60, ...config });
      const run = async (...calls) => {
        const sent = telegram.messages.items.length;
        model.respond = (request) =>
          calls.length === 0 || resultsOf(request).length > 0
            ? "done"
            : { calls: calls.map(([name, args = {}]) => ({ name, args })) };
        await gateway.post("r");
        await telegram.messages.nth(sent + 1);
        return resultsOf(model.requests.items.at(-1));
      };
      /** The tools and the message of a new turn. */
      const look = async () => {
        await run();
        const request = model.requests.items.at(-1);
        return { tools: toolsOf(request), message: request.body.messages.at(-1).content };
      };
      return { gateway, run, look };
    });
  },
});
