import { existsSync } from "node:fs";
import { UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { asMapping, type KeyPath, lazy, type Mapping, valueAt } from "../../base/records.ts";
import { type Connection, withDatabase } from "../../base/sqlite.ts";
import { DAY } from "../../base/time.ts";
import { buildRoutes, type Route } from "../../channels/webhook/routes.ts";
import { type LogLine, type LogScan, logFiles, mergeLines, scanLog } from "../../hermes/log.ts";
import { hasHermesRun, liveHermesGateway } from "../../hermes/process.ts";
import { stateDatabase } from "../../hermes/sessions.ts";
import { gatewayUnit, NoSystemd, readJournal, type Unit, unitEnvironment } from "../../hermes/units.ts";
import { configLayer, parseJsonFile } from "../../home/layers.ts";
import { runningGateway } from "../../home/owner.ts";
import { DEFAULT_PROFILE, type Home, homeOf } from "../../home/paths.ts";
import { InvalidSettings, loadSettings, type Settings } from "../../home/settings.ts";
import { SkillLibrary } from "../../skills/library.ts";
import { NotChecked, type Scope, type Skip } from "../types.ts";
import { examineDatabase, type Health } from "./damage.ts";

/** History fades: log lines and messages count for this long. */
const HISTORY = DAY;

/** Only lines that hold one of these are parsed, which is what keeps hundreds of megabytes quick. */
const NEEDLES = [
  ...["API call #", "API call failed", "Non-retryable", "Error code", "HTTP ", "Unauthorized", "Too Many"],
  ...["response ready", " completed (", "onflict", "elegram", "hoton", "prompt_len", "in use", "istening", "Refusing"],
];
const LINES_FOR_EACH_NEEDLE = 1000;

/** All that the checks may know of one profile. Each piece is gathered on first use, once, and only by reading. */
export class ProfileEvidence {
  readonly name: string;
  readonly since: number = Date.now() - HISTORY;

  constructor(
    readonly home: Home,
    readonly scope: Scope,
    /** Another profile of the same install. */
    readonly sibling: (name: string) => ProfileEvidence | undefined,
  ) {
    this.name = home.profile;
  }

  readonly usedByHermes = lazy(
    (): boolean => hasHermesRun(this.home) || hasHermesRun(homeOf(this.home.root, DEFAULT_PROFILE)),
  );

  /** The settings, with any value that Kerux cannot use left at its default, or why the files cannot be read. */
  readonly reading = lazy((): { settings: Settings; invalid?: InvalidSettings } | { fault: UserError } => {
    try {
      try {
        return { settings: loadSettings(this.home) };
      } catch (invalid) {
        if (!(invalid instanceof InvalidSettings)) throw invalid;
        return { settings: loadSettings(this.home, process.env, { without: invalid.keys }), invalid };
      }
    } catch (fault) {
      if (fault instanceof UserError) return { fault };
      throw fault;
    }
  });

  /** @throws NotChecked */
  settings(): Settings {
    const reading = this.reading();
    if ("fault" in reading) throw new NotChecked("the settings cannot be read");
    return reading.settings;
  }

  /** Any key of the settings, whether or not Kerux honours it. */
  setting(key: string): unknown {
    return valueAt(this.settings().data, key.split("."));
  }

  /** config.yaml as it is written: nothing is moved or expanded. */
  readonly written = lazy((): { data: Mapping; at(path: KeyPath): string } => {
    this.settings();
    const { data, locate } = configLayer(this.home.config, readText(this.home.config) ?? "");
    return { data, at: (path) => `${this.home.config}:${locate(path).line}` };
  });

  readonly subscriptions = lazy((): Mapping | UserError => {
    try {
      return parseJsonFile(this.home.subscriptions, readText(this.home.subscriptions));
    } catch (error) {
      if (error instanceof UserError) return error;
      throw error;
    }
  });

  readonly routes = lazy((): Route[] => {
    const subscriptions = this.subscriptions();
    return [
      ...buildRoutes(
        this.settings(),
        subscriptions instanceof UserError ? {} : asMapping(subscriptions),
      ).routes.values(),
    ];
  });

  readonly webhookSkills = new SkillLibrary(() => this.settings(), "webhook");
  readonly skills = new SkillLibrary(() => this.settings());

  /** Its Hermes gateway's unit, or why systemd cannot be asked. */
  readonly unit = lazy(
    async (): Promise<Unit | NoSystemd | undefined> =>
      this.usedByHermes() ? orNoSystemd(gatewayUnit(this.home)) : undefined,
  );

  /** The same, for whoever need not say why there is none. */
  async knownUnit(): Promise<Unit | undefined> {
    const unit = await this.unit();
    return unit instanceof NoSystemd ? undefined : unit;
  }

  /** The settings as the service reads them, with its unit's `Environment` beneath `.env`. */
  readonly serviceSettings = lazy(async (): Promise<Settings> => {
    const [settings, unit] = [this.settings(), await this.knownUnit()];
    if (!unit) return settings;
    return { ...settings, env: { ...unitEnvironment(unit), ...settings.env } };
  });

  readonly journal = lazy(async (): Promise<LogLine[] | NoSystemd> => {
    const unit = await this.unit();
    return !unit || unit instanceof NoSystemd ? (unit ?? []) : orNoSystemd(readJournal(unit, this.since));
  });

  readonly logScans = lazy(async (): Promise<Map<string, LogScan>> => {
    const scans = new Map<string, LogScan>();
    for (const path of logFiles(this.home, this.since))
      scans.set(path, await scanLog(path, NEEDLES, this.since, LINES_FOR_EACH_NEEDLE));
    return scans;
  });

  /** The last day of Hermes's logs and journal, oldest first. */
  readonly log = lazy(async (): Promise<LogLine[]> => {
    const [scans, journal] = await Promise.all([this.logScans(), this.journal()]);
    return mergeLines([
      ...Array.from(scans.values(), ({ lines }) => lines),
      journal instanceof NoSystemd ? [] : journal,
    ]);
  });

  /** The Hermes gateway that runs this profile, by its own record or by its unit. */
  readonly hermes = lazy(async (): Promise<{ pid: number | undefined } | undefined> => {
    const pid = liveHermesGateway(this.home);
    if (pid) return { pid };
    const properties = (await this.knownUnit())?.properties;
    const isUp = /^(active|reloading|deactivating)$/.test(properties?.ActiveState ?? "");
    return isUp ? { pid: Number(properties?.MainPID) || undefined } : undefined;
  });

  /** Whether that gateway should be doing its work. One that is stopping has closed its ports and takes none. */
  async isHermesServing(): Promise<boolean> {
    return !!(await this.hermes()) && (await this.knownUnit())?.properties.ActiveState !== "deactivating";
  }

  readonly kerux = lazy(() => runningGateway(this.home));

  /** Where the two gateways read the same files differently, whether Kerux's way is the one that counts. */
  isKeruxHome(): boolean {
    return !!this.kerux() || !this.usedByHermes();
  }

  readonly stateHealth = lazy((): Health | undefined => {
    const path = stateDatabase(this.home);
    return existsSync(path) ? examineDatabase(path, this.scope.deep) : undefined;
  });

  /** Reads Hermes's state.db in one snapshot. Undefined when there is none. @throws NotChecked when it is damaged. */
  readState<T>(read: (db: Connection) => T): T | undefined {
    const health = this.stateHealth();
    if (!health) return undefined;
    if (health.faults.length > 0) throw new NotChecked("state.db is damaged");
    return withDatabase(stateDatabase(this.home), "read", (db) => {
      db.exec("BEGIN");
      return read(db);
    });
  }

  /** @throws NotChecked under --offline. */
  needNetwork(): void {
    if (this.scope.offline) throw new NotChecked("--offline was given");
  }
}

export async function orNoSystemd<T>(asking: Promise<T>): Promise<T | NoSystemd> {
  try {
    return await asking;
  } catch (error) {
    if (error instanceof NoSystemd) return error;
    throw error;
  }
}

/** A journal's lines. Where it could not be read there are none, and `skip` is told why. */
export function linesOf(journal: LogLine[] | NoSystemd, skip: Skip): LogLine[] {
  if (!(journal instanceof NoSystemd)) return journal;
  skip(`the journal was not read: ${journal.message}`);
  return [];
}
