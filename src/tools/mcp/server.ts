import { EventEmitter, once } from "node:events";
import { withinLimit } from "../../base/abort.ts";
import { messageOf, UserError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Mapping } from "../../base/records.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import type { Settings } from "../../home/settings.ts";
import type { Connection } from "./connection.ts";
import type { OpenEntry } from "./entries.ts";
import type { Toolbox } from "./tools.ts";

const LONGEST_PAUSE = MINUTE;
/** A connection that has lasted this long shows that the trouble before it is over. */
const STEADY_AFTER = MINUTE;
/** So many short lives in a row are a fault, although each start succeeds. */
const MOST_DEATHS = 3;

export interface ServerHost {
  settings(): Settings;
  log: Log;
}

type Client = typeof import("./connection.ts") & typeof import("./tools.ts");

/** The MCP library is loaded only here, once a server is wanted. */
async function loadClient(): Promise<Client> {
  return { ...(await import("./connection.ts")), ...(await import("./tools.ts")) };
}

/** Keeps one server connected as its entry says, for as long as it takes. It emits `change` as its state does. */
export class Server extends EventEmitter<{ change: [] }> {
  /** Why it does not work. A single drop that the next attempt mends is no fault. */
  fault: string | undefined;
  #entry: OpenEntry;
  #client: Client | undefined;
  /** The latest that opened. Its tools stay on offer after it has ended, and a call brings the server back. */
  #connection: Connection | undefined;
  #built: { from: unknown[]; toolbox: Toolbox } | undefined;
  #stop = new AbortController();
  #running: Promise<void>;
  #wake: (() => void) | undefined;
  #failedAttempts = 0;
  #deaths = 0;
  #openedAt = 0;

  constructor(
    entry: OpenEntry,
    private readonly host: ServerHost,
  ) {
    super();
    this.setMaxListeners(0);
    this.#entry = entry;
    this.#running = this.#run(this.#stop.signal);
  }

  get isConnected(): boolean {
    return !!this.#connection?.isAlive;
  }

  get workedAt(): number | undefined {
    return this.#connection?.workedAt;
  }

  /** Undefined until it has been connected. */
  get toolbox(): Toolbox | undefined {
    const [connection, settings] = [this.#connection, this.host.settings()];
    if (!connection || !this.#client) return undefined;
    const from = [connection.tools, this.#entry, settings];
    if (this.#built?.from.every((part, at) => part === from[at])) return this.#built.toolbox;
    const toolbox = this.#client.buildToolbox(this.#entry, connection, settings, (...call) => this.#ask(...call));
    for (const warning of toolbox.warnings)
      if (!this.#built?.toolbox.warnings.includes(warning)) this.host.log.warn(warning);
    this.#built = { from, toolbox };
    return toolbox;
  }

  /** Only a change in how it is reached makes it connect anew. */
  follow(entry: OpenEntry): void {
    const isSame = entry === this.#entry || linkOf(entry) === linkOf(this.#entry);
    this.#entry = entry;
    if (this.fault && this.isConnected && performance.now() - this.#openedAt > STEADY_AFTER) this.#report(undefined);
    if (isSame) return;
    this.#stop.abort();
    this.#stop = new AbortController();
    const { signal } = this.#stop;
    [this.#connection, this.fault, this.#deaths] = [undefined, undefined, 0];
    // The old process may hold a port or a lock that the new one needs.
    this.#running = this.#running.then(() => this.#run(signal));
  }

  /** Waits until its tools are known, or it has failed, or the time is up. */
  async discover(ms: number, signal: AbortSignal): Promise<void> {
    await this.#until(() => !!this.#connection || !!this.fault, ms, signal);
  }

  async close(): Promise<void> {
    this.#stop.abort();
    this.emit("change");
    await this.#running;
  }

  async #ask(method: string, params: Mapping, signal: AbortSignal): Promise<Mapping> {
    const { NotSent } = await loadClient();
    for (let isRetry = false; ; isRetry = true) {
      const connection = await this.#connected(signal);
      try {
        return await connection.request(method, params, this.#entry.config.timeout, signal);
      } catch (error) {
        if (!(error instanceof NotSent)) throw error;
        if (isRetry) throw this.#notConnected(error.message);
      }
    }
  }

  /** A call does not sit out the back-off: it has one attempt made at once. */
  async #connected(signal: AbortSignal): Promise<Connection> {
    const failed = this.#failedAttempts;
    const isSettled = (): boolean => {
      if (this.isConnected || this.#failedAttempts > failed) return true;
      this.#wake?.();
      return false;
    };
    await this.#until(isSettled, 2 * this.#entry.config.connect_timeout * SECOND, signal);
    if (this.#connection?.isAlive) return this.#connection;
    throw this.#notConnected(this.#stop.signal.aborted ? "It has been switched off." : this.fault);
  }

  #notConnected(why = "It is still connecting."): UserError {
    return new UserError(`The MCP server "${this.#entry.name}" is not connected, so the call was not made. ${why}`);
  }

  async #until(isDone: () => boolean, ms: number, signal: AbortSignal): Promise<void> {
    await withinLimit(ms, signal, async (limit) => {
      while (!this.#stop.signal.aborted && !isDone()) await once(this, "change", { signal: limit });
    });
  }

  async #run(stop: AbortSignal): Promise<void> {
    const { log } = this.host;
    for (let failures = 0; !stop.aborted; failures++) {
      try {
        if ((await this.#live(stop)) > STEADY_AFTER) failures = 0;
      } catch (error) {
        if (stop.aborted) return;
        if (!(error instanceof UserError)) log.error(`The MCP server ${this.#entry.name} failed`, error);
        this.#failedAttempts++;
        this.#report(messageOf(error));
      }
      await this.#rest(Math.min(LONGEST_PAUSE, 2 ** failures * SECOND), stop);
    }
  }

  /** One connection, from its start to its end. Resolves with how long it lasted. */
  async #live(stop: AbortSignal): Promise<number> {
    const { log } = this.host;
    const fields = { server: this.#entry.name };
    this.#client = await loadClient();
    stop.throwIfAborted();
    const connection = new this.#client.Connection(this.#entry, this.host.settings(), log);
    const hangUp = (): void => log.inBackground("close an MCP connection", connection.close());
    stop.addEventListener("abort", hangUp);
    try {
      await connection.open(stop);
      stop.throwIfAborted();
      [this.#connection, this.#openedAt] = [connection, performance.now()];
      log.always("info", "MCP server connected", { ...fields, tools: this.toolbox?.tools.length });
      this.#report(this.#deaths < MOST_DEATHS ? undefined : this.fault);

      const cause = await connection.ended;
      stop.throwIfAborted();
      const lasted = performance.now() - this.#openedAt;
      this.#deaths = lasted > STEADY_AFTER ? 0 : this.#deaths + 1;
      log.always("warn", `MCP server lost, and to be connected again: ${cause}`, fields);
      if (this.#deaths >= MOST_DEATHS) this.#report(`It keeps dying soon after it starts. ${cause}`);
      return lasted;
    } finally {
      stop.removeEventListener("abort", hangUp);
      await connection.close();
    }
  }

  #rest(ms: number, stop: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        stop.removeEventListener("abort", wake);
        this.#wake = undefined;
        resolve();
      };
      const timer = setTimeout(wake, stop.aborted ? 0 : ms);
      stop.addEventListener("abort", wake);
      this.#wake = wake;
      this.emit("change");
    });
  }

  #report(fault: string | undefined): void {
    this.fault = fault;
    this.emit("change");
  }
}

function linkOf({
  config: { tools: _tools, timeout: _timeout, supports_parallel_tool_calls: _, ...link },
}: OpenEntry): string {
  return JSON.stringify(link);
}
