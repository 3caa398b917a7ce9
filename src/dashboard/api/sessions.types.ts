export interface SessionRow {
  id: string;
  title: string | null;
  source: string;
  model: string | null;
  startedAt: number;
  activeAt: number;
  messages: number;
  tokens: number;
}

export interface SessionList {
  sessions: SessionRow[];
  hasMore: boolean;
  sources: string[];
  /** Hermes has sessions that are not here. */
  notice: string | undefined;
}

export interface SessionHits {
  hits: { session: SessionRow; id: number; role: string; at: number; snippet: string }[];
  caveats: string[];
}

export interface Said {
  /** Its step's id. */
  id: number;
  at: number;
  role: string;
  text: string;
  toolName: string | undefined;
  calls: { name: string; gist: string; arguments: string }[];
  reasoning: string | undefined;
  /** Some text of it is cut, and it can be asked for whole. */
  isCut: boolean;
}

export interface Messages {
  messages: Said[];
  hasMore: boolean;
}

/** What came of a turn, where the transcript does not say it: a command's reply, or a failure. */
export interface Note {
  turnId: string;
  at: number;
  kind: "reply" | "failed" | "cancelled";
  /** What the user wrote, if the transcript lacks it. */
  asked: string | undefined;
  text: string;
}

export interface OpenTurn {
  id: string;
  state: string;
  reason: string | null;
  /** While the transcript lacks it. */
  asked: string | undefined;
  /** The dashboard runs it, and not the gateway or a terminal. */
  isOwn: boolean;
}

export interface OpenQuestion {
  id: string;
  kind: string;
  text: string;
  action: string | undefined;
  choices: readonly string[];
  expiresAt: number;
}

/** A stream's `state` event. Each replaces the last. */
export interface ChatState {
  session: SessionRow;
  /** The messages that were taken back. */
  rewound: number[];
  notes: Note[];
  turns: OpenTurn[];
  questions: OpenQuestion[];
  /** The calls that are running, or what else the turn is busy with. */
  activity: string[];
  warnings: string[];
}

/** What a session's stream says. Each part is sent when it has changed. */
export interface ChatUpdate {
  /** They follow those sent before. The first update has the latest page instead, and `hasEarlier`. */
  messages?: Said[];
  hasEarlier?: boolean;
  state?: ChatState;
  /** The reply that is being written: so many characters of the last draft, and then `add`. */
  draft?: { keep: number; add: string };
  /** Why the stream ends. */
  error?: string;
}
