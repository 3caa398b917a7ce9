import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { shellWord } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import type { Gateway } from "../gateway/gateway.ts";
import type { Profile } from "../gateway/profile.ts";
import { alertTargets, NO_TARGET } from "../health/alerts/targets.ts";
import { type HomeChoice, stickyProfile } from "../home/paths.ts";
import { labelOf } from "../models/endpoint.ts";
import { resolveModels } from "../models/resolve.ts";
import type { Cluster } from "../store/cluster.ts";
import { formatNotices, table } from "./output.ts";

const PG_BOSS_NODE = "22.12";

/** What a gateway prints when it has started. */
export function formatBanner(gateway: Gateway, choice: HomeChoice, created: boolean): string {
  const profiles = [...gateway.profiles.values()];
  const demo = profiles.find(({ routes, listener }) => listener.url && routes.get("hello")?.state === "open");
  // One profile with a target speaks for those without.
  const isHeard = profiles.some(({ settings }) => alertTargets(settings).first.length > 0);
  return [
    `Kerux ${VERSION} is running.${created ? " It has created a new home." : ""}`,
    ...(gateway.store.cluster ? [describeNode(gateway.store.cluster, profiles)] : []),
    ...profiles.map((profile) => describeProfile(profile, isHeard)),
    ...Array.from(gateway.unserved, ([name, { message }]) => `Profile ${name} is not served.\n  ${message}`),
    ...(gateway.importNotices.length > 0 ? [gateway.importNotices.join("\n")] : []),
    ...(demo ? [`Try it, in another terminal:\n\n  ${commandFor(demo, choice)} webhook test hello`] : []),
  ].join("\n\n");
}

function describeNode({ node, address }: Cluster, profiles: readonly Profile[]): string {
  const led = profiles.filter(({ leads }) => leads).map(({ name }) => name);
  const facts = [
    ["Ledger", address],
    ["Leads", led.join(", ") || "no profile, until the node that does goes away"],
  ];
  const message = oldNodeWarning(process.versions.node);
  const warning = message ? ["", formatNotices([{ level: "warning", message }], "  ")] : [];
  return [`Node ${node}`, table(facts, "  "), ...warning].join("\n");
}

function oldNodeWarning(version: string): string | undefined {
  if (version.localeCompare(PG_BOSS_NODE, "en", { numeric: true }) >= 0) return undefined;
  return `pg-boss, which hands out the work, declares Node ${PG_BOSS_NODE} or later, and this is ${version}. Upgrade Node for a cluster.`;
}

function describeProfile({ name, settings, setup, listener, monitor, channels }: Profile, isHeard: boolean): string {
  const { home } = settings;
  const [main, ...fallbacks] = resolveModels(settings).chain;
  const dryRun =
    "echo: a dry run that calls no model and reports what one would be sent. `kerux setup` chooses a real one.";
  const deaf = monitor.open.find(({ finding }) => finding === "webhook.not_listening")?.evidence;
  const routes =
    setup.openRoutes.map((route) => route.name).join(", ") || "none; add one with `kerux webhook subscribe`";
  const facts = [
    ["Home", home.dir],
    ["Settings", home.config],
    ["Log", home.log],
    ["Model", main.kind === "echo" ? dryRun : [main, ...fallbacks].map(labelOf).join(", then ")],
    ["Webhooks", listener.url ? `${listener.url}/webhooks/ROUTE` : (deaf ?? "off")],
    ["Routes", routes],
    ...channels.flatMap(({ name, description }) => (description ? [["Channel", `${name}: ${description}`]] : [])),
  ];
  const notices = setup.notices().filter(({ message }) => !(isHeard && message === NO_TARGET));
  return [
    `Profile ${name}`,
    table(facts, "  "),
    ...(notices.length > 0 ? ["", formatNotices(notices, "  ")] : []),
  ].join("\n");
}

/** The start of a command that works when pasted into another terminal. */
function commandFor({ name, settings: { home } }: Profile, choice: HomeChoice): string {
  const self = realpathSync(process.argv[1] ?? ".");
  // npm adds folders to PATH that the other terminal will not have.
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.includes("node_modules"));
  const onPath = folders.map((folder) => join(folder, "kerux")).find(existsSync);
  return [
    ...(choice.home || process.env.KERUX_HOME ? [`KERUX_HOME=${shellWord(home.root)}`] : []),
    onPath && realpathSync(onPath) === self ? "kerux" : shellWord(self),
    ...(name === stickyProfile(home.root) ? [] : ["-p", name]),
  ].join(" ");
}
