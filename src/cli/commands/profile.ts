import { UserError } from "../../base/errors.ts";
import { isLive } from "../../base/node-report.ts";
import { plural } from "../../base/text.ts";
import { Setup } from "../../gateway/setup.ts";
import { liveHermesGateway } from "../../hermes/process.ts";
import { nodesInHome } from "../../home/node-files.ts";
import { ownProfile, runningGateway } from "../../home/owner.ts";
import {
  DEFAULT_PROFILE,
  existingHome,
  type Home,
  homeOf,
  listProfiles,
  locateRoot,
  selectHome,
  stickyProfile,
} from "../../home/paths.ts";
import { createProfile, removeProfile, useProfile } from "../../home/profiles.ts";
import { cancelTurn, listTurns } from "../../ledger/inbox.ts";
import { resolveModels } from "../../models/resolve.ts";
import { requireHome, withStore } from "../context.ts";
import { type Options, print, printJson, table } from "../output.ts";

interface ProfileView {
  name: string;
  path: string;
  active: boolean;
  running: boolean;
  provider?: string;
  model?: string;
  port?: number | undefined;
  routes?: string[];
  error?: string;
}

function view(home: Home): ProfileView {
  const facts = {
    name: home.profile,
    path: home.dir,
    active: stickyProfile(home.root) === home.profile,
    running: !!runningGateway(home),
  };
  try {
    const { settings, routes } = new Setup(home);
    const [{ provider, model }] = resolveModels(settings).chain;
    const { enabled, extra } = settings.config.platforms.webhook;
    return { ...facts, provider, model, port: enabled ? extra.port : undefined, routes: [...routes.keys()] };
  } catch (error) {
    if (error instanceof UserError) return { ...facts, error: error.message };
    throw error;
  }
}

function modelOf({ provider, model, error }: ProfileView): string {
  return error ?? (model ? `${model} (${provider})` : "not set");
}

export function list(options: Options): void {
  // Through the root, so that it also works when active_profile names a profile that is gone.
  const { root } = requireHome({ ...options, profile: DEFAULT_PROFILE });
  const profiles = listProfiles(root).map((name) => view(homeOf(root, name)));
  if (options.json) return printJson(profiles);
  const rows = profiles.map((each) => [
    each.active ? "*" : "",
    each.name,
    each.running ? "running" : "stopped",
    String(each.port ?? "-"),
    modelOf(each),
  ]);
  print(table([["", "PROFILE", "GATEWAY", "PORT", "MODEL"], ...rows]));
}

export function show(options: Options, name: string | undefined): void {
  const profile = view(requireHome({ ...options, profile: name ?? options.profile }));
  if (options.json) return printJson(profile);
  print(
    table([
      ["Profile", profile.name + (profile.active ? " (active)" : "")],
      ["Home", profile.path],
      ["Gateway", profile.running ? "running" : "stopped"],
      ["Model", modelOf(profile)],
      ["Webhooks", profile.port === undefined ? "off" : `port ${profile.port}`],
      ["Routes", profile.routes?.join(", ") || "none"],
    ]),
  );
}

export function create(options: Options & { clone?: boolean; cloneFrom?: string }, name: string): void {
  const { root } = locateRoot(options);
  const source = options.cloneFrom
    ? existingHome(root, options.cloneFrom)
    : options.clone
      ? selectHome(options)
      : undefined;
  const home = createProfile(root, name, source);
  const port = source && view(home).port;
  print(
    `Created profile "${name}" in ${home.dir}.`,
    !source && `Next: kerux -p ${name} setup`,
    !!port &&
      `It has the same webhook port as ${source?.profile}. To run both: kerux -p ${name} config set platforms.webhook.extra.port ${port + 1}`,
  );
}

export async function use(options: Options, name: string): Promise<void> {
  await useProfile(existingHome(locateRoot(options).root, name));
  print(`Commands now use profile "${name}" unless -p says otherwise.`);
}

export async function remove(options: Options & { yes?: boolean; force?: boolean }, name: string): Promise<void> {
  if (name === DEFAULT_PROFILE) throw new UserError("The default profile is the home itself, and cannot be deleted.");
  const home = existingHome(locateRoot(options).root, name);
  refuseServed(home);
  // Held to the end, so that no gateway starts on a folder that is going away.
  const lock = await ownProfile(home);
  try {
    await withStore(home, async (store) => {
      const statuses = ["queued", "running", "waiting", "owed", "parked"] as const;
      const unfinished = store ? await listTurns(store.read, { profiles: [name], statuses }) : [];
      if (unfinished.length > 0 && !options.force) {
        throw new UserError(
          `Profile "${name}" has ${plural(unfinished.length, "unfinished message")}. See \`kerux -p ${name} inbox list\`, or cancel them with --force.`,
        );
      }
      if (!options.yes) await confirm(`Delete ${home.dir}, with its settings, skills and memory?`);
      // The question may have stood for a long time.
      refuseServed(home);
      if (store) await Promise.all(unfinished.map(({ id }) => cancelTurn(store, id, "Its profile was deleted.")));
    });
    await removeProfile(home);
  } finally {
    lock.release();
  }
  print(`Deleted profile "${name}".`);
}

/** Neither Hermes nor a cluster's node takes the profile's lock. */
function refuseServed(home: Home): void {
  const hermes = liveHermesGateway(home);
  const node = nodesInHome(home).find(isLive);
  const server = hermes ? `A Hermes gateway (pid ${hermes})` : node && `The node ${node.name} on ${node.host}`;
  if (server) throw new UserError(`${server} is serving profile "${home.profile}". Stop it first.`);
}

async function confirm(message: string): Promise<void> {
  if (!process.stdin.isTTY) throw new UserError(`${message} Add --yes to confirm.`);
  const prompts = await import("@clack/prompts");
  if ((await prompts.confirm({ message, initialValue: false })) !== true) throw new UserError("Nothing was deleted.");
}
