import { UserError } from "../../base/errors.ts";
import { isLive, type NodeState } from "../../base/node-report.ts";
import { installedServices, manager } from "../../health/service/installed.ts";
import { EVERY, type Service } from "../../health/service/types.ts";
import { isOnThisHost, nodesInHome } from "../../home/node-files.ts";
import { soleGateway } from "../../home/owner.ts";
import { DEFAULT_PROFILE, type Home, homeOf, listProfiles, selectHome } from "../../home/paths.ts";
import { loadSettings } from "../../home/settings.ts";
import type { Options } from "../output.ts";

export interface ServiceOptions extends Options {
  all?: boolean;
  system?: boolean;
}

export interface Running {
  /** One of the profiles that it serves, and the names of all. */
  home: Home;
  profiles: string[];
  pid: number | undefined;
  /** Its name in a cluster. */
  node?: string;
}

export function chosenHome(options: ServiceOptions): Home {
  if (options.all && options.profile)
    throw new UserError("--all means every profile, so it cannot go with -p. Drop one of them.");
  return selectHome(options.all ? { ...options, profile: DEFAULT_PROFILE } : options);
}

/** Whether a service serves every profile, by `--all` or by the default profile's `multiplex_profiles`. */
export function servesAll(root: string, { serves }: Service): boolean {
  if (serves !== DEFAULT_PROFILE) return serves === EVERY;
  try {
    return loadSettings(homeOf(root, serves)).config.multiplex_profiles;
  } catch (error) {
    // With broken settings it serves nothing, and says so when it is started.
    if (error instanceof UserError) return false;
    throw error;
  }
}

/** The services that a command means. They are found in either scope, unless `--system` is given. */
export function chosenServices({ root, profile }: Home, { all, system }: ServiceOptions): Service[] {
  return installedServices(root)
    .filter((service) => all || service.serves === profile || servesAll(root, service))
    .filter(({ isSystem }) => isSystem || !system);
}

/** The nodes that a command means, each once, on whichever host. */
export function chosenNodes({ root, profile }: Home, { all }: ServiceOptions): (Running & { state: NodeState })[] {
  const nodes = new Map<string, Running & { state: NodeState }>();
  for (const home of listProfiles(root).map((name) => homeOf(root, name))) {
    for (const state of nodesInHome(home).filter(isLive)) {
      const known = nodes.get(state.name) ?? { home, profiles: [], pid: state.pid, node: state.name, state };
      known.profiles.push(home.profile);
      nodes.set(state.name, known);
    }
  }
  return [...nodes.values()].filter(({ profiles }) => all || profiles.includes(profile));
}

/** The gateway processes on this host that a command means, each once. */
export function chosenGateways(chosen: Home, options: ServiceOptions): Running[] {
  const [{ root, profile }, { all }] = [chosen, options];
  const gateways: Running[] = [];
  for (const home of listProfiles(root).map((name) => homeOf(root, name))) {
    const running = soleGateway(home);
    const known = running?.pid && gateways.find(({ pid }) => pid === running.pid);
    if (known) known.profiles.push(home.profile);
    else if (running) gateways.push({ home, profiles: [home.profile], pid: running.pid });
  }
  return [
    ...gateways.filter(({ profiles }) => all || profiles.includes(profile)),
    ...chosenNodes(chosen, options).filter(({ state }) => isOnThisHost(state)),
  ];
}

/** For a message about a failure, which a missing journal must not hide. */
export async function lastOutput(service: Service, lines: number): Promise<string[]> {
  try {
    return await manager.output(service, lines);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return [`Its output cannot be read: ${error.message}`];
  }
}
