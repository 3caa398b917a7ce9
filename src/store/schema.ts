import type { Generated } from "kysely";

// Times are milliseconds since the epoch. Outside text is stored as JSON or as bytes, because the
// SQLite driver cuts a string at its first NUL and PostgreSQL refuses one.

export type TurnKind = "agent" | "script" | "deliver_only" | "command";
export type TurnState = "queued" | "running" | "waiting" | "answered" | "parked" | "failed" | "cancelled";
export type PartState = "owed" | "sent" | "parked" | "cancelled";

/** Shared by turns and outbox parts, which wait and retry by the same rules. */
interface Scheduled {
  /** Who works on it: "" for the gateway, else one terminal chat. */
  runner: string;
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
  /** The turn that delegated this one, or that posted this message. */
  parent_id: string | null;
  /** 1 when a caller or a parent turn is told how it ends. It then fails where another would be parked. */
  awaited: number;
  /** The session's key, from its first step on. */
  session: string | null;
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
  /** "" for history that no turn made. */
  turn_id: string;
  at: number;
  type: string;
  /** JSON. */
  data: string;
  /** The key of the session whose history it is part of. */
  session: string | null;
  /** JSON: the bulk of a prompt, which the session's later turns do not read. */
  setup: string | null;
}

export interface SessionsTable {
  /** Profile and id, since a cloned profile brings the same ids. */
  key: string;
  profile: string;
  id: string;
  source: string;
  /** The conversation whose next message goes here. Null once there is none. */
  conversation: string | null;
  /** The key of the session that it was delegated or branched from, or that it continues. */
  parent: string | null;
  title: string | null;
  /** The last one that replied. */
  model: string | null;
  started_at: number;
  active_at: number;
  ended_at: number | null;
  end_reason: string | null;
  messages: number;
  tool_calls: number;
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  /** JSON: its to-do list, approvals and model choice. */
  state: string;
}

/** What a waiting turn has asked its user. */
export interface QuestionsTable {
  id: string;
  turn_id: string;
  profile: string;
  /** Where it was asked. A child turn asks in its parent's conversation. */
  conversation: string;
  kind: "approval" | "clarify";
  /** JSON, both. */
  content: string;
  answer: string | null;
  asked_at: number;
  expires_at: number;
  /** When it was answered, or was found to have expired. */
  closed_at: number | null;
}

/** A channel's place in its stream, and whatever else it must remember. */
export interface CursorsTable {
  profile: string;
  name: string;
  /** JSON. */
  value: string;
  updated_at: number;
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

export interface BoardsTable {
  slug: string;
  /** JSON: its name, description and default folder. */
  details: string;
  /** 1 for the board that is meant when none is named. */
  is_current: number;
}

export interface TasksTable {
  id: string;
  /** Order of creation. */
  position: Generated<number>;
  board: string;
  status: "triage" | "todo" | "scheduled" | "ready" | "running" | "blocked" | "review" | "done" | "archived";
  assignee: string | null;
  priority: number;
  /** JSON: its creator's idempotency key. */
  key: string | null;
  /** Its runs that have failed in a row. */
  failures: number;
  /** The profile whose run reached the failure limit, until someone deals with it. */
  gave_up_by: string | null;
  /** A digest of what it was imported from. */
  imported: string | null;
  created_at: number;
  /** When its status or assignee last changed. */
  moved_at: number;
  started_at: number | null;
  completed_at: number | null;
  /** JSON: its text, workspace, limits and result. */
  details: string;
}

export interface TaskLinksTable {
  parent_id: string;
  child_id: string;
}

export interface TaskRunsTable {
  id: Generated<number>;
  task_id: string;
  profile: string | null;
  /** Null for a run that was imported, or done by hand. */
  turn_id: string | null;
  started_at: number;
  /** When its task's `max_runtime_seconds` is over. Set once its worker has begun. */
  expires_at: number | null;
  ended_at: number | null;
  outcome: string | null;
  /** JSON: its summary, metadata and error. */
  report: string;
}

/** A task's history, comments included. */
export interface TaskEventsTable {
  id: Generated<number>;
  task_id: string;
  at: number;
  kind: string;
  /** JSON. */
  payload: string;
  imported: number;
}

/** A chat that is told when a task is done or blocked. */
export interface TaskSubscriptionsTable {
  /** Whose gateway tells it. */
  profile: string;
  task_id: string;
  /** JSON. */
  target: string;
  /** The last of the task's events that has been seen to. */
  seen_event: number;
}

/** What a tool call that changed the board returned, so that repeating it changes nothing. */
export interface TaskCallsTable {
  turn_id: string;
  number: number;
  at: number;
  /** JSON. */
  result: string;
}

/** What one gateway did for a profile in one minute. A minute with no row is one in which it did not run. */
export interface SamplesTable {
  /** The minute's start. */
  at: number;
  profile: string;
  node: string;
  /** Tells which profiles share one process, and so its memory. */
  pid: number;
  answered: number;
  /** Parked or failed. */
  failed: number;
  /** From receipt to answer, in milliseconds: of all that were answered, and of the slowest. */
  latency_sum: number;
  latency_max: number;
  input_tokens: number;
  output_tokens: number;
  /** The highest that was seen, both: the wait of unfinished work in milliseconds, and resident bytes. */
  queue_age: number;
  memory: number;
}

export interface Tables {
  turns: TurnsTable;
  contents: ContentsTable;
  turn_keys: KeysTable;
  steps: StepsTable;
  outbox: OutboxTable;
  incidents: IncidentsTable;
  sessions: SessionsTable;
  questions: QuestionsTable;
  cursors: CursorsTable;
  boards: BoardsTable;
  tasks: TasksTable;
  task_links: TaskLinksTable;
  task_runs: TaskRunsTable;
  task_events: TaskEventsTable;
  task_subscriptions: TaskSubscriptionsTable;
  task_calls: TaskCallsTable;
  samples: SamplesTable;
}
