import type { Paged, Remark } from "./lists.types.ts";

export interface RouteRow {
  name: string;
  /** `open`, or why it is shut. */
  state: string;
  origin: string;
  url: string;
  description: string | undefined;
  /** The start of it. */
  prompt: string;
  events: string[];
  skills: string[];
  deliver: string | undefined;
  /** Why it is shut, or what its events will meet. */
  notices: Remark[];
}

export interface RouteList {
  routes: Paged<RouteRow>;
  /** What holds for all of them. */
  notices: Remark[];
}

export interface RouteDetail extends RouteRow {
  /** As YAML, masked. */
  written: string;
  pending: number;
  parked: number;
  hasScript: boolean;
  sample: { event: string; payload: string } | undefined;
}

export interface PlannedRun {
  profile: string;
  system: string;
  prompt: string;
  skills: ({ name: string; characters: number } | { name: string; problem: string })[];
  tools: string[];
}

export type DryRunView =
  | { kind: "ignored"; reason: string }
  | {
      kind: "planned";
      conversation: string | undefined;
      coalesceKey: string | undefined;
      job: string | undefined;
      panel: { profiles: string[]; quorum: number } | undefined;
      targets: string[];
      notices: string[];
      problems: string[];
      message: string;
      runs: PlannedRun[];
    };
