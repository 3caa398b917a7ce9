import { sql } from "kysely";
import { UserError } from "../../base/errors.ts";
import { isLive, type NodeState } from "../../base/node-report.ts";
import { plural } from "../../base/text.ts";
import { formatDuration, SECOND, sleep } from "../../base/time.ts";
import { isChangeOfUrl } from "../../health/status.ts";
import { readSigns, type Vitals } from "../../health/vitals.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { ignoredDatabaseUrl, isClustered } from "../../home/ledger-review.ts";
import { nodesInHome } from "../../home/node-files.ts";
import { incidentsOfNodes, readNodes } from "../../ledger/nodes.ts";
import { leadLock } from "../../store/cluster.ts";
import { readLedger } from "../../store/open.ts";
import type { Db } from "../../store/store.ts";
import { ifAny } from "../evidence/quote.ts";
import type { Check, Observation } from "../types.ts";

const LARGEST_SKEW = 2 * SECOND;
/** A lead that moves, and a change of the settings, reach every node's report within this. */
const SETTLING = 3 * SECOND;

export const clusterNodes: Check = {
  name: "nodes",
  ids: [
    ...(["cluster.node_lost", "gateway.frozen", "cluster.no_lead", "cluster.local_state"] as const),
    ...(["cluster.settings_differ", "cluster.versions_differ", "cluster.clock_differs"] as const),
  ],
  async run({ home, name }, skip) {
    if (!isClustered(home)) return [];
    const look = async (db: Db): Promise<Observation[]> => {
      const nodes = await readNodes<Vitals>(db, name);
      return [...judgeNodes(nodes), ...(await judgeLead(db, name, nodes.filter(isLive)))];
    };
    try {
      const found = await readLedger(ledgerOf(home), async (db) => {
        const first = await look(db);
        if (!first.some(({ id, severity }) => !severity && PASSING.includes(id))) return first;
        await sleep(SETTLING);
        return look(db);
      });
      return found ?? [];
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      skip("PostgreSQL cannot be asked, so the nodes are judged by their reports in the home");
      return judgeNodes(nodesInHome(home));
    }
  },
};

const PASSING: readonly string[] = ["cluster.no_lead", "cluster.settings_differ"];

async function judgeLead(db: Db, profile: string, live: NodeState[]): Promise<Observation[]> {
  if (live.some(({ leads }) => leads)) return [];
  const found = { id: "cluster.no_lead", subject: profile } as const;
  if (live.length === 0) {
    const remedy = `If it is meant to run, start a node: kerux -p ${profile} gateway run`;
    return [{ ...found, evidence: [`No node serves profile ${profile}`], remedy, severity: "info" }];
  }
  const { rows } = await sql<{ pid: number }>`select holders(${leadLock(profile)}) as pid`.execute(db);
  const holder = rows[0] ? `The server's process ${rows[0].pid} holds its lock` : "Nobody holds its lock";
  return [{ ...found, evidence: [`${plural(live.length, "node")} serve it, and none leads. ${holder}`] }];
}

export function judgeNodes(nodes: NodeState<Vitals>[]): Observation[] {
  const live = nodes.filter(isLive);
  const silent = incidentsOfNodes(nodes)
    .filter(({ finding }) => finding === "cluster.node_lost" || finding === "gateway.frozen")
    .map(
      ({ finding, subject, evidence }): Observation => ({
        id: finding,
        subject,
        evidence: [`${subject}: ${evidence}`],
      }),
    );

  const sections = [...new Set(live.flatMap(({ settings }) => Object.keys(settings)))];
  // Another version has other defaults, which would pass for other settings.
  const peers = groups(live, ({ version }) => version);
  const settings = [...peers.values()].flatMap((same) =>
    sections.flatMap((section) => {
      const sides = [...groups(same, (node) => node.settings[section] ?? "").values()];
      return sides.length > 1 ? [`${section} differs: ${sides.map(namesOf).join(" | ")}`] : [];
    }),
  );
  const versions = groups(live, ({ version, nodeVersion }) => `Kerux ${version} on Node ${nodeVersion.split(".")[0]}`);
  const clocks = live
    .filter(({ clockAhead = 0 }) => Math.abs(clockAhead) > LARGEST_SKEW)
    .map(({ name, clockAhead = 0 }) => {
      const skew = formatDuration(Math.round(Math.abs(clockAhead) / SECOND) * SECOND);
      return `${name} is ${skew} ${clockAhead > 0 ? "ahead of" : "behind"} the database's clock`;
    });
  const of = (id: Observation["id"], evidence: string[]): Observation[] => ifAny(id, "nodes", evidence);
  return [
    ...silent,
    ...of("cluster.settings_differ", settings),
    ...of(
      "cluster.versions_differ",
      versions.size > 1 ? Array.from(versions, ([what, same]) => `${what}: ${namesOf(same)}`) : [],
    ),
    ...of("cluster.clock_differs", clocks),
    ...of("cluster.local_state", live.length > 0 ? [...live.map(describeNode), ...whatIsLocal(live)] : []),
  ];
}

function describeNode({ name, pid, host, leads }: NodeState): string {
  return `${name} is pid ${pid} on ${host}${leads ? ", and leads" : ""}`;
}

function whatIsLocal(live: NodeState<Vitals>[]): string[] {
  const servers = live.flatMap(({ vitals }) => vitals.mcp ?? []).filter(({ transport }) => transport === "stdio");
  const names = [...new Set(servers.map(({ name }) => name))].join(", ");
  return [
    "Background processes, shells, browsers and files outside the home stay on the node that made them",
    `Each node runs its own copy of every stdio MCP server${names && `: ${names}`}`,
  ];
}

const namesOf = (nodes: readonly NodeState[]): string => nodes.map(({ name }) => name).join(", ");

function groups<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const all = new Map<string, T[]>();
  for (const item of items) all.set(keyOf(item), [...(all.get(keyOf(item)) ?? []), item]);
  return all;
}

export const ownDatabaseUrl: Check = {
  name: "database.url",
  ids: ["cluster.url_ignored", "cluster.url_changed"],
  async run(profile) {
    const reading = profile.reading();
    const ignored = "settings" in reading && ignoredDatabaseUrl(reading.settings);
    // The ledger that this process reads may not be the gateway's, so it is asked through the home.
    const gateway = profile.kerux();
    const signs = gateway && (await readSigns(profile.home, gateway.pid, () => true));
    const changed = signs?.vitals?.unstored.filter(isChangeOfUrl).map(({ evidence }) => evidence) ?? [];
    return [
      ...ifAny("cluster.url_ignored", "database.url", ignored ? [ignored] : []),
      ...ifAny("cluster.url_changed", "database.url", changed),
    ];
  },
};
