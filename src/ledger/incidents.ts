import { CATALOGUE, type FindingId, type Problem } from "../base/findings.ts";
import type { Sighting } from "../base/node-report.ts";
import { oneLine } from "../base/text.ts";
import type { Db } from "../store/store.ts";
import { incidentsOfNodes, readNodes } from "./nodes.ts";

export interface Incident extends Sighting {
  title: string;
  remedy: string;
  /** In a cluster, the nodes that have it. Absent for what is true of the ledger itself. */
  nodes?: string[];
}

/** Opens the incident, or counts one more sighting of it. */
export async function raiseIncident(tx: Db, profile: string, problem: Problem): Promise<void> {
  const { finding, subject } = problem;
  const seen = { evidence: oneLine(problem.evidence), last_seen: Date.now() };
  await tx
    .insertInto("incidents")
    .values({ profile, finding, subject, count: 1, first_seen: seen.last_seen, ...seen })
    .onConflict((conflict) =>
      conflict
        .columns(["profile", "finding", "subject"])
        .where("resolved_at", "is", null)
        .doUpdateSet((eb) => ({ ...seen, count: eb("incidents.count", "+", 1) })),
    )
    .execute();
}

export async function resolveIncident(tx: Db, profile: string, finding: FindingId, subject: string): Promise<void> {
  await tx
    .updateTable("incidents")
    .set({ resolved_at: Date.now() })
    .where((eb) => eb.and({ profile, finding, subject }))
    .where("resolved_at", "is", null)
    .execute();
}

export function explained<T extends Problem>(problem: T): T & { title: string; remedy: string } {
  // A newer node may know findings that this one does not.
  const { title = problem.finding, remedy = "Upgrade this Kerux, which does not know it." } =
    CATALOGUE[problem.finding] ?? {};
  return { ...problem, title, remedy };
}

/** The table's, and in a cluster also those of the nodes, whose reports hold them so that they end with their node. */
export async function openIncidents(db: Db, profile: string): Promise<Incident[]> {
  const [stored, nodes] = await Promise.all([storedIncidents(db, profile), readNodes(db, profile)]);
  return [...incidentsOfNodes(nodes).map(explained), ...stored];
}

export async function storedIncidents(db: Db, profile: string, only?: FindingId): Promise<Incident[]> {
  const rows = await db
    .selectFrom("incidents")
    .selectAll()
    .where((eb) => eb.and({ profile, ...(only && { finding: only }) }))
    .where("resolved_at", "is", null)
    .execute();
  return rows.map((row) => explained({ ...row, finding: row.finding as FindingId }));
}
