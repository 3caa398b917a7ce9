import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.ts";
import type { Problem } from "../base/findings.ts";
import type { Lock } from "../base/lock.ts";
import type { LogRecord } from "../base/log-record.ts";
import { SECOND, within } from "../base/time.ts";
import { openForWork, requireNoSoleGateway } from "../health/left-behind.ts";
import { liveHermesGateway } from "../hermes/process.ts";
import { ledgerOf, markClustered } from "../home/ledger-place.ts";
import { ownNodeFiles } from "../home/node-files.ts";
import { ownProfile, ProfileBusy, soleGateway } from "../home/owner.ts";
import { DEFAULT_PROFILE, type Home, homeOf, listProfiles } from "../home/paths.ts";
import { raiseIncident } from "../ledger/incidents.ts";
import { identify } from "../store/identity.ts";
import type { Store } from "../store/store.ts";
import { type Host, Profile } from "./profile.ts";
import { Setup } from "./setup.ts";

const TICK = SECOND;

export interface GatewayOptions {
  home: Home;
  /** Serve every profile of the home's root, also those that appear later. */
  all: boolean;
  echo: Host["echo"];
}

/** The process: one store, and the profiles that it serves. */
export class Gateway implements Host {
  readonly profiles = new Map<string, Profile>();
  /** Profiles that should be served and are not, with the reason. They are tried again at every tick. */
  readonly unserved = new Map<string, UserError>();
  /** For the banner: the profiles whose Hermes history has not been imported. */
  readonly importNotices: string[] = [];
  readonly #locks = new Set<Lock>();
  #timer: NodeJS.Timeout | undefined;
  #ticking: Promise<void> | undefined;
  #stopWatching: (() => void) | undefined;

  private constructor(
    readonly store: Store,
    readonly databaseUrl: string | undefined,
    private readonly options: GatewayOptions,
  ) {}

  /** @throws UserError when there is no profile that it can serve. */
  static async start(options: GatewayOptions): Promise<Gateway> {
    const place = ledgerOf(options.home);
    if (place.url) requireNoSoleGateway(options.home);
    const gateway = new Gateway(await openForWork(place), place.url, options);
    try {
      await gateway.#open();
      return gateway;
    } catch (error) {
      await gateway.stop();
      throw error;
    }
  }

  findProfile(name: string): Profile | undefined {
    return this.profiles.get(name);
  }

  problems(): Problem[] {
    const faults = [...this.unserved].filter(([, error]) => !(error instanceof ProfileBusy));
    return faults.map(([subject, { message }]) => ({ finding: "gateway.not_served", subject, evidence: message }));
  }

  echo(profile: string, record: LogRecord): void {
    this.options.echo(profile, record);
  }

  /** What a restart of the process might cure, and nothing less has. */
  stall(): string | undefined {
    const stuck = [...this.profiles.values()].find((profile) => !profile.isProgressing());
    return stuck && `profile "${stuck.name}" makes no progress`;
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#stopWatching?.();
    // A tick that hangs must not keep the ports open. One that is only slow may still add a profile.
    await within(TICK, Promise.resolve(this.#ticking));
    const served = [...this.profiles.values()];
    await Promise.all([this.#ticking, ...served.map((profile) => profile.stop())]);
    for (const profile of this.profiles.values()) if (!served.includes(profile)) await profile.stop();
    await this.store.close();
  }

  /** For a process that lives on after a stop that hangs: its work can write no more, and a successor may take over. */
  async abandon(): Promise<void> {
    await Promise.allSettled([within(SECOND, this.store.close())]);
    for (const lock of this.#locks) lock.release();
  }

  /** Released at most once, or a stop that ends late would delete the successor's run file. */
  async #own(home: Home): Promise<Lock> {
    const { cluster } = this.store;
    const held = await (cluster ? ownNodeFiles(home, cluster.node) : ownProfile(home));
    const lock: Lock = { release: () => void (this.#locks.delete(lock) && held.release()) };
    this.#locks.add(lock);
    return lock;
  }

  async #open(): Promise<void> {
    const { cluster } = this.store;
    if (!this.options.all) await this.#serve(this.options.home, { mustListen: true });
    await this.#syncProfiles();
    if (this.profiles.size === 0)
      throw new UserError(Array.from(this.unserved.values(), ({ message }) => message).join("\n"));
    if (cluster) markClustered(this.options.home.root, cluster.address, await this.store.write(identify));

    this.#stopWatching = this.store.onOutsideChange(() => {
      for (const profile of this.profiles.values()) profile.ledger.wakeWorkers();
    });
    this.#timer = setInterval(() => {
      this.#ticking ??= this.#tick().finally(() => {
        this.#ticking = undefined;
      });
    }, TICK);
  }

  async #tick(): Promise<void> {
    for (const profile of this.profiles.values()) {
      await profile.tick().catch((error: unknown) => profile.log.error("The periodic check failed", error));
    }
    await this.#syncProfiles().catch((error: unknown) => {
      for (const profile of this.profiles.values()) profile.log.error("Could not look for other profiles", error);
    });
  }

  async #syncProfiles(): Promise<void> {
    const { all, home } = this.options;
    const servesAll = all || this.profiles.get(DEFAULT_PROFILE)?.settings.config.multiplex_profiles;
    const names = servesAll ? listProfiles(home.root) : [home.profile];
    const dismissed = [...this.profiles.values()].filter(({ name }) => !names.includes(name));
    for (const { name } of dismissed) this.profiles.delete(name);
    await Promise.all(dismissed.map((profile) => profile.stop()));
    for (const name of this.unserved.keys()) if (!names.includes(name)) this.unserved.delete(name);
    for (const name of names.filter((candidate) => !this.profiles.has(candidate))) {
      if (this.unserved.get(name) instanceof ProfileBusy && soleGateway(homeOf(home.root, name))) continue;
      try {
        await this.#serve(homeOf(home.root, name), { mustListen: false });
        this.unserved.delete(name);
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        await this.#reportUnserved(name, error);
      }
    }
  }

  async #reportUnserved(name: string, error: UserError): Promise<void> {
    if (this.unserved.get(name)?.message === error.message) return;
    this.unserved.set(name, error);
    const [first] = this.profiles.values();
    first?.log.always("warn", `Profile "${name}" is not served: ${error.message}`);
    // A node's report carries `problems()`, since another node may well serve that profile.
    if (error instanceof ProfileBusy || this.store.cluster) return;
    await this.store.write((tx) =>
      raiseIncident(tx, name, { finding: "gateway.not_served", subject: name, evidence: error.message }),
    );
  }

  async #serve(home: Home, { mustListen }: { mustListen: boolean }): Promise<void> {
    const hermes = liveHermesGateway(home);
    if (hermes) {
      throw new UserError(
        `A Hermes gateway (pid ${hermes}) is serving profile "${home.profile}". Stop it first: hermes -p ${home.profile} gateway stop`,
      );
    }
    const setup = new Setup(home);
    const profile = new Profile(setup, await this.#own(home), this);
    try {
      await profile.recover();
      await profile.preload();
      const deaf = await profile.listener.sync();
      if (deaf && mustListen) throw deaf;
      await profile.syncChannels();
    } catch (error) {
      await profile.stop();
      throw error;
    }
    this.profiles.set(home.profile, profile);
    profile.work();
    await profile.announce();
    await this.#mentionImport(home, profile).catch((error: unknown) =>
      profile.log.error("Could not look for Hermes history", error),
    );
  }

  async #mentionImport(home: Home, { log }: Profile): Promise<void> {
    // A home that Hermes never used does not even load the code.
    if (!["state.db", "sessions"].some((name) => existsSync(join(home.dir, name)))) return;
    const { importNotice } = await import("../hermes/import/pending.ts");
    const notice = await importNotice(home, this.store.read);
    if (!notice) return;
    log.always("info", notice);
    this.importNotices.push(notice);
  }
}
