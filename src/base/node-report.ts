import type { Problem } from "./findings.ts";

export interface Sighting extends Problem {
  count: number;
  first_seen: number;
  last_seen: number;
}

/** What a node of a cluster says of itself, for one profile. Times are by its own clock. */
export interface NodeReport<Vitals = unknown> {
  name: string;
  host: string;
  pid: number;
  version: string;
  nodeVersion: string;
  at: number;
  startedAt: number;
  /** Its start is over. */
  isUp: boolean;
  leads: boolean;
  /** How far its clock is ahead of the database server's, in milliseconds. Absent until that is measured. */
  clockAhead?: number | undefined;
  /** A digest of each section of its settings. */
  settings: Record<string, string>;
  /** Those that it was set to listen on, which tell it from the other nodes of its host. */
  ports: number[];
  webhookUrl?: string | undefined;
  incidents: Sighting[];
  /** When each outside thing that can have an incident last worked for it, by the incident's subject. */
  cleared: Record<string, number>;
  vitals: Vitals;
}

export interface NodeState<Vitals = unknown> extends NodeReport<Vitals> {
  /** A frozen node holds its lock, and has stopped reporting. A lost one holds none, and has not said that it stops. */
  state: "running" | "frozen" | "lost";
  /** For how long it has not reported, although it could have. */
  silentMs: number;
}

/** A node reports every 2 s. */
export const FROZEN_AFTER = 10_000;
/** A lost node is listed for an hour. */
export const FORGOTTEN_AFTER = 3_600_000;

export const isLive = ({ state }: NodeState): boolean => state !== "lost";
