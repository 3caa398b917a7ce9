import type { Examination, Outcome } from "../../doctor/worker/protocol.ts";

export type { FindingKey, Offer, Proposal, ShownFinding } from "../../doctor/worker/protocol.ts";

export interface RepairOutcome extends Outcome {
  /** In backticks. */
  undoCommand: string;
}

export interface DoctorState {
  /** The last examination that finished. */
  report?: (Examination & { at: number; deep: boolean }) | undefined;
  running?: { deep: boolean; progress: string } | undefined;
  /** Why the last one did not finish. */
  error?: string | undefined;
}
