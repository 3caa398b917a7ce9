import { UserError } from "../base/errors.ts";
import { Log, type LogPolicy } from "../base/log.ts";
import type { LogRecord } from "../base/log-record.ts";
import { createMask, type Mask } from "../base/secrets.ts";
import { secretsInFiles } from "../doctor/evidence/install.ts";
import { Setup } from "../gateway/setup.ts";
import { type Access, accessOf, LINK_ONLY } from "../home/dashboard-access.ts";
import { settingsFiles } from "../home/layers.ts";
import { Watched } from "../home/live-settings.ts";
import { type Home, homeOf, listProfiles } from "../home/paths.ts";
import { InvalidSettings, loadSettings, type Settings } from "../home/settings.ts";
import type { Store } from "../store/store.ts";
import { LedgerDoor } from "./ledger-door.ts";

/** The root home as the dashboard sees it. Any of it may be missing or broken, and may be mended meanwhile. */
export class Site {
  readonly log: Log;
  readonly ledger: LedgerDoor;
  readonly #setups = new Map<string, Setup>();
  readonly #closers: (() => unknown)[] = [];
  readonly #salvaged: Watched<Settings | false>;

  /** @param home of the profile whose settings the dashboard itself follows. */
  constructor(
    readonly home: Home,
    echo: (record: LogRecord) => void,
  ) {
    const { configs, envs } = settingsFiles(home, process.env);
    this.#salvaged = new Watched<Settings | false>([...configs, ...envs], () => salvageSettings(home), false);
    this.log = new Log(home.log, () => this.#logPolicy(), echo);
    this.ledger = new LedgerDoor(home, this.log);
  }

  /**
   * Undefined until a gateway has run. Ask at each use, since it may be closed and opened anew.
   * @throws StorageError
   */
  store(): Promise<Store | undefined> {
    return this.ledger.store();
  }

  /** Does `work`, such as a repair, with the ledger closed in this process. */
  withoutStore<T>(work: () => Promise<T>): Promise<T> {
    return this.ledger.whileClosed(work);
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
    const reading = this.#read(profile);
    return reading instanceof Setup ? reading : undefined;
  }

  /** Why the profile's files, as they are now, cannot be read. */
  faultOf(profile: string): string | undefined {
    const reading = this.#read(profile);
    return reading instanceof Setup ? reading.brokenFiles[0]?.evidence : reading.message;
  }

  /** Those that the dashboard itself follows. */
  settings(): Settings | undefined {
    const settings = this.trySetup(this.home.profile)?.settings;
    if (!settings) this.#salvaged.refresh();
    return settings ?? (this.#salvaged.value || undefined);
  }

  access(): Access {
    const settings = this.settings();
    return settings ? accessOf(settings) : LINK_ONLY;
  }

  /** Those of every profile, also from files that do not parse. */
  secrets(): string[] {
    return listProfiles(this.home.root).flatMap((profile) => {
      const setup = this.trySetup(profile);
      const isSound = setup?.brokenFiles.length === 0;
      return [...(setup?.settings.secrets ?? []), ...(isSound ? [] : secretsInFiles(homeOf(this.home.root, profile)))];
    });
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

  #read(profile: string): Setup | UserError {
    try {
      return this.setup(profile);
    } catch (error) {
      if (error instanceof UserError) return error;
      throw error;
    }
  }

  #logPolicy(): LogPolicy {
    const logging = this.settings()?.config.logging;
    const maxBytes = (logging?.max_size_mb ?? Number.POSITIVE_INFINITY) * 2 ** 20;
    return { level: "info", maxBytes, backups: logging?.backup_count ?? 0, mask: this.mask() };
  }
}

/** A bad value in another section is no reason to shut out someone who has only the password. */
function salvageSettings(home: Home): Settings {
  try {
    return loadSettings(home);
  } catch (error) {
    if (!(error instanceof InvalidSettings) || error.keys.some((key) => key.startsWith("dashboard"))) throw error;
    return loadSettings(home, process.env, { without: error.keys });
  }
}
