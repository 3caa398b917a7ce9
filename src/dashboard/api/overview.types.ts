// Times are milliseconds since the epoch.

/** `GET /api/overview`: every profile, or the one in `?profile=`. */
export interface Overview {
  now: number;
  verdict: Verdict;
  profiles: ProfileOverview[];
}

export interface Verdict {
  /** What `kerux status` says by its exit code. */
  ok: boolean;
  /** `stopped` is ok too: nothing is wrong or waiting, and no gateway runs. */
  state: "working" | "stopped" | "trouble";
  headline: string;
  detail: string;
}

export interface ProfileOverview {
  name: string;
  ok: boolean;
  running: boolean;
  frozen: boolean;
  /** There is unfinished work, and no gateway. */
  stranded: boolean;
  pid: number | null;
  startedAt: number | null;
  /** Resident bytes. */
  memory: number | null;
  webhookUrl: string | null;
  /** When a turn was last answered. */
  lastSuccess: number | null;
  backlog: { queued: number; running: number; waiting: number; owed: number; parked: number };
  /** The turn that has waited longest. */
  oldest: { id: string; since: number } | null;
  /** Why its settings cannot be read. */
  settingsFault: string | null;
  /** The next three are empty without a gateway. */
  alertTargets: string[];
  channels: ChannelOverview[];
  providers: ProviderOverview[];
  incidents: IncidentOverview[];
  /** Empty on SQLite. In a cluster, `pid`, `startedAt` and `memory` are those of the node that leads. */
  nodes: NodeOverview[];
}

export interface NodeOverview {
  name: string;
  host: string;
  pid: number;
  version: string;
  state: "running" | "frozen" | "lost";
  leads: boolean;
  startedAt: number;
  heardAt: number;
  memory: number;
  webhookUrl: string | null;
}

interface Standing {
  name: string;
  /** The id of an open incident of its. */
  fault: string | null;
  lastSuccess: number | null;
}

export interface ChannelOverview extends Standing {
  /** How it receives. Null for one that only sends. */
  receiving: string | null;
  lastReceived: number | null;
  lastSent: number | null;
}

export interface ProviderOverview extends Standing {
  role: "main" | "fallback";
}

export interface IncidentOverview {
  /** The finding's id. */
  id: string;
  subject: string;
  title: string;
  evidence: string;
  /** Commands in it stand in backticks. */
  remedy: string;
  count: number;
  firstSeen: number;
  lastSeen: number;
}

export type Range = "hour" | "day" | "week";

/** `GET /api/series?range=`: every profile together, or the one in `?profile=`. */
export interface Series {
  range: Range;
  /** Point `n` covers `step` milliseconds from `start + n * step`. The last one is under way. */
  start: number;
  step: number;
  /** Null where no gateway ran. */
  points: (Point | null)[];
}

export interface Point {
  /** Turns that were answered, parked or failed. */
  turns: number;
  /** Those that were parked or failed. */
  failures: number;
  /** The longest wait of unfinished work, in milliseconds. */
  queueAge: number;
  /** From receipt to answer, in milliseconds. Null where none was answered. */
  latencyMean: number | null;
  latencyMax: number | null;
  tokensIn: number;
  tokensOut: number;
  /** The gateways' resident bytes, at their highest. */
  memory: number;
}
