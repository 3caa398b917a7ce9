import type { Generated } from "kysely";

// Times are milliseconds since the epoch. Outside text is stored as JSON or as bytes, because the
// SQLite driver cuts a string at its first NUL and PostgreSQL refuses one.

export type TurnKind = "agent" | "deliver_only";
export type TurnState = "queued" | "running" | "waiting" | "answered" | "parked" | "cancelled";
export type PartState = "owed" | "sent" | "parked" | "cancelled";

/** Shared by turns and outbox parts, which wait and retry by the same rules. */
interface Scheduled {
  /** When it may next run. Null while it runs, stands behind another, or has ended. */
  due_at: number | null;
  /** After this it is parked. */
  deadline: number;
  attempts: number;
  /** When its current run of failures began. */
  failing_since: number | null;
  /** 1 while it waits for the operator, so that a settings change wakes it. */
  needs_setup: number;
  /** Why it waits or is parked. */
  reason: string | null;
}

export interface TurnsTable extends Scheduled {
  id: string;
  /** Order of arrival. A retry moves the turn to the end. */
  position: number;
  profile: string;
  source: string;
  route: string;
  kind: TurnKind;
  conversation: string;
  parent_id: string | null;
  /** The sender's own id for the message. */
  delivery_id: string;
  state: TurnState;
  /** Raised by each claim and checked by every later write. */
  epoch: number;
  /** How often the process died under this turn since it last made progress. */
  crashes: number;
  /** How often it was brought back after being parked or cancelled. */
  retries: number;
  received_at: number;
  finished_at: number | null;
}

/** Apart from the turn, whose row is rewritten at every change of state. */
export interface ContentsTable {
  turn_id: string;
  /** The body as it arrived. */
  payload: Uint8Array;
  /** JSON: what the source made of it. */
  request: string;
}

export interface KeysTable {
  profile: string;
  source: string;
  route: string;
  key: string;
  turn_id: string;
  expires_at: number;
}

export interface StepsTable {
  id: Generated<number>;
  turn_id: string;
  at: number;
  type: string;
  /** JSON. */
  data: string;
}

export interface OutboxTable extends Scheduled {
  id: Generated<number>;
  turn_id: string;
  profile: string;
  /** Which of the turn's targets, and which piece of the reply, counted from 0 and 1. */
  target_index: number;
  part: number;
  part_count: number;
  /** Parts of one lane, usually a chat, go out in order. */
  lane: string;
  /** JSON, both. */
  target: string;
  body: string;
  state: PartState;
  sent_at: number | null;
}

export interface IncidentsTable {
  id: Generated<number>;
  profile: string;
  finding: string;
  subject: string;
  evidence: string;
  count: number;
  first_seen: number;
  last_seen: number;
  resolved_at: number | null;
}

export interface Tables {
  turns: TurnsTable;
  contents: ContentsTable;
  turn_keys: KeysTable;
  steps: StepsTable;
  outbox: OutboxTable;
  incidents: IncidentsTable;
}
