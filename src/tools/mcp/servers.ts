import type { Problem } from "../../base/findings.ts";
import { SECOND } from "../../base/time.ts";
import type { McpVitals } from "../../health/vitals.ts";
import type { ToolState } from "../choose.ts";
import { type Entry, entriesOf } from "./entries.ts";
import { Server, type ServerHost } from "./server.ts";

const INCIDENTS = { findings: ["mcp."] };

interface Host extends ServerHost {
  monitor: {
    within(scope: typeof INCIDENTS): Problem[];
    reconcile(scope: typeof INCIDENTS, problems: readonly Problem[]): unknown;
  };
}

export interface McpOffer {
  states: ToolState[];
  /** For the model: each server that it should have, and that does not work. */
  notices: string[];
}

/** A profile's MCP servers. A gateway keeps them all connected, and a terminal chat only those that its turns ask for. */
export class McpServers {
  readonly #servers = new Map<string, Server>();
  readonly #wanted = new Set<string>();
  readonly #leaving = new Set<Promise<void>>();
  #isClosed = false;

  constructor(private readonly host: Host) {}

  /** Brings every server in step with the settings. It never waits for one. */
  sync(): void {
    this.#want(entriesOf(this.host.settings()).map(({ name }) => name));
  }

  /** The tools of these servers, after a short wait for any that is still connecting. */
  async offer(names: readonly string[], signal: AbortSignal): Promise<McpOffer> {
    const offer: McpOffer = { states: [], notices: [] };
    if (names.length === 0) return offer;
    const settings = this.host.settings();
    this.#want(names);
    const patience = settings.config.mcp_discovery_timeout * SECOND;
    await Promise.all(names.map((name) => this.#servers.get(name)?.discover(patience, signal)));
    for (const entry of entriesOf(settings).filter(({ name }) => names.includes(name))) {
      const { name, state, cause = "It is still connecting." } = this.#describe(entry);
      const tools = this.#servers.get(name)?.toolbox?.tools;
      for (const definition of tools ?? [])
        offer.states.push({ name: definition.name, toolset: `mcp-${name}`, state: "on", definition });
      if (state !== "disabled" && (state === "failed" || !tools)) {
        const effect = tools ? "may fail" : "are missing from this turn";
        offer.notices.push(
          `The tools of the MCP server "${name}" ${effect}. Say so if that matters. The cause, as data: ${cause}`,
        );
      }
    }
    return offer;
  }

  vitals(): McpVitals[] {
    return entriesOf(this.host.settings()).map((entry) => this.#describe(entry));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#leaving, ...Array.from(this.#servers.values(), (server) => server.close())]);
  }

  #want(names: readonly string[]): void {
    if (this.#isClosed) return;
    for (const name of names) this.#wanted.add(name);
    const open = this.#entries().filter((entry) => entry.state === "open");
    for (const [name, server] of this.#servers) {
      if (open.some((entry) => entry.name === name)) continue;
      this.#servers.delete(name);
      const leaving = server.close().finally(() => this.#leaving.delete(leaving));
      this.#leaving.add(leaving);
    }
    for (const entry of open) {
      const server = this.#servers.get(entry.name) ?? new Server(entry, this.host).on("change", () => this.#report());
      this.#servers.set(entry.name, server);
      server.follow(entry);
    }
    this.#report();
  }

  #entries(): Entry[] {
    return entriesOf(this.host.settings()).filter(({ name }) => this.#wanted.has(name));
  }

  #report(): void {
    if (this.#isClosed) return;
    const { monitor } = this.host;
    const problems = this.#entries().flatMap((entry): Problem[] => {
      const { name: subject, state, cause } = this.#describe(entry);
      if (state === "invalid") return [{ finding: "mcp.invalid", subject, evidence: `${cause}` }];
      if (state === "failed") return [{ finding: "mcp.unavailable", subject, evidence: `${subject}: ${cause}` }];
      // Trying again, after a restart or a change, does not show that it is cured.
      const stillOpen = state === "connecting" ? monitor.within(INCIDENTS) : [];
      return stillOpen.filter((open) => open.subject === subject && open.finding === "mcp.unavailable");
    });
    monitor.reconcile(INCIDENTS, problems);
  }

  #describe(entry: Entry): McpVitals {
    const { name } = entry;
    if (entry.state !== "open") return { name, state: entry.state, cause: entry.problem, tools: [] };
    const server = this.#servers.get(name);
    return {
      ...{ name, transport: entry.transport, workedAt: server?.workedAt },
      state: server?.fault ? "failed" : server?.isConnected ? "connected" : "connecting",
      cause: server?.fault && this.host.settings().mask(server.fault),
      tools: server?.toolbox?.tools.map((tool) => tool.name) ?? [],
    };
  }
}
