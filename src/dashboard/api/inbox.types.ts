// Times are milliseconds since the epoch.

export type Status =
  "queued" | "running" | "waiting" | "owed" | "delivered" | "silent" | "parked" | "failed" | "cancelled";

export type Action = "retry" | "rerun" | "cancel" | "approve" | "deny";

export interface TurnRow {
  id: string;
  profile: string;
  source: string;
  route: string;
  /** The route, or the name of the scheduled job whose id it is. */
  routeName: string;
  kind: "agent" | "script" | "deliver_only" | "command";
  status: Status;
  /** Why it waits, is owed or is parked. */
  cause: string | null;
  /** The start of its message, on one line. */
  preview: string;
  deliveryId: string;
  parentId: string | null;
  sessionId: string | null;
  attempts: number;
  receivedAt: number;
  finishedAt: number | null;
  nextAttemptAt: number | null;
  /** What can be done to it now. */
  actions: Action[];
  /** What it waits to have approved, and why that is needed. */
  approval: { id: string; action: Text; reason: string; expiresAt: number } | null;
}

/**
 * `GET /api/inbox`, newest first: every profile, or the one in `?profile=`. Filters: `status` (with commas), `source`,
 * `route`, and `q`, the start of an id or a delivery id, or part of the text.
 * Paging: `limit` (50, at most 200) and `before`.
 */
export interface InboxPage {
  turns: TurnRow[];
  /** The `before` of the next page. Null on the last. */
  next: number | null;
}

/** `GET /api/inbox/facets`: what a filter can offer. */
export interface InboxFacets {
  counts: { queued: number; running: number; waiting: number; owed: number; parked: number };
  routes: { source: string; route: string; routeName: string }[];
}

export interface Text {
  text: string;
  /** How many characters were left off its end. */
  cut: number;
}

/** `GET /api/inbox/ID`. With `?full=1`, texts are cut at a million characters, and no entry is left out. */
export interface TurnDetail {
  turn: TurnRow;
  event: string | null;
  /** Null once it is pruned or erased, which `gone` then explains. */
  payload: (Text & { bytes: number }) | null;
  gone: string | null;
  /** What the source made of the payload. */
  prompt: Text;
  reply: Text | null;
  timeline: Moment[];
  /** The reply's pieces. */
  parts: PartRow[];
  /** A panel's members, in its order. */
  members: { turn: TurnRow; model: string | null; reply: Text | null }[];
  /** The other turns that it started, up to 100. */
  children: TurnRow[];
}

/** One entry of a timeline. */
export interface Moment {
  at: number;
  kind: "received" | "skill" | "prompt" | "model" | "tool" | "summary" | "send" | "event" | "gap";
  tone: "plain" | "good" | "warning" | "bad";
  /** Short: a skill's, model's, tool's or target's name, or what happened. */
  title: string;
  /** One line more, or "". */
  note: string;
  /** How long it took. */
  ms: number | null;
  /** What may be unfolded: arguments, a result, a reply, an error. */
  texts: (Text & { label: string })[];
  /** Set on a failure that stands for several of its kind. */
  repeats: { times: number; lastAt: number } | null;
}

export interface PartRow {
  target: string;
  part: number;
  of: number;
  state: "owed" | "sent" | "parked" | "cancelled";
  attempts: number;
  cause: string | null;
  sentAt: number | null;
  nextAttemptAt: number | null;
}

/** The body of `POST /api/inbox/ACTION`. */
export interface ActionRequest {
  /** From 1 to 500. */
  ids: string[];
  /** For `approve` and `deny`: the ids of the approvals that were shown. A turn that asks for another is left. */
  seen?: string[];
  /** For `approve`. The default is `once`. */
  scope?: "once" | "session" | "always";
  /** For `rerun`. */
  model?: string;
  provider?: string;
}

export interface ActionResult {
  /** In the order of `ids`. */
  outcomes: { id: string; done: boolean; message: string; newId?: string }[];
  /** Such as that no gateway is there to run them. */
  notes: string[];
}
