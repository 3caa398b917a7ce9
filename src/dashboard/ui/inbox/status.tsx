import type { Status, TurnRow } from "../../api/inbox.types.ts";
import { Badge, type Tone } from "../kit/index.ts";

export const STATUSES: Record<Status, { label: string; tone: Tone; meaning: string }> = {
  queued: { label: "Queued", tone: "busy", meaning: "Stored, and waiting for its turn" },
  running: { label: "Running", tone: "busy", meaning: "Being worked on" },
  waiting: { label: "Waiting", tone: "warn", meaning: "Waiting for a retry, an answer or other turns" },
  owed: { label: "Owed", tone: "warn", meaning: "Answered, but the reply is not yet delivered" },
  parked: { label: "Parked", tone: "bad", meaning: "Set aside until you retry or cancel it" },
  failed: { label: "Failed", tone: "bad", meaning: "Its caller was told that it failed" },
  delivered: { label: "Delivered", tone: "good", meaning: "Answered and delivered" },
  silent: { label: "Silent", tone: "plain", meaning: "Finished with nothing to say" },
  cancelled: { label: "Cancelled", tone: "plain", meaning: "Stopped on request" },
};

export const UNFINISHED = ["queued", "running", "waiting", "owed", "parked"] as const;

export function StatusBadge({ turn }: { turn: TurnRow }) {
  const { label, tone } = STATUSES[turn.status];
  return <Badge tone={tone}>{turn.approval ? "Needs approval" : label}</Badge>;
}

export const nameOf = (turn: TurnRow): string => turn.preview || `Turn ${turn.id}`;

export const originOf = ({ source, routeName }: Pick<TurnRow, "source" | "routeName">): string =>
  routeName && routeName !== source ? `${source} · ${routeName}` : source;
