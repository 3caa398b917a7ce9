import { EventEmitter } from "node:events";
import { statSync } from "node:fs";
import { StorageError } from "../base/errors.ts";
import { fileStamp } from "../base/files.ts";
import type { Log } from "../base/log.ts";
import { finishClosing } from "../base/sqlite.ts";
import { SECOND } from "../base/time.ts";
import { ledgerOf } from "../home/ledger-place.ts";
import type { Home } from "../home/paths.ts";
import { markOf } from "../store/damage.ts";
import { hasLedger, type LedgerPlace, openStore } from "../store/open.ts";
import type { Store } from "../store/store.ts";

const IDLE = 10 * SECOND;

interface Opened {
  store: Store;
  /** Its address, or its file's inode. */
  identity: unknown;
  stopWatching(): void;
}

/**
 * Opens the ledger when it is needed, and lets go of it when nobody looks or it is damaged: a repair and a restore
 * refuse a file that another process has open.
 */
export class LedgerDoor extends EventEmitter<{ change: [] }> {
  #opened: Opened | undefined;
  /** Opening and closing happen one at a time. */
  #queue: Promise<unknown> = Promise.resolve();
  #damage: { stamp: string; error: StorageError } | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #users = 0;
  #repairs = 0;

  constructor(
    private readonly home: Home,
    private readonly log: Log,
  ) {
    super();
    this.setMaxListeners(0);
  }

  /**
   * Undefined until a gateway has run: looking creates no ledger.
   * @throws StorageError, or UserError when the settings leave in doubt where it is.
   */
  store(): Promise<Store | undefined> {
    return this.#inTurn(async () => {
      if (this.#repairs > 0) throw new StorageError("The ledger is closed for a repair. Try again in a moment.");
      const place = ledgerOf(this.home);
      if (this.#opened && this.#opened.identity !== identityOf(place)) await this.#close();
      if (!this.#opened && hasLedger(place)) await this.#open(place);
      this.#closeSoon();
      return this.#opened?.store;
    });
  }

  /** For whatever polls. It refuses a damaged ledger, which takes a full check to open, until its files change. */
  async soundStore(): Promise<Store | undefined> {
    if (this.#damage?.stamp === this.#stamp()) throw this.#damage.error;
    const store = await this.store();
    if (!store?.isDamaged) return store;
    this.#damage = { stamp: this.#stamp(), error: new StorageError(store.fault) };
    throw this.#damage.error;
  }

  /** An open ledger stays so while `work` lasts. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#users++;
    try {
      return await work();
    } finally {
      this.#users--;
      if (this.#opened?.store.isDamaged) this.#closeSoon();
    }
  }

  async whileClosed<T>(work: () => Promise<T>): Promise<T> {
    this.#repairs++;
    try {
      await this.#inTurn(() => this.#close());
      return await work();
    } finally {
      this.#repairs--;
    }
  }

  async #open(place: LedgerPlace): Promise<void> {
    const identity = identityOf(place);
    const store = await openStore(place).catch(async (error: unknown) => {
      await finishClosing();
      throw error;
    });
    const stopWatching = store.isDamaged ? () => undefined : store.onOutsideChange(() => this.emit("change"));
    this.#opened = { store, identity, stopWatching };
    if (!store.isDamaged) this.emit("change");
  }

  async #close(): Promise<void> {
    clearTimeout(this.#idleTimer);
    if (!this.#opened) return;
    const { store, stopWatching } = this.#opened;
    this.#opened = undefined;
    stopWatching();
    await store.close();
    await finishClosing();
  }

  #closeSoon(delay = this.#opened?.store.isDamaged ? 0 : IDLE): void {
    clearTimeout(this.#idleTimer);
    const close = async (): Promise<void> => (this.#users > 0 ? this.#closeSoon(SECOND) : this.#close());
    if (this.#opened)
      this.#idleTimer = setTimeout(() => this.log.inBackground("close the ledger", this.#inTurn(close)), delay);
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = Promise.allSettled([result]);
    return result;
  }

  #stamp(): string {
    return [this.home.database, markOf(this.home.database)].map(fileStamp).join();
  }
}

function identityOf({ url, path }: LedgerPlace): unknown {
  return url ?? statSync(path, { throwIfNoEntry: false })?.ino;
}
