import { rootCause, UserError } from "../base/errors.ts";
import type { Problem } from "../base/findings.ts";
import { describeDatabase } from "../base/network.ts";
import { isLive, type NodeState } from "../base/node-report.ts";
import { isMalformed } from "../base/sqlite.ts";
import { ledgerOf } from "../home/ledger-place.ts";
import { isClustered } from "../home/ledger-review.ts";
import { nearestWebhookUrl, nodesInHome } from "../home/node-files.ts";
import { soleGateway } from "../home/owner.ts";
import type { Home } from "../home/paths.ts";
import { type Backlog, countBacklog } from "../ledger/inbox.ts";
import { explained, type Incident, storedIncidents } from "../ledger/incidents.ts";
import { keyOf } from "../ledger/monitor.ts";
import { incidentsOfNodes, readNodes } from "../ledger/nodes.ts";
import { isSqlite } from "../store/dialect.ts";
import type { Db } from "../store/store.ts";
import { oldestWork, type Unfinished } from "./backlog.ts";
import { workLeftBehind } from "./left-behind.ts";
import { jointVitals, readSigns, type Vitals } from "./vitals.ts";

export interface ProfileStatus {
  name: string;
  ok: boolean;
  running: boolean;
  /** It runs, and shows no sign of life. */
  frozen: boolean;
  /** There is unfinished work, and no gateway. */
  stranded: boolean;
  pid: number | undefined;
  webhook_url: string | undefined;
  backlog: Backlog;
  oldest: Unfinished | undefined;
  incidents: Incident[];
  /** Undefined without a gateway. */
  vitals: Vitals | undefined;
  /** Empty on SQLite. In a cluster, the process that is described above is the one that leads. */
  nodes: NodeState<Vitals>[];
}

type Processes = Pick<ProfileStatus, "running" | "frozen" | "pid" | "webhook_url" | "vitals" | "nodes" | "incidents">;

/**
 * All that is known of a profile's health, as seen from any process.
 * @param ledger undefined where there is none yet, or why it cannot be read.
 * @param fault why it cannot be written, where opening it has shown that.
 */
export async function readStatus(home: Home, ledger: Db | Error | undefined, fault?: Problem): Promise<ProfileStatus> {
  const db = ledger instanceof Error ? undefined : ledger;
  const address = ledger instanceof Error ? addressOf(home) : undefined;
  const isCluster = db ? !isSqlite(db) : !!address;
  // A gateway that started before database.url was set is still there.
  const processes = isCluster && !soleGateway(home) ? await lookAtNodes(home, db) : await lookAtGateway(home);
  const backlog = db ? await countBacklog(db, home.profile) : { queued: 0, running: 0, waiting: 0, owed: 0, parked: 0 };
  const left = db && isCluster ? await workLeftBehind(ledgerOf(home)) : undefined;
  const all = [
    ...(ledger instanceof Error ? [seenNow(unreadable(ledger, address))] : []),
    ...[fault, left].flatMap((problem) => (problem ? [seenNow(problem)] : [])),
    ...processes.incidents,
    ...(db ? await storedIncidents(db, home.profile) : []),
  ];
  const incidents = [...new Map(all.map((incident) => [keyOf(incident), incident])).values()];
  const { running, frozen, pid, webhook_url, vitals, nodes } = processes;
  const stranded = !running && Object.values(backlog).some((count) => count > 0);
  return {
    ...{ name: home.profile, ok: incidents.length === 0 && !stranded, running, frozen, stranded },
    ...{ pid, webhook_url, backlog, incidents, vitals, nodes },
    oldest: db && (await oldestWork(db, home.profile))[0],
  };
}

async function lookAtGateway(home: Home): Promise<Processes> {
  const holder = soleGateway(home);
  const { vitals, frozen } = holder ? await readSigns(home, holder.pid, () => !!soleGateway(home)) : NO_SIGNS;
  const gateway = vitals || frozen ? soleGateway(home) : undefined;
  return {
    ...{ running: !!gateway, frozen: !!frozen, pid: gateway?.pid, webhook_url: gateway?.webhook_url },
    ...{ vitals, nodes: [], incidents: [...(vitals?.unstored ?? []), ...(frozen ? [frozen] : [])].map(seenNow) },
  };
}

/** While PostgreSQL is away, the copies of their reports in the home have to do. */
async function lookAtNodes(home: Home, db: Db | undefined): Promise<Processes> {
  const listed = db ? await readNodes<Vitals>(db, home.profile) : [];
  // So too for a node that still uses the database that was set before.
  const isMissing = (node: NodeState<Vitals>): boolean =>
    isLive(node) && node.vitals.unstored.some(isChangeOfUrl) && listed.every(({ name }) => name !== node.name);
  const nodes = [...listed, ...nodesInHome<Vitals>(home).filter((node) => !db || isMissing(node))];
  const live = nodes.filter(isLive);
  const vitals = jointVitals(live);
  return {
    ...{ running: live.length > 0, frozen: live.length > 0 && live.every(({ state }) => state === "frozen") },
    ...{ pid: vitals?.pid, webhook_url: nearestWebhookUrl(live), vitals, nodes },
    incidents: incidentsOfNodes(nodes).map(explained),
  };
}

function addressOf(home: Home): string | undefined {
  try {
    const { url } = ledgerOf(home);
    return url && describeDatabase(url);
  } catch (error) {
    // That the setting is at fault is then what the caller has been told.
    if (error instanceof UserError) return isClustered(home) ? "database.url" : undefined;
    throw error;
  }
}

export const isChangeOfUrl = ({ finding }: Problem): boolean => finding === "cluster.url_changed";

const NO_SIGNS = { vitals: undefined, frozen: undefined };

/** @param address that of PostgreSQL, if the ledger is there. */
function unreadable(error: Error, address: string | undefined): Problem {
  const evidence = error.message;
  if (address) return { finding: "storage.unreachable", subject: address, evidence };
  return {
    finding: isMalformed(rootCause(error)) ? "storage.corrupt" : "storage.unavailable",
    subject: "kerux.db",
    evidence,
  };
}

function seenNow(problem: Problem): Incident {
  return { ...explained(problem), count: 1, first_seen: Date.now(), last_seen: Date.now() };
}
