import { existsSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { UserError } from "../base/errors.ts";
import { readText } from "../base/files.ts";
import { didYouMean } from "../base/text.ts";

export const DEFAULT_PROFILE = "default";
export const PROFILE_NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

/** Where one profile keeps its files. The default profile's home is the root. */
export interface Home {
  profile: string;
  dir: string;
  root: string;
  config: string;
  env: string;
  subscriptions: string;
  log: string;
  lock: string;
  runFile: string;
  /** Shared by all profiles of the root. */
  database: string;
}

export function homeOf(root: string, profile: string): Home {
  const dir = profile === DEFAULT_PROFILE ? root : join(root, "profiles", profile);
  return {
    profile,
    dir,
    root,
    config: join(dir, "config.yaml"),
    env: join(dir, ".env"),
    subscriptions: join(dir, "webhook_subscriptions.json"),
    log: join(dir, "logs", "kerux.log"),
    lock: join(dir, "kerux.lock"),
    runFile: join(dir, "kerux.pid"),
    database: join(root, "kerux.db"),
  };
}

export function expandTilde(path: string): string {
  return path.replace(/^~(?=$|\/)/, () => homedir());
}

export interface HomeChoice {
  home?: string | undefined;
  profile?: string | undefined;
}

/** The root, and the profile that the path itself names if it points inside `profiles/`. */
export function locateRoot(choice: HomeChoice): { root: string; profile?: string } {
  const path = resolve(expandTilde(choice.home || process.env.KERUX_HOME || "~/.kerux"));
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new UserError(`The home ${path} is a file. Give the folder that holds config.yaml.`);
  }
  const insideProfiles = basename(dirname(path)) === "profiles";
  return insideProfiles ? { root: dirname(dirname(path)), profile: basename(path) } : { root: path };
}

/** First match: `-p`, a home inside `profiles/`, the sticky profile, the root. */
export function selectHome(choice: HomeChoice): Home {
  const { root, profile } = locateRoot(choice);
  const named = choice.profile ?? profile;
  if (named !== undefined) return existingHome(root, named);
  return existingHome(
    root,
    stickyProfile(root),
    " It is named in active_profile; `kerux profile use default` clears that.",
  );
}

export function stickyProfile(root: string): string {
  return readText(join(root, "active_profile"))?.trim() || DEFAULT_PROFILE;
}

export function existingHome(root: string, profile: string, note = ""): Home {
  const known = listProfiles(root);
  if (known.includes(profile)) return homeOf(root, profile);
  throw new UserError(
    `There is no profile "${profile}" in ${root}.${note || didYouMean(profile, known)} Profiles: ${known.join(", ")}.`,
  );
}

export function listProfiles(root: string): string[] {
  const folder = join(root, "profiles");
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];
  const isHome = (name: string): boolean =>
    statSync(join(folder, name), { throwIfNoEntry: false })?.isDirectory() ?? false;
  return [
    DEFAULT_PROFILE,
    ...names.filter((name) => name !== DEFAULT_PROFILE && PROFILE_NAME.test(name) && isHome(name)),
  ];
}

/** Whether Kerux or Hermes has been set up here. */
export function isSetUp(home: Home): boolean {
  const traces = ["config.yaml", "gateway.json", "kerux.db", "kerux.cluster", "state.db"];
  return traces.some((name) => existsSync(join(home.dir, name)));
}
