import { existsSync, readdirSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import { hasCode, isSystemError, UserError } from "../base/errors.ts";
import { expandTilde, homeOf, listProfiles } from "./paths.ts";
import type { Settings } from "./settings.ts";

export type Guarded = "secrets" | "database" | "lock";

const WHY: Record<Guarded, string> = {
  secrets: "holds secrets, so the agent may not read, change or send it. The user can edit it by hand",
  database: "belongs to a live database, which plain file access can damage. Use a database client",
  lock: "is a lock file, and opening it could release the lock",
};

const SECRETS = [
  /\/\.env(rc|([.~-](?!(.*\.)?(example|sample|template|dist)$)[^/]*)?)$/,
  /\/\.ssh\/(?!(config|known_hosts|authorized_keys|[^/]*\.pub)$)/,
  /\/(id_(rsa|dsa|ecdsa|ed25519)(_sk)?|ssh_host_\w+_key)$/,
  /\/kerux-backup-[^/]*\.tar\.gz$/,
  /(key\.pem|\.(p12|pfx|ppk))$/,
  /\/\.(netrc|pgpass|pypirc|git-credentials|anthropic_oauth\.json)$/,
  /\/\.(gnupg|aws|azure|config\/gcloud)\//,
  /\/\.(kube\/config|docker\/config\.json|config\/gh\/hosts\.yml|codex\/auth\.json|claude\/\.credentials\.json)$/,
  /^(\/root|\/(home|Users)\/[^/]+)\/\.npmrc$/,
  /^(\/private)?\/etc\/(g?shadow-?$|ssl\/private\/)/,
  /^\/proc\/.*\/(environ|mem)$/,
];
/** These apply inside a home, and to backups as well. */
const HOME_SECRETS = /\/(auth|webhook_subscriptions|bws_cache|google_(token|client_secret))\.json[^/]*$/;
const SECRET_FOLDERS = /^(\/profiles\/[^/]+)?\/(auth|mcp-tokens|run\/dashboard|(platforms\/)?pairing)\//;
const DATABASE = /\.(db|sqlite3?)(-(wal|shm|journal))?$/;
const PACKAGE_LOCK = /\/(yarn|bun|deno|uv|poetry|pdm|pixi|Pipfile|Cargo|Gemfile|composer|flake|mix|pubspec)\.lock$/;
const SETTINGS_FILE = /\/(config\.yaml|gateway\.json)[^/]*$/;
/** The folders of a home that hold guarded files. */
const GUARDED_IN = [
  "",
  "auth",
  "mcp-tokens",
  "pairing",
  "platforms/pairing",
  "cache",
  "cron",
  "memories",
  "run",
  "run/chats",
  "run/dashboard",
];
const MAX_LINKS = 40;

/** Where a path leads, even if its last parts do not exist yet or it ends in a dangling link. */
export function realPathOf(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!hasCode(error, "ENOENT") || links > MAX_LINKS) throw error;
  }
  const folder = realPathOf(dirname(path), links);
  const real = join(folder, basename(path));
  try {
    return realPathOf(resolve(folder, readlinkSync(real)), links + 1);
  } catch (error) {
    if (!hasCode(error, "ENOENT", "EINVAL")) throw error;
    return real;
  }
}

/** The part of `path` below `folder`, with a leading slash. */
export function below(folder: string, path: string): string | undefined {
  const rest = relative(folder, path);
  return rest === ".." || rest.startsWith("../") || isAbsolute(rest) ? undefined : `/${rest}`;
}

/** Tells which files the agent must keep away from. It never opens one, since closing it would drop our SQLite locks. */
export class FileGuard {
  readonly #roots: string[];
  /** By device and inode, which catches hard links, and the targets of guarded symlinks. */
  readonly #known = new Map<string, Guarded>();

  /** Without settings it goes by names alone, as it must for another machine's files. */
  constructor(private readonly settings?: Settings) {
    const root = settings?.home.root;
    const homes = root ? listProfiles(root).map((profile) => homeOf(root, profile).dir) : [];
    this.#roots = [...new Set([...homes, ...homes.map((dir) => realPathOf(dir))])];
    if (!settings) return;
    const folders = [...homes, join(homedir(), ".hermes")].flatMap((dir) => GUARDED_IN.map((name) => join(dir, name)));
    for (const path of [...folders, join(homedir(), ".ssh")].flatMap(entriesOf)) this.#learn(path, this.#byName(path));
    const { ssh_key: key } = settings.config.terminal;
    if (key) this.#learn(expandTilde(key), "secrets");
  }

  kindOf(path: string, stats?: Stats): Guarded | undefined {
    const isLive = this.settings && DATABASE.test(path) && hasSidecar(path);
    return this.#byName(path) ?? (stats && this.#known.get(identityOf(stats))) ?? (isLive ? "database" : undefined);
  }

  /** Whether it is some home's config.yaml, or a copy of one, in which keys may stand. */
  isSettingsFile(path: string): boolean {
    return this.#inHomes(path).some((rest) => SETTINGS_FILE.test(rest));
  }

  /** @throws UserError when the path, or the file that it leads to, is guarded. */
  refuse(path: string, real: string): void {
    const kind = this.kindOf(path) ?? this.kindOf(real, this.settings && statsOf(real));
    if (kind) throw new UserError(`${path} ${WHY[kind]}.`);
  }

  #learn(path: string, kind: Guarded | undefined): void {
    const stats = kind && statsOf(path);
    if (stats) this.#known.set(identityOf(stats), kind);
  }

  #inHomes(path: string): string[] {
    const usual = /\/\.(?:hermes|kerux|local\/state\/kerux)(\/.*)/.exec(path)?.slice(1) ?? [];
    return [
      ...usual,
      ...this.#roots.filter((root) => path.startsWith(`${root}/`)).map((root) => path.slice(root.length)),
    ];
  }

  #byName(path: string): Guarded | undefined {
    if (SECRETS.some((pattern) => pattern.test(path))) return "secrets";
    if (path.endsWith("/.kerux-edit.lock")) return "lock";
    for (const rest of this.#inHomes(path)) {
      if (rest.endsWith(".lock") && !PACKAGE_LOCK.test(rest)) return "lock";
      if (HOME_SECRETS.test(rest) || SECRET_FOLDERS.test(rest)) return "secrets";
      if (DATABASE.test(rest)) return "database";
    }
    return undefined;
  }
}

/**
 * Call it before opening a file that a model has named, to hand on its bytes unmasked.
 * @throws UserError for secrets, settings files, live databases, locks, and anything that is not a regular file.
 */
export function refuseToRead(path: string, settings: Settings): void {
  const guard = new FileGuard(settings);
  const paths = [resolve(path), realPathOf(resolve(path))] as const;
  guard.refuse(...paths);
  if (paths.some((each) => guard.isSettingsFile(each))) throw new UserError(`${path} ${WHY.secrets}.`);
  if (statsOf(path)?.isFile() === false) throw new UserError(`${path} is not a regular file.`);
}

function hasSidecar(path: string): boolean {
  const database = path.replace(/-(wal|shm|journal)$/, "");
  return database !== path || ["-wal", "-journal"].some((suffix) => existsSync(database + suffix));
}

function identityOf({ dev, ino }: Stats): string {
  return `${dev}:${ino}`;
}

// What cannot be listed or examined cannot be opened either, so there is nothing to guard.

function entriesOf(folder: string): string[] {
  if (!statsOf(folder)?.isDirectory()) return [];
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch (error) {
    if (!isSystemError(error)) throw error;
    return [];
  }
}

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (!isSystemError(error)) throw error;
    return undefined;
  }
}
