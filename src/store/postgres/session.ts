import { EventEmitter } from "node:events";
import {
  type Client,
  connectPostgres,
  disconnect,
  hangUp,
  LEASE,
  lockNumber,
  postgresError,
} from "../../base/postgres.ts";
import { SECOND, Stopwatch } from "../../base/time.ts";
import type { SoughtLock } from "../cluster.ts";

export const CHANNEL = "kerux";

const BEAT = SECOND;
/** A lock counts as lost well before the server can give it away. */
const TRUSTED_FOR = LEASE - 2 * SECOND;
/** After a silence this long, leases may have run out that nobody was able to renew. */
const LONG_SILENCE = LEASE / 2;
const SETTLED_AFTER = 5 * SECOND;

const PURPOSE = { name: "session", settings: { idle_session_timeout: LEASE }, limitMs: TRUSTED_FOR };
/** With no names it only shows that we are alive. */
const TRY_LOCKS = `select name from unnest($1::text[]) as name where pg_try_advisory_lock(${lockNumber("name")})`;

/**
 * The connection that listens, and that holds this process's advisory locks. The server ends it when the process dies,
 * and also when it is silent, so a paused node holds nothing for long.
 */
export class Session extends EventEmitter<{ notified: [payload: string]; connected: []; lost: [] }> {
  /** Why it is not connected. */
  fault: string | undefined;
  readonly #wanted = new Set<string>();
  readonly #held = new Set<string>();
  #client: Client | undefined;
  /** Since it connected, or a long silence ended. */
  #sinceSteady = new Stopwatch();
  #sinceBeat = new Stopwatch();
  #work: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #isStarted = false;
  #isClosed = false;

  constructor(private readonly url: string) {
    super();
    this.setMaxListeners(0);
  }

  get isSettled(): boolean {
    return !!this.#client && this.#sinceBeat.ms < LONG_SILENCE && this.#sinceSteady.ms >= SETTLED_AFTER;
  }

  /** A command that only reads and writes never starts it. */
  start(): void {
    if (this.#isStarted) return;
    this.#isStarted = true;
    const beatOn = async (): Promise<void> => {
      await this.#inTurn(() => this.#beat());
      if (!this.#isClosed) this.#timer = setTimeout(beatOn, BEAT);
    };
    void beatOn();
  }

  async seek(name: string): Promise<SoughtLock> {
    this.#wanted.add(name);
    this.start();
    await this.#inTurn(() => this.#beat());
    const isHeld = (): boolean => this.#held.has(name) && this.#sinceBeat.ms < TRUSTED_FOR;
    return {
      get isHeld() {
        return isHeld();
      },
      release: () => {
        this.#wanted.delete(name);
        void this.#inTurn(async () => {
          if (this.#held.delete(name))
            await this.#client?.query(`select pg_advisory_unlock(${lockNumber("$1")})`, [name]);
        });
      },
    };
  }

  /** `payloads` is asked when their turn comes, so that what has gathered by then goes together. */
  notify(payloads: () => string[]): void {
    void this.#inTurn(async () => {
      const all = payloads();
      await this.#client?.query(`select pg_notify('${CHANNEL}', payload) from unnest($1::text[]) as payload`, [all]);
    });
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#inTurn(async () => {
      this.#isClosed = true;
      this.#held.clear();
      if (this.#client) await disconnect(this.#client);
    });
    clearTimeout(this.#timer);
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#work = this.#work
      .then(() => (this.#isClosed ? undefined : work()))
      .catch((error: unknown) => this.#lose(error));
    return this.#work;
  }

  async #beat(): Promise<void> {
    const client = this.#client ?? (await this.#connect());
    const began = new Stopwatch();
    const missing = [...this.#wanted].filter((name) => !this.#held.has(name));
    const { rows } = await client.query<{ name: string }>(TRY_LOCKS, [missing]);
    for (const { name } of rows) this.#held.add(name);
    if (this.#sinceBeat.ms >= LONG_SILENCE) this.#sinceSteady = new Stopwatch();
    [this.#sinceBeat, this.fault] = [began, undefined];
  }

  async #connect(): Promise<Client> {
    const client: Client = await connectPostgres(this.url, PURPOSE, (error) => {
      if (this.#client === client) this.#lose(error);
    });
    [this.#client, this.#sinceSteady] = [client, new Stopwatch()];
    client.on("notification", ({ payload }) => payload && this.emit("notified", payload));
    await client.query(`listen ${CHANNEL}`);
    this.emit("connected");
    return client;
  }

  #lose(cause: unknown): void {
    if (this.#client) hangUp(this.#client);
    // Only a new connection that fails shows a fault. The server also ends that of a node that was paused.
    else this.fault = postgresError(this.url, cause).message;
    this.#client = undefined;
    this.#held.clear();
    this.emit("lost");
  }
}
