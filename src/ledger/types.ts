import type { Selectable } from "kysely";
import type { OutboxTable, TurnKind, TurnsTable } from "../store/schema.ts";

export type { PartState, TurnKind, TurnState } from "../store/schema.ts";

export type Turn = Selectable<TurnsTable>;
export type Part = Selectable<OutboxTable>;

/** Where a reply goes. A channel gives the address its meaning. */
export interface Target {
  channel: string;
  address: Record<string, string>;
  /** Why the address cannot be used. It parks the turn before any model is called. */
  problem?: string;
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
}

/** The right to run a turn, for as long as the stored epoch equals `turn.epoch`. */
export interface Claim {
  turn: Turn;
  request: TurnRequest;
}

/** A reply, cut to one target's size. */
export interface Delivery {
  target: Target;
  lane: string;
  bodies: unknown[];
}

/** How one run of a turn ended. */
export type Outcome = { kind: "answered"; reply: string; deliveries: Delivery[] } | { kind: "silent" };
