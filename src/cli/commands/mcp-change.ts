import { text as readAll } from "node:stream/consumers";
import { UserError } from "../../base/errors.ts";
import { readText } from "../../base/files.ts";
import { asMapping, leavesOf, type Mapping, mapLeaves, valueAt } from "../../base/records.ts";
import { applyValues, setConfigValues, setVariable, unsetKey } from "../../home/config-edit.ts";
import { configLayer } from "../../home/layers.ts";
import { editLists } from "../../home/list-edit.ts";
import { mcpSecrets } from "../../home/mcp-secrets.ts";
import type { Home } from "../../home/paths.ts";
import { loadSettings, type Settings, secretsIn } from "../../home/settings.ts";
import { variablesIn } from "../../home/variables.ts";
import { grantedServers, serverList } from "../../tools/choose.ts";
import { entriesOf } from "../../tools/mcp/entries.ts";
import { namesOfServer, serversNamed, switchServers } from "../../tools/mcp/grants.ts";
import { requireHome } from "../context.ts";
import { type Options, print, remark } from "../output.ts";
import { findEntry, showProbed, tryServer } from "./mcp.ts";

interface AddOptions extends Options {
  url?: string;
  transport?: string;
  header?: string[];
  auth?: string;
  command?: string;
  env?: string[];
  args?: string[];
  preset?: string;
  force?: boolean;
  test: boolean;
}

const PRESETS = new Map([["codex", ["codex", "mcp-server"]]]);

const variableOf = (server: string, key: string): string => `MCP_${server}_${key}`.toUpperCase().replace(/\W/g, "_");
const writtenConfig = (home: Home): Mapping => configLayer(home.config, readText(home.config) ?? "").data;
const variablesUsedBy = (value: unknown): string[] => leavesOf(value).flatMap(([, leaf]) => variablesIn(leaf));

export async function add(options: AddOptions, name: string, words: string[]): Promise<void> {
  const home = requireHome(options);
  if (!/^[A-Za-z][\w-]{0,39}$/.test(name))
    throw new UserError("A server's name is a letter, and then at most 39 letters, digits, - and _.");
  const before = loadSettings(home);
  if (!options.force && entriesOf(before).some((entry) => entry.name === name))
    throw new UserError(`There is an MCP server "${name}" already. --force replaces it.`);

  const { entry, variables } = withoutSecrets(name, await entryFrom(options, words), home);
  // Key by key, which gives each a line of its own.
  const keys = Object.entries(asMapping(entry)).map(([key, value]) => [`mcp_servers.${name}.${key}`, value]);
  const values = { [`mcp_servers.${name}`]: undefined, ...Object.fromEntries(keys) };
  const configText = applyValues(home, readText(home.config) ?? "", values);
  const settings = loadSettings(home, process.env, { configText, variables });
  const draft = findEntry(settings, name);
  if (draft.state !== "open") throw new UserError(`Not saved. ${draft.problem}`);
  if (options.test) {
    const found = await tryServer(draft, settings);
    if (found instanceof UserError)
      throw new UserError(`Not saved, because it does not work; --no-test saves it anyway. ${found.message}`);
    showProbed(name, found, settings);
  }

  // The secrets go first, so that a running gateway never sees the entry without them.
  for (const [variable, value] of Object.entries(variables)) await setVariable(home, variable, value);
  await setConfigValues(home, values);
  const saved = Object.keys(variables).join(", ");
  print(
    `Saved ${name} in ${home.config}${saved && `, and ${saved} in ${home.env}`}. A running gateway connects to it.`,
  );
  const platforms = new Set(["cli", ...Object.keys(settings.config.platform_toolsets)]);
  const without = [...platforms].filter((each) => each !== "webhook" && !grantedServers(settings, each).includes(name));
  if (without.length > 0)
    remark(
      `The lists of ${without.join(", ")} leave it out: kerux tools enable ${namesOfServer(name)[0]} --platform ${without[0]}`,
    );
}

async function entryFrom(options: AddOptions, words: string[]): Promise<Mapping> {
  const { url, transport, header = [], auth, env = [], preset } = options;
  const known = preset === undefined ? [] : PRESETS.get(preset);
  if (!known) throw new UserError(`There is no preset "${preset}". Presets: ${[...PRESETS.keys()].join(", ")}.`);
  const [command, ...args] = [...(options.command ? [options.command] : known), ...(options.args ?? []), ...words];
  if (!url === !command)
    throw new UserError("Give either --url or --command, such as: --command npx --args -y PACKAGE");
  if (url ? env.length > 0 : header.length > 0 || auth)
    throw new UserError("--env goes with --command, and --header and --auth go with --url.");
  if (auth && auth !== "header")
    throw new UserError("Kerux does not support OAuth yet. `--auth header` takes a bearer token.");
  const headers = {
    ...pairs(header, ":", '--header "X-Api-Key: value"'),
    ...(auth ? { Authorization: `Bearer ${await askToken()}` } : {}),
  };
  const all = { command, args, env: pairs(env, "=", "--env NAME=value"), url, transport, headers };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => Object.keys(value ?? "").length > 0));
}

function pairs(typed: string[], separator: string, example: string): Record<string, string> {
  return Object.fromEntries(
    typed.map((pair) => {
      const at = pair.indexOf(separator);
      // The text may be a secret, so it is not quoted.
      if (at < 1) throw new UserError(`A name is missing. Write it like ${example}.`);
      return [pair.slice(0, at).trim(), pair.slice(at + 1).trim()];
    }),
  );
}

async function askToken(): Promise<string> {
  const typed = process.stdin.isTTY
    ? await (await import("@clack/prompts")).password({ message: "Bearer token" })
    : await readAll(process.stdin);
  const token = typeof typed === "string" ? typed.trim().replace(/^Bearer\s+/i, "") : "";
  if (!token) throw new UserError("Not saved, because no token was given.");
  return token;
}

/** The entry with a `${VARIABLE}` in place of each header, each variable, and any key in its address or arguments. */
function withoutSecrets(
  name: string,
  typed: Mapping,
  home: Home,
): { entry: unknown; variables: Record<string, string> } {
  const variables: Record<string, string> = {};
  const inUse = variablesUsedBy(configLayer(home.config, withoutServer(home, name)).data);
  const keep = (key: string, value: string): string => {
    let variable = variableOf(name, key);
    for (let count = 2; variable in variables || inUse.includes(variable); count++)
      variable = variableOf(name, `${key}_${count}`);
    variables[variable] = value;
    return `\${${variable}}`;
  };
  const { url, args } = typed;
  const embedded = [...mcpSecrets({ mcp_servers: { [name]: { url, args } } }), ...secretsIn({ url, args })];
  const entry = mapLeaves(typed, (leaf, [part, key]) => {
    const value = String(leaf);
    if (!value || variablesIn(value).length > 0) return value;
    if (key === "Authorization" && value.startsWith("Bearer ")) return `Bearer ${keep("API_KEY", value.slice(7))}`;
    if (part === "env" || part === "headers") return keep(String(key), value);
    const found = part === "url" || part === "args" ? embedded : [];
    return found.reduce((rest, secret) => rest.replace(secret, () => keep("TOKEN", secret)), value);
  });
  return { entry, variables };
}

function withoutServer(home: Home, name: string): string {
  return applyValues(home, readText(home.config) ?? "", { [`mcp_servers.${name}`]: undefined });
}

export async function remove(options: Options, name: string): Promise<void> {
  const settings = loadSettings(requireHome(options));
  const { home } = settings;
  findEntry(settings, name);
  const written = valueAt(writtenConfig(home), ["mcp_servers", name]);
  if (written === undefined) {
    const source = settings.sourceOf(["mcp_servers", name]);
    throw new UserError(
      `Nothing was changed, because ${name} is not a key of its own in ${home.config}. See ${source}.`,
    );
  }
  await leaveLists(settings, name);
  await setConfigValues(home, { [`mcp_servers.${name}`]: undefined });
  const inUse = variablesUsedBy(writtenConfig(home));
  const orphans = [...new Set(variablesUsedBy(written))].filter(
    (each) => each.startsWith(variableOf(name, "")) && settings.ownVariables.includes(each) && !inUse.includes(each),
  );
  for (const variable of orphans) await unsetKey(home, variable);
  print(
    `Removed ${name} from ${home.config}${orphans.length > 0 ? `, and ${orphans.join(", ")} from ${home.env}` : ""}.`,
  );
}

/** A list that named only this server would otherwise name none, and so give all the others. */
async function leaveLists(settings: Settings, name: string): Promise<void> {
  const naming = Object.entries(settings.config.platform_toolsets).filter(([, list = []]) =>
    serversNamed(settings, list).includes(name),
  );
  const edits = naming.map(([platform]) => ({
    path: ["platform_toolsets", platform],
    change: () => switchServers(settings, serverList(settings, platform), [name], false),
  }));
  await editLists(settings.home, edits);
}
