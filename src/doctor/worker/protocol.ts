import type { FindingId, Severity } from "../../base/findings.ts";

/** Tells a finding from all others, and is the same in the next examination. */
export interface FindingKey {
  id: FindingId;
  subject: string;
  /** Absent for what the profiles share. */
  profile?: string | undefined;
}

export interface ShownFinding extends FindingKey {
  severity: Severity;
  title: string;
  cause: string;
  evidence: string[];
  remedy: string;
  repair: { files: string[] } | undefined;
  /** What is folded under it. */
  related: { id: FindingId; title: string; evidence: string[] }[];
}

export interface Examination {
  /** Worst first. */
  findings: ShownFinding[];
  /** How many more there are. */
  more: number;
  /** Each names its checks and says why. */
  notChecked: string[];
  verdict: string;
  passed: string;
}

/** A repair as it is shown. `seal` stands for exactly this summary and diff. */
export interface Offer {
  summary: string;
  diff: string | undefined;
  files: string[];
  restarts: boolean;
  seal: string;
}

export type Proposal = { offer: Offer } | { refusal: string };

export interface Outcome {
  fixed: boolean;
  note: string;
  /** The folder. */
  backups: string | undefined;
}

export interface Jobs {
  examine: { asked: { deep: boolean }; answer: Examination };
  propose: { asked: { finding: FindingKey; deep: boolean }; answer: Proposal };
  repair: { asked: { finding: FindingKey; deep: boolean; seal: string }; answer: Outcome };
}

export type Request = { [Job in keyof Jobs]: { job: Job; root: string } & Jobs[Job]["asked"] }[keyof Jobs];

export type Reply = { progress: string } | { answer: unknown } | { error: string };
