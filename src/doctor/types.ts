import { UserError } from "../base/errors.ts";
import type { FindingId, Severity } from "../base/findings.ts";
import type { Install } from "./evidence/install.ts";
import type { ProfileEvidence } from "./evidence/profile.ts";

/** What a check found. The runner fills in the rest from the catalogue. */
export interface Observation {
  id: FindingId;
  /** Tells it from others of its id, and is the same in the next run. */
  subject: string;
  /** Each line starts with its source, where it has one. */
  evidence: string[];
  severity?: Severity | undefined;
  /** In place of the catalogue's, when the exact command is known. */
  remedy?: string | undefined;
  repair?: Repair | undefined;
}

/** A repair is a value. The runner shows it, backs `files` up, applies it, checks again and rolls back on failure. */
export interface Repair {
  summary: string;
  files: string[];
  /** `restart` runs only with --restart. `salvage` leaves the fault in place, and saves what it can beside it. */
  kind?: "restart" | "salvage";
  diff?(): string;
  /** Why it is not safe now, and what to stop. */
  obstacle?(): Promise<string | undefined>;
  /** May return something that the operator should know. If it throws, it has changed nothing. */
  apply(): Promise<string | undefined>;
}

/** A check could not run, or could run only in part. The message says why. */
export class NotChecked extends UserError {}

/** Notes a part that could not be checked, while the rest goes on. */
export type Skip = (why: string) => void;

interface CheckOf<Evidence> {
  name: string;
  ids: readonly FindingId[];
  /** Its work blocks the thread, so it runs after the probes, whose time limits it would spoil. */
  blocking?: true;
  /** Checks only read. */
  run(evidence: Evidence, skip: Skip): Observation[] | Promise<Observation[]>;
}

/** Runs for each profile. */
export type Check = CheckOf<ProfileEvidence>;

/** Runs once, for what the profiles share. */
export type InstallCheck = CheckOf<Install>;

export interface Finding extends Observation {
  severity: Severity;
  title: string;
  remedy: string;
  /** Undefined for what the profiles share. */
  profile: string | undefined;
  check: string;
  /** The finding that this one is folded under. It is then only `info`. */
  foldedUnder?: Finding;
  fixed?: boolean;
  /** What became of the repair. */
  repairNote?: string | undefined;
}

export interface Skipped {
  check: string;
  profile: string | undefined;
  reason: string;
  /** The check itself has a bug. */
  crashed?: true;
}

export interface Report {
  findings: Finding[];
  ran: { check: string; profile: string | undefined }[];
  skipped: Skipped[];
}

export interface Scope {
  root: string;
  /** All of them when undefined. */
  profile?: string | undefined;
  deep: boolean;
  offline: boolean;
  wants(id: FindingId): boolean;
}
