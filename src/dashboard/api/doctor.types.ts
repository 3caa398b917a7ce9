import type { Examination } from "../../doctor/worker/protocol.ts";

export type { FindingKey, Offer, Outcome, Proposal, ShownFinding } from "../../doctor/worker/protocol.ts";

export interface DoctorState {
  /** The last examination that finished. */
  report?: (Examination & { at: number; deep: boolean }) | undefined;
  running?: { deep: boolean; progress: string } | undefined;
  /** Why the last one did not finish. */
  error?: string | undefined;
}
