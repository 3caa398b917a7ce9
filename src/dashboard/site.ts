import { existsSync } from "node:fs";
import { UserError } from "../base/errors.ts";
import { Log } from "../base/log.ts";
import type { LogRecord } from "../base/log-record.ts";
import { createMask, type Mask } from "../base/secrets.ts";
import { Setup } from "../gateway/setup.ts";
import { ledgerOf } from "../home/ledger-place.ts";
import { type Home, homeOf, listProfiles } from "../home/paths.ts";
import { openStore } from "../store/open.ts";
import type { Store } from "../store/store.ts";

/** The root home as the dashboard sees it. Any of it may be missing or broken, and may be mended meanwhile. */
export class Site {
  readonly log: Log;
  readonly #setups = new Map<string, Setup>();
  readonly #closers: (() => unknown)[] = [];
  #store: Promise<Store> | undefined;

  /** @param home of the profile whose settings the dashboard itself follows. */
  constructor(
    readonly home: Home,
    echo: (record: LogRecord) => void,
  ) {
    this.log = new Log(home.log, () => ({ level: "info", maxBytes: 2 ** 30, backups: 3, mask: this.mask() }), echo);
  }

  /**
   * Undefined until a gateway has run: looking creates no ledger. Ask at each use, since it may be opened anew.
   * @throws StorageError
   */
  async store(): Promise<Store | undefined> {
    if (!this.#store && !existsSync(this.home.database)) return undefined;
    this.#store ??= openStore(ledgerOf(this.home));
    return this.#store;
  }

  /** Does `work`, such as a repair, with the ledger closed in this process. */
  async withoutStore<T>(work: () => Promise<T>): Promise<T> {
    await (await this.#store)?.close();
    this.#store = undefined;
    return work();
  }

  /**
   * The profile's settings, routes and skills as they are now, or as they last could be read.
   * @throws UserError when they never could.
   */
  setup(profile: string): Setup {
    const setup = this.#setups.get(profile) ?? new Setup(homeOf(this.home.root, profile));
    this.#setups.set(profile, setup);
    setup.refresh();
    return setup;
  }

  trySetup(profile: string): Setup | undefined {
    try {
      return this.setup(profile);
    } catch (error) {
      if (error instanceof UserError) return undefined;
      throw error;
    }
  }

  /** Those of every profile. */
  secrets(): string[] {
    return listProfiles(this.home.root).flatMap((profile) => this.trySetup(profile)?.settings.secrets ?? []);
  }

  mask(): Mask {
    return createMask(this.secrets());
  }

  /** `closer` runs when the dashboard stops, before the store is closed. */
  onClose(closer: () => unknown): void {
    this.#closers.push(closer);
  }

  async close(): Promise<void> {
    await Promise.all(this.#closers.map((closer) => closer()));
    await this.withoutStore(async () => this.log.close());
  }
}
