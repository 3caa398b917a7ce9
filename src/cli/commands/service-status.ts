import { UserError } from "../../base/errors.ts";
import { isLive } from "../../base/node-report.ts";
import { oneLine } from "../../base/text.ts";
import { formatDuration } from "../../base/time.ts";
import { commandFor, manager, staleness } from "../../health/service/installed.ts";
import type { Service, ServiceState } from "../../health/service/types.ts";
import { liveHermesGateway } from "../../hermes/process.ts";
import { isOnThisHost, nodesInHome } from "../../home/node-files.ts";
import { runningGateway } from "../../home/owner.ts";
import { type Home, homeOf, listProfiles } from "../../home/paths.ts";
import { requireHome } from "../context.ts";
import { print, printJson, table } from "../output.ts";
import { chosenHome, chosenServices, lastOutput, type ServiceOptions } from "./service-context.ts";

const OUTPUT_LINES = 20;
const LINE_WIDTH = 200;

interface StatusOptions extends ServiceOptions {
  deep?: boolean;
  full?: boolean;
}

interface Report {
  profile: string;
  running: boolean;
  pid: number | undefined;
  started_at: string | undefined;
  service: { name: string; file: string; system: boolean; state: string; detail: string; enabled: boolean } | undefined;
  /** The gateway that runs is the service's, and was not started by hand. */
  managed: boolean;
  /** In a cluster, those on every host. `pid` and `started_at` are then those of one on this host, if there is any. */
  nodes: { name: string; host: string; pid: number; state: string; leads: boolean }[];
  notes: string[];
  output: string[];
}

export async function status(options: StatusOptions): Promise<void> {
  const { root, profile } = chosenHome(options);
  requireHome({ home: root, profile });
  const profiles: Report[] = [];
  for (const name of options.all ? listProfiles(root) : [profile])
    profiles.push(await examine(homeOf(root, name), options));
  // Among several, a profile that has no service is not expected to run.
  const isWell =
    profiles.some(({ running }) => running) && profiles.every(({ running, service }) => running || !service);
  if (!isWell) process.exitCode = 1;
  if (options.json) printJson({ ok: isWell, profiles });
  else print(profiles.map((report) => describe(report, options)).join("\n\n"));
}

export function list(options: StatusOptions): Promise<void> {
  return status({ ...options, all: true });
}

async function examine(home: Home, { system = false, deep }: StatusOptions): Promise<Report> {
  const [service, ...others] = chosenServices(home, { system });
  const state = service && (await stateOf(service));
  const nodes = nodesInHome(home).filter(isLive);
  const here = nodes.filter(isOnThisHost);
  const own = here.find(({ pid }) => pid === state?.pid) ?? here[0];
  // Another host's node does not make this host's service well.
  const running = own
    ? { pid: own.pid, started_at: new Date(own.startedAt).toISOString() }
    : service && nodes.length > 0
      ? undefined
      : runningGateway(home);
  const hermes = liveHermesGateway(home);
  const isDown = !running && state?.phase !== "stopped";
  const notes = [
    hermes && `A Hermes gateway (pid ${hermes}) is serving this profile.`,
    ...others.map((other) => `${other.name} serves this profile too. Remove one: ${commandFor(other, "uninstall")}`),
    service && staleness(service),
    service &&
      !running &&
      state?.phase === "running" &&
      "The service runs without this profile. `kerux status` says why.",
    service && !running && state?.phase !== "running" && `Start it: ${commandFor(service, "start")}`,
    service && (await manager.advice(service)),
  ];
  return {
    ...{ profile: home.profile, running: !!running, pid: running?.pid, started_at: running?.started_at },
    service: state && {
      ...{ name: service.name, file: service.file, system: service.isSystem },
      ...{ state: state.phase ?? "unknown", detail: state.detail, enabled: state.isEnabled ?? false },
    },
    managed: !!running?.pid && running.pid === state?.pid,
    nodes: nodes.map(({ name, host, pid, state, leads }) => ({ name, host, pid, state, leads })),
    notes: notes.filter((note) => typeof note === "string"),
    output: service && (deep || isDown) ? await lastOutput(service, OUTPUT_LINES) : [],
  };
}

/** The process is still worth showing where the manager cannot be asked. */
async function stateOf(service: Service): Promise<Partial<ServiceState> & { detail: string }> {
  try {
    return await manager.state(service);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { detail: oneLine(error.message) };
  }
}

function describe(report: Report, { full }: StatusOptions): string {
  const { profile, running, pid, started_at, service, managed, nodes, notes, output } = report;
  const isKnown = service?.state !== "unknown";
  const age = started_at ? ` for ${formatDuration(Math.max(0, Date.now() - Date.parse(started_at)))}` : "";
  const how = managed || !isKnown ? "" : ", not started by a service of Kerux's";
  const boot = !isKnown ? "" : service?.enabled ? "; enabled" : "; not enabled, so it does not start at boot";
  const facts = [
    [
      "Gateway",
      !running
        ? "not running"
        : !pid && nodes.length > 0
          ? "running on other hosts"
          : `running${age} (pid ${pid})${how}`,
    ],
    ...nodes.map((node) => [
      "Node",
      `${node.name}: ${node.leads ? "leads" : node.state}, pid ${node.pid} on ${node.host}`,
    ]),
    ["Service", service ? `${service.name}: ${service.detail}${boot}` : "none; `kerux gateway install` makes one"],
    ...(service ? [["File", service.file]] : []),
  ];
  const lines = [...notes, ...output.map((line) => `| ${full ? line : oneLine(line, LINE_WIDTH)}`)];
  return [`Profile ${profile}`, table(facts, "  "), ...lines.map((line) => `  ${line}`)].join("\n");
}
