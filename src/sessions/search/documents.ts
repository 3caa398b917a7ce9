import { DAY } from "../../base/time.ts";
import { fullText, type StepRow, toEntry } from "../rows.ts";

/** A row of an index's `messages`. */
export interface Document {
  id: number;
  session: string;
  source: string;
  role: string;
  at: number;
  text: string;
}

/** A step, with the source of its session. */
export type SourcedRow = StepRow & { session: string | null; source: string | null };

/** A batch of steps bounds memory. */
export const BATCH_ROWS = 1500;
export const BATCH_CHARACTERS = 1_000_000;

const STEP_IDS = 2 ** 36;
const LAST_DAY = 2 ** 17 - 1;
const SEARCH_TOOL = "session_search";

/** Ordered by day and then by step, so that old history which is imported late does not pass for the newest. */
export function documentId(stepId: number, at: number): number {
  return Math.min(Math.max(0, Math.floor(at / DAY)), LAST_DAY) * STEP_IDS + stepId;
}

export function stepIdOf(id: number): number {
  return id % STEP_IDS;
}

/** None for a step that is not searched. */
export function toDocument(row: SourcedRow): Document[] {
  const { id, at, session, source } = row;
  const entry = session !== null && toEntry(row);
  // Otherwise each search would find the earlier ones.
  if (!entry || entry.toolName === SEARCH_TOOL) return [];
  entry.toolCalls &&= entry.toolCalls.filter(({ name }) => name !== SEARCH_TOOL);
  // Neither database stores a NUL, or half a character.
  const text = fullText(entry).replace(/[\0\p{Cs}]/gu, " ");
  return text ? [{ id: documentId(id, at), session, source: source ?? "", role: entry.role, at, text }] : [];
}
