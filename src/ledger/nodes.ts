import { sql } from "kysely";
import type { Problem } from "../base/findings.ts";
import {
  FORGOTTEN_AFTER,
  FROZEN_AFTER,
  isLive,
  type NodeReport,
  type NodeState,
  type Sighting,
} from "../base/node-report.ts";
import { formatDuration, SECOND } from "../base/time.ts";
import { leadLock } from "../store/cluster.ts";
import { isSqlite } from "../store/dialect.ts";
import type { Db } from "../store/store.ts";

// The table of nodes, which only PostgreSQL has. The server says who lives: by its locks, and by its own clock.

/** A node whose connection broke has its lock back well within this. */
const LOST_AFTER = 5 * SECOND;

/** Held by a node for as long as it serves the profile. */
export const nodeLock = (profile: string, node: string): string => `node/${profile}/${node}`;

const milliseconds = (interval: string) => sql<number>`(extract(epoch from ${sql.raw(interval)}) * 1000)::bigint`;

/** Returns the server's time. */
export async function saveReport(db: Db, profile: string, report: NodeReport): Promise<number> {
  const { rows } = await sql<{ now: number }>`
    insert into nodes (profile, node, at, report) values (${profile}, ${report.name}, now(), ${JSON.stringify(report)})
    on conflict (profile, node) do update set at = excluded.at, report = excluded.report
    returning ${milliseconds("clock_timestamp()")} as now`.execute(db);
  return rows[0]?.now ?? Number.NaN;
}

/** Also forgets those that were lost long ago. Returns whether that node was still listed. */
export async function removeNode(db: Db, profile: string, node: string): Promise<boolean> {
  const { rows } = await sql<{ node: string }>`
    delete from nodes where (profile = ${profile} and node = ${node}) or at < now() - interval '1 day'
    returning node`.execute(db);
  return rows.some((row) => row.node === node);
}

/** The oldest comes first. Empty on SQLite. */
export async function readNodes<Vitals>(db: Db, profile: string): Promise<NodeState<Vitals>[]> {
  if (isSqlite(db)) return [];
  // A node holds all its locks through one connection. None can have reported while the server was down.
  const { rows } = await sql<{ report: string; holder: number | null; lead: number | null; age: number; up: number }>`
    select report, ${milliseconds("now() - at")} as age, ${milliseconds("now() - pg_postmaster_start_time()")} as up,
      (select holders(${nodeLock(profile, "")} || node) limit 1) as holder,
      (select holders(${leadLock(profile)}) limit 1) as lead
    from nodes where profile = ${profile}`.execute(db);
  return rows
    .filter(({ holder, age }) => holder || age < FORGOTTEN_AFTER)
    .map(({ report, holder, lead, age, up }): NodeState<Vitals> => {
      const silentMs = Math.max(0, Math.min(age, up));
      const state = !holder ? "lost" : silentMs < FROZEN_AFTER ? "running" : "frozen";
      return { ...JSON.parse(report), state, silentMs, leads: !!holder && holder === lead };
    })
    .toSorted((a, b) => a.startedAt - b.startedAt);
}

export interface Spread extends Sighting {
  /** The nodes that have it. */
  nodes: string[];
}

/** Each of the live nodes' incidents once, and one for each node that is frozen or lost. */
export function incidentsOfNodes(nodes: readonly NodeState[]): Spread[] {
  const live = nodes.filter(isLive);
  const all = new Map<string, Spread>();
  for (const { name, incidents } of live) {
    for (const incident of incidents) {
      const key = `${incident.finding} ${incident.subject}`;
      const known = all.get(key) ?? { ...incident, count: 0, nodes: [] };
      all.set(key, {
        ...(incident.last_seen > known.last_seen ? incident : known),
        first_seen: Math.min(known.first_seen, incident.first_seen),
        ...{ count: known.count + incident.count, nodes: [...known.nodes, name] },
      });
    }
  }
  const placed = (each: Spread): Spread =>
    each.nodes.length === live.length ? each : { ...each, evidence: onNodes(each.nodes, each.evidence) };
  return [...nodes.flatMap(silenceOf), ...Array.from(all.values(), placed)];
}

export const onNodes = (names: readonly string[], evidence: string): string => `On ${names.join(", ")}: ${evidence}`;

function silenceOf({ name, host, pid, at, state, silentMs }: NodeState): Spread[] {
  if (state === "running" || silentMs < LOST_AFTER) return [];
  const who = `pid ${pid} on ${host}`;
  const silence = formatDuration(Math.round(silentMs / SECOND) * SECOND);
  const problem: Omit<Problem, "subject"> =
    state === "lost"
      ? { finding: "cluster.node_lost", evidence: `${who} fell silent ${silence} ago, and did not stop cleanly.` }
      : { finding: "gateway.frozen", evidence: `${who} is still connected, and has not reported for ${silence}.` };
  return [{ ...problem, subject: name, count: 1, first_seen: at, last_seen: at + silentMs, nodes: [name] }];
}
