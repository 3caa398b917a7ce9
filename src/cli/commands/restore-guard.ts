import { existsSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../../base/errors.ts";
import { describeProcess, holdersOf } from "../../base/processes.ts";
import { liveHermesGateway } from "../../hermes/process.ts";
import { isHeld } from "../../home/held.ts";
import { runningGateway } from "../../home/owner.ts";
import { DEFAULT_PROFILE, type Home, homeOf, isSetUp, listProfiles } from "../../home/paths.ts";
import { BESIDE_THE_HOME } from "../../store/backup/selection.ts";
import type { SourceKind } from "../../store/backup/stage.ts";

/** A mistyped `--home` must not sweep a folder of other things aside. */
export function refuseStrangeFolder(root: string, source: string): void {
  const isHome = isSetUp(homeOf(root, DEFAULT_PROFILE)) || listProfiles(root).length > 1;
  const others = (existsSync(root) ? readdirSync(root) : []).filter(
    (name) => !BESIDE_THE_HOME.includes(name) && join(root, name) !== source,
  );
  if (!isHome && others.length > 0)
    throw new UserError(
      `${root} is not empty, and holds no config.yaml or kerux.db. Give --home a home or a new folder.`,
    );
}

/** A snapshot replaces only the ledger, which Hermes does not use. */
export function refuseInUse(root: string, kind: SourceKind): void {
  const homes = listProfiles(root).map((profile) => homeOf(root, profile));
  const shared = kind === "archive" ? [join(root, "kanban.db"), ...homes.map(({ dir }) => join(dir, "state.db"))] : [];
  const databases = [homeOf(root, DEFAULT_PROFILE).database, ...shared]
    .filter(existsSync)
    .map((path) => realpathSync(path));
  const [user] = [...homes.flatMap((home) => usersOf(home, kind)), ...holdersOf(databases).map(describeProcess)];
  if (user) throw new UserError(`${root} is in use by ${user}. Stop that first. Nothing was changed.`);
}

function usersOf(home: Home, kind: SourceKind): string[] {
  const kerux = runningGateway(home);
  const hermes = kind === "archive" && liveHermesGateway(home);
  const users = [
    kerux && (kerux.node ? `the Kerux node ${kerux.node}` : `the Kerux gateway (pid ${kerux.pid})`),
    hermes && `a Hermes gateway (pid ${hermes})`,
    hasChat(home) && "a terminal chat",
  ];
  return users.flatMap((user) => (user ? [`${user} of profile ${home.profile}`] : []));
}

function hasChat(home: Home): boolean {
  const folder = join(home.dir, "run", "chats");
  return (existsSync(folder) ? readdirSync(folder) : []).some(
    (name) => name.endsWith(".lock") && isHeld(join(folder, name)),
  );
}
