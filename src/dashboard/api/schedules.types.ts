import type { Paged } from "./lists.types.ts";

export interface JobRow {
  id: string;
  name: string;
  state: string;
  enabled: boolean;
  schedule: string;
  nextAt: number | undefined;
  lastAt: number | undefined;
  /** `ok`, `error` or `delivery_failed`. */
  lastStatus: string | null;
  lastError: string | undefined;
  lastDeliveryError: string | undefined;
  /** Why it cannot run. */
  problem: string | null;
  warnings: string[];
}

export interface JobList {
  jobs: Paged<JobRow>;
  /** Why no job fires. */
  faults: string[];
}

export interface JobDetail extends JobRow {
  prompt: string | undefined;
  script: string | undefined;
  deliver: string;
  skills: string | undefined;
  model: string | undefined;
  /** Such as "2 of 5". */
  repeats: string | undefined;
  faults: string[];
}

export interface RunRow {
  turn_id: string;
  job_id: string;
  name: string;
  trigger: string;
  at: number;
  ms: number | undefined;
  status: "queued" | "running" | "waiting" | "ok" | "error" | "cancelled" | "skipped";
  reason: string | null;
  missed: string | null;
  delivery: "delivered" | "owed" | "failed" | "silent" | "local" | null;
  delivery_error: string | null;
}

export interface RunList {
  runs: RunRow[];
  offset: number;
  size: number;
  hasMore: boolean;
}
