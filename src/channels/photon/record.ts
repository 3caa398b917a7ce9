import type { FindingId } from "../../base/findings.ts";
import { formatDuration } from "../../base/time.ts";
import type { RunInfo } from "../../home/owner.ts";
import { type Cursor, readCursor } from "../../ledger/cursors.ts";
import type { Db } from "../../ledger/types.ts";
import type { Setup } from "./project.ts";

// What the gateway writes down about its streams, and how a reader in another process judges that.

export const HEALTH_CURSOR = "photon.health";

export interface LineHealth {
  id: string;
  number?: string | undefined;
  /** `live` needs a frame on the stream itself and a finished catch-up. */
  state: "connecting" | "live" | "down";
  heardAt?: number;
  caughtUpAt?: number;
  messageAt?: number;
  sequence?: number | undefined;
  reconnects: number;
  fault?: StreamFault | undefined;
}

export interface StreamFault {
  finding: FindingId;
  evidence: string;
}

export interface HealthRecord {
  project: string;
  /** The record is renewed three times within this. */
  timeoutMs: number;
  /** Where a line that has no stored position begins. */
  startedAt: number;
  lines: LineHealth[];
  /** Why the lines are not known. */
  fault?: StreamFault | undefined;
  /** When Photon last refused the stored position. */
  gapAt?: number | undefined;
  isClosed?: true;
}

export interface Verdict {
  state: "live" | "connecting" | "down" | "stale" | "stopped" | "off";
  /** Why it is not live. */
  reason?: string;
  finding?: FindingId;
}

export function readHealth(db: Db, profile: string): Promise<Cursor<HealthRecord> | undefined> {
  return readCursor<HealthRecord>(db, profile, HEALTH_CURSOR);
}

export function faultsIn({ fault, lines }: HealthRecord): StreamFault[] {
  return [fault, ...lines.map((line) => line.fault)].filter((each) => each !== undefined);
}

/** A record counts only if it is fresh, and the gateway that is running now wrote it for this project. */
export function judge(setup: Setup, gateway: RunInfo | undefined, stored: Cursor<HealthRecord> | undefined): Verdict {
  const isCurrent = !!stored && !stored.value.isClosed && stored.updatedAt >= Date.parse(gateway?.started_at ?? "");
  // The gateway may have its credentials from a service's environment, which this process does not see.
  if (isCurrent && (setup.kind !== "ready" || setup.project.id === stored.value.project)) return judgeRecord(stored);
  if (setup.kind === "off") return { state: "off", reason: setup.why };
  if (setup.kind === "broken") return { state: "down", reason: setup.why, finding: "photon.credentials_invalid" };
  return gateway
    ? { state: "connecting", reason: "The gateway has not opened the stream. `kerux status` shows any cause." }
    : { state: "stopped", reason: "No gateway is running. Start it with `kerux gateway run`." };
}

function judgeRecord({ value: record, updatedAt }: Cursor<HealthRecord>): Verdict {
  const age = Date.now() - updatedAt;
  if (age > record.timeoutMs) {
    const reason = `The gateway has recorded nothing about the stream for ${formatDuration(age)}. It hangs, or cannot write the ledger.`;
    return { state: "stale", reason, finding: "photon.stream_down" };
  }
  const [fault] = faultsIn(record);
  if (fault) return { state: "down", reason: fault.evidence, finding: fault.finding };
  return record.lines.length > 0 && record.lines.every(({ state }) => state === "live")
    ? { state: "live" }
    : { state: "connecting", reason: "The stream has yet to catch up and to give a heartbeat." };
}
