import type { FindingId, Problem } from "../base/findings.ts";
import type { Store } from "../store/store.ts";

export const STORAGE_FINDINGS: readonly FindingId[] = ["storage.unavailable", "storage.unreachable", "storage.corrupt"];

/** Why the ledger cannot be written, if it cannot. */
export function storageProblem({ fault, isDamaged, cluster }: Store): Problem | undefined {
  if (!fault) return undefined;
  if (cluster) return { finding: "storage.unreachable", subject: cluster.address, evidence: fault };
  return { finding: isDamaged ? "storage.corrupt" : "storage.unavailable", subject: "kerux.db", evidence: fault };
}
