import { Client, SseError, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import * as z from "zod";
import { withinLimit } from "../../base/abort.ts";
import { UserError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { asMapping, type Mapping } from "../../base/records.ts";
import { oneLine } from "../../base/text.ts";
import { formatDuration, SECOND, within } from "../../base/time.ts";
import { VERSION } from "../../base/version.ts";
import type { Settings } from "../../home/settings.ts";
import type { OpenEntry } from "./entries.ts";
import { describeFault, isAnswer, isTimeout, sentence, statusOf, wasTurnedAway } from "./faults.ts";
import { httpTransport } from "./http.ts";
import { MAX_PAGES } from "./limits.ts";
import { StdioTransport } from "./stdio.ts";

const FAREWELL = SECOND;
/** The library's own schemas would refuse a whole list for one odd tool, and a result after its call has had effects. */
const ANY_RESULT = z.looseObject({});

export type ServerLog = Pick<Log, "debug" | "info" | "warn">;

/** The server has gone, and never saw the request. */
export class NotSent extends UserError {}

/** One session with a server, from its handshake to its end. It proves that the server is alive by pings. */
export class Connection {
  /** Resolves with the cause. */
  readonly ended: Promise<string>;
  /** As the server describes them. */
  tools: Mapping[] = [];
  /** When it last answered. */
  workedAt = 0;
  readonly #client = new Client({ name: "kerux", version: VERSION });
  readonly #fields: { server: string };
  #transport: Transport | undefined;
  #cause: string | undefined;
  #announceEnd: (cause: string) => void = () => undefined;
  #isOpen = false;
  #pending = 0;
  #listing: Promise<unknown> = Promise.resolve();
  #pinging: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #keepalive: NodeJS.Timeout | undefined;

  constructor(
    private readonly entry: OpenEntry,
    private readonly settings: Settings,
    private readonly log: ServerLog,
  ) {
    this.#fields = { server: entry.name };
    this.ended = new Promise((resolve) => {
      this.#announceEnd = resolve;
    });
  }

  get isAlive(): boolean {
    return this.#isOpen && !this.#cause;
  }

  /** The server's own name and version. */
  get identity(): string {
    const { name, version } = this.#client.getServerVersion() ?? {};
    return oneLine(`${name} ${version}`, 100);
  }

  offers(capability: "tools" | "resources" | "prompts"): boolean {
    return !!this.#client.getServerCapabilities()?.[capability];
  }

  /** @throws UserError with the cause. It must be closed even then. */
  async open(stop: AbortSignal): Promise<void> {
    const { connect_timeout, keepalive_interval } = this.entry.config;
    try {
      const isUp = await withinLimit(connect_timeout * SECOND, stop, () => this.#handshake());
      if (!isUp) throw new UserError(`It did not answer within ${connect_timeout} s (connect_timeout).`);
    } catch (cause) {
      this.#end(describeFault(cause, this.settings.mask));
      throw new UserError(this.#cause, { cause });
    }
    this.#isOpen = true;
    this.#keepalive = setInterval(() => void this.#ping(), keepalive_interval * SECOND);
  }

  /** @throws UserError, whose message says whether the request may have had effects. */
  async request(method: string, params: Mapping, seconds: number, signal: AbortSignal): Promise<Mapping> {
    if (!this.isAlive) throw new NotSent(this.#cause);
    try {
      this.#pending++;
      return await this.#ask(method, params, seconds, signal).finally(() => this.#pending--);
    } catch (cause) {
      signal.throwIfAborted();
      throw await this.#explain(cause, seconds);
    }
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const transport = this.#transport;
    const hasSession = this.isAlive && transport instanceof StreamableHTTPClientTransport;
    this.#end("Kerux closed the connection.");
    // A failure reaches `onerror`, and the server forgets the session by itself in time.
    if (hasSession) await within(FAREWELL, Promise.allSettled([transport.terminateSession()]));
    await transport?.close();
  }

  async #handshake(): Promise<true> {
    const { entry, settings, log } = this;
    const client = this.#client;
    const transport =
      entry.transport === "stdio"
        ? new StdioTransport(entry.config, settings, (line) => log.info(`MCP server says: ${line}`, this.#fields))
        : await httpTransport(entry, settings);
    if (this.#cause) throw new UserError(this.#cause);
    this.#transport = transport;
    client.onclose = () => {
      // A failed handshake closes the transport before it tells why.
      if (this.#isOpen) this.#end("It closed the connection.");
    };
    client.onerror = (error) => this.#suspect(error);
    client.setNotificationHandler("notifications/tools/list_changed", () =>
      this.#listTools().catch((error: unknown) => {
        const why = describeFault(error, settings.mask);
        if (this.isAlive) log.warn(`An MCP server's tools have changed, and could not be listed: ${why}`, this.#fields);
      }),
    );
    client.setNotificationHandler("notifications/message", ({ params: { level, data } }) => {
      const said = oneLine(settings.mask(typeof data === "string" ? data : String(JSON.stringify(data))));
      log[/^(debug|info|notice)$/.test(level) ? "debug" : "info"](
        `MCP server logs, as ${level}: ${said}`,
        this.#fields,
      );
    });
    await client.connect(transport, { timeout: 2 * entry.config.connect_timeout * SECOND });
    this.workedAt = Date.now();
    await this.#listTools();
    return true;
  }

  /** One at a time, so that an older list never replaces a newer one. */
  #listTools(): Promise<void> {
    const listing = this.#listing.then(async () => {
      const ask = (params: Mapping): Promise<Mapping> =>
        this.#ask("tools/list", params, this.entry.config.connect_timeout);
      if (this.offers("tools")) this.tools = await allPages("tools", ask);
    });
    this.#listing = Promise.allSettled([listing]);
    return listing;
  }

  async #ask(method: string, params: Mapping, seconds: number, signal?: AbortSignal): Promise<Mapping> {
    const options = { timeout: seconds * SECOND, ...(signal ? { signal } : {}) };
    const result = await this.#client.request({ method, params }, ANY_RESULT, options);
    this.workedAt = Date.now();
    return result;
  }

  async #explain(cause: unknown, seconds: number): Promise<UserError> {
    const why = describeFault(cause, this.settings.mask);
    const server = `The MCP server "${this.entry.name}"`;
    if (isAnswer(cause)) return new UserError(`${server} answered with an error: ${why}`, { cause });
    if (wasTurnedAway(cause)) {
      await this.#ping();
      return this.isAlive
        ? new UserError(`${server} refused the call. ${why}`, { cause })
        : new NotSent(why, { cause });
    }
    void this.#ping();
    const what = isTimeout(cause)
      ? `did not answer within ${formatDuration(seconds * SECOND)} (its timeout), and was asked to stop.`
      : `failed during this call. ${this.#cause ?? why}`;
    const fate = "The call's outcome is unknown, and it was not sent again. Check before repeating it.";
    return new UserError(`${server} ${what} ${fate}`, { cause });
  }

  #suspect(error: Error): void {
    const why = describeFault(error, this.settings.mask);
    this.log.debug(`MCP connection fault: ${why}`, this.#fields);
    if (!this.isAlive) return;
    // The library would open another stream, to a session that nobody has initialised.
    if (error instanceof SseError) this.#end(`Its event stream ended. ${why}`);
    // A failed call may be the cause, and must hear of that before it hears that the connection has ended.
    else if (this.entry.transport !== "stdio") setImmediate(() => void this.#ping());
  }

  /** Ends the connection if the server has gone. */
  #ping(): Promise<void> {
    const { connect_timeout } = this.entry.config;
    const judge = (error: unknown): void => {
      // Any answer shows life. A server that does one thing at a time is silent while it works on a call.
      if (isAnswer(error) || statusOf(error) === 429) this.workedAt = Date.now();
      else if (!isTimeout(error)) this.#end(describeFault(error, this.settings.mask));
      else if (this.#pending === 0 && Date.now() - this.workedAt >= (connect_timeout * SECOND) / 2)
        this.#end(`It did not answer a ping within ${connect_timeout} s (connect_timeout).`);
    };
    if (!this.isAlive) return Promise.resolve();
    this.#pinging ??= this.#ask("ping", {}, connect_timeout)
      .then(() => undefined, judge)
      // The fault of this very ping is no reason for another.
      .finally(() => setImmediate(() => (this.#pinging = undefined)));
    return this.#pinging;
  }

  #end(cause: string): void {
    const child = this.#transport instanceof StdioTransport ? this.#transport : undefined;
    const lastWords = child?.lastWords ? ` Its last words: ${sentence(child.lastWords)}` : "";
    this.#cause ??= (child?.ending ?? cause) + lastWords;
    clearInterval(this.#keepalive);
    this.#announceEnd(this.#cause);
  }
}

/** The items under `key` of every page of a list. */
export async function allPages(key: string, ask: (params: Mapping) => Promise<Mapping>): Promise<Mapping[]> {
  const items: Mapping[] = [];
  let cursor: unknown;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const { [key]: page, nextCursor } = await ask(cursor ? { cursor } : {});
    if (Array.isArray(page)) items.push(...page.map(asMapping));
    if (!nextCursor) return items;
    cursor = nextCursor;
  }
  throw new UserError(`Its list of ${key} did not end within ${MAX_PAGES} pages.`);
}
