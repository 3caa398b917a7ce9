import type { Selectable } from "kysely";
import type { Command } from "../base/commands.ts";
import type { Image, Message } from "../base/messages.ts";
import type { Mapping } from "../base/records.ts";
import type { OutboxTable, TurnKind, TurnsTable } from "../store/schema.ts";
import type { Db } from "../store/store.ts";

export type { Cluster } from "../store/cluster.ts";
export type { PartState, TurnKind, TurnState } from "../store/schema.ts";
export type { Db };

export const TURN_KINDS: readonly TurnKind[] = ["agent", "script", "deliver_only", "command"];

export type Turn = Selectable<TurnsTable>;
export type Part = Selectable<OutboxTable>;

/** Where a reply goes. A channel gives the address its meaning. */
export interface Target {
  channel: string;
  address: Record<string, string>;
  /** Why the address cannot be used. If no target is usable, the turn is parked before any model is called. */
  problem?: string;
  /** Where the secret for this address is found. The secret itself is never stored. */
  signer?: { owner: string; route: string; entry: string };
}

/** What a source asks for. It is stored with the turn, so the turn outlives its route. */
export interface TurnRequest {
  /** The message for the model, or for a `deliver_only` turn the reply itself. */
  text: string;
  /** Shown to the model beside the text, and to the operator. */
  notices: string[];
  skills: string[];
  skillsRequired: boolean;
  /** Undefined means the source's default. */
  toolsets?: string[] | undefined;
  targets: Target[];
  /** The source's own notes, which let it build the request again for a retry. */
  origin: Record<string, string>;
  /** Without it, the turn is a session of its own, and its text is treated as a stranger's. */
  session?: SessionWish | undefined;
  /** Who is asked for approvals. Without it nobody can be, and they are denied at once. */
  audience?: Audience | undefined;
  /** A caller waits for the answer, so the turn fails with the cause where another would wait for long. */
  watched?: boolean | undefined;
  /** What `text` spells, when it begins with a slash. */
  command?: Command | undefined;
  attachments?: Attachment[] | undefined;
  images?: Image[] | undefined;
  overrides?: Overrides | undefined;
  /** Set on work that the operator has arranged, such as a scheduled job. */
  job?: Job | undefined;
  /** Set on a child turn. */
  delegation?: Delegation | undefined;
  /** Set on the message that puts a question, for a channel that has buttons. */
  question?: Buttons | undefined;
  /** Whether the reply's `MEDIA:` lines name files to send. Unless it is set, they do only in a conversation. */
  sendsFiles?: boolean | undefined;
  /** Why the request cannot be carried out. It parks the turn before any model is called. */
  problem?: string | undefined;
  /** The secret part of the turn's status URL. */
  receipt?: string | undefined;
  /** Set while a later message may take this one's place. */
  hold?: Hold | undefined;
  contract?: Contract | undefined;
  /** The turn asks other profiles instead of a model. */
  panel?: Panel | undefined;
  /** The turn only starts this scheduled job, with `text` as its context. */
  startsJob?: string | undefined;
  /** Set on the child turn of a panel. */
  member?: boolean | undefined;
}

export interface Hold {
  /** When the first of the messages that it stands for arrived. */
  since: number;
  until: number;
}

/** What a valid reply is: one JSON value, of which all this is true. */
export interface Contract {
  schema?: Mapping | undefined;
  /** By path in the reply, the JSON text of the value that must be there. */
  echo: Record<string, string>;
  /** A path at which there must be a string, number or boolean. */
  vote?: string | undefined;
  attempts: number;
}

export interface Panel {
  profiles: string[];
  quorum: number;
  deadlineMs: number;
}

/** The turn goes on in its conversation's session, or begins it. */
export interface SessionWish {
  /** Whether `session_reset` applies. */
  resets?: boolean | undefined;
  /** For a session that this turn begins. */
  id?: string | undefined;
  history?: Message[] | undefined;
}

export interface Audience {
  conversation: string;
  /** Where questions and notices are sent. None for a caller that watches the ledger. */
  targets: Target[];
  /** It leaves with the answer, and so would never see a later turn. */
  leaves?: boolean | undefined;
}

/** A file that came with a message. Its channel fetches it when the turn runs. */
export interface Attachment {
  /** The channel's own id for it. */
  id: string;
  name: string;
  mediaType: string;
}

/** What a caller has chosen for this turn alone. */
export interface Overrides {
  model?: string | undefined;
  provider?: string | undefined;
  maxRounds?: number | undefined;
  /** Approves whatever is not always refused. */
  yolo?: boolean | undefined;
  cwd?: string | undefined;
  /** Added to the system prompt. */
  instructions?: string | undefined;
}

export interface Job {
  /** Tells the model what kind of run this is, in its system prompt. */
  brief: string;
  withoutMemory?: boolean | undefined;
  /** The tools that it does not get. */
  without?: string[] | undefined;
}

export interface Delegation {
  /** 1 for the child of a user's turn. */
  depth: number;
  /** The key of the session at the top, whose approvals hold for its children. */
  root: string;
  /** The key of the parent's session. */
  parent: string;
  /** The tools that it does not get. */
  without: string[];
}

export interface Buttons {
  id: string;
  choices: string[];
}

/** What makes two messages the same, within a profile, source and route. */
export interface Identity {
  source: string;
  route: string;
  key: string;
}

export interface NewTurn extends Identity {
  id: string;
  kind: TurnKind;
  conversation: string;
  deliveryId: string;
  /** How long the key keeps matching after it arrived. It always matches while its turn is unfinished. */
  keyLifeMs: number;
  maxAgeMs: number;
  payload: Uint8Array;
  request: TurnRequest;
  parentId?: string;
  /** For a child turn in another profile than its parent's. Whoever stores it calls `wakeOthers`. */
  profile?: string;
}

/** The right to run a turn, for as long as the stored epoch equals `turn.epoch`. */
export interface Claim {
  turn: Turn;
  request: TurnRequest;
}

/** A turn as it was before it was parked, and why. */
export interface Parked {
  turn: Turn;
  reason: string;
}

/** A reply, cut to one target's size. */
export interface Delivery {
  target: Target;
  lane: string;
  bodies: unknown[];
}

export interface Answer {
  reply: string;
  /** JSON text: the reply as a program reads it, for a checked reply or a panel. */
  result?: string | undefined;
}

/** How one run of a turn ended. */
export type Outcome = (({ kind: "answered"; deliveries: Delivery[] } & Answer) | { kind: "silent" }) & {
  /** Committed with the answer, so that a crash cannot repeat it. */
  effect?: ((tx: Db) => Promise<unknown>) | undefined;
};
