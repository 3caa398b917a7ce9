import type { Usage } from "../base/messages.ts";
import { oneLine } from "../base/text.ts";
import { SECOND } from "../base/time.ts";
import { cancelTurn } from "../ledger/inbox.ts";
import { readRequest } from "../ledger/requests.ts";
import type { Db, Turn } from "../ledger/types.ts";
import { type Ending, readEnding, watchTurn } from "../ledger/watch.ts";
import { ApiError } from "./errors.ts";
import { PLATFORM } from "./settings.ts";
import type { ApiProfile, Call } from "./types.ts";

/** The routes that run the agent, each with what it puts before a turn's id to name it. */
export const ID_PREFIXES = { chat: "chatcmpl-", responses: "resp_", runs: "run_", sessions: "run_" } as const;

export type RunRoute = keyof typeof ID_PREFIXES;

/** What the API keeps with a turn, as the `origin` of its request. */
export type Notes = {
  /** The session's id. */
  session: string;
  /** As the caller named it. */
  model: string;
  /** Tells a repeat of the request from another request under the same Idempotency-Key. */
  fingerprint: string;
  previous?: string;
  conversation?: string;
  /** The response was not to be stored, or has been deleted. */
  unlisted?: "yes";
};

/** A request that runs the agent, as the ledger has it. */
export interface Run {
  id: string;
  turn: Turn;
  notes: Notes;
  instructions: string | undefined;
}

export type Answer = Extract<Ending, { state: "answered" }>;

export async function toRun(db: Db, turn: Turn): Promise<Run> {
  const { origin, overrides } = await readRequest(db, turn.id);
  return { id: turn.delivery_id, turn, notes: origin as Notes, instructions: overrides?.instructions };
}

/** @throws ApiError when none of `routes` gave out this id. */
export async function findRun(db: Db, profile: string, id: string, ...routes: [RunRoute, ...RunRoute[]]): Promise<Run> {
  const turn = await db
    .selectFrom("turns")
    .selectAll()
    .where((eb) => eb.and({ id: id.slice(ID_PREFIXES[routes[0]].length), profile, source: PLATFORM, delivery_id: id }))
    .where("route", "in", routes)
    .executeTakeFirst();
  const run = turn && (await toRun(db, turn));
  if (run && !isErased(run) && !run.notes.unlisted) return run;
  const noun = routes[0] === "responses" ? "Response" : "Run";
  throw new ApiError(404, `${noun.toLowerCase()}_not_found`, `${noun} not found: ${oneLine(id, 100)}`);
}

/** Deleting a session leaves its turns as bare records. */
export function isErased({ notes }: Run): boolean {
  return notes.session === undefined;
}

/** False when it had already ended. */
export async function stopRun({ ledger }: ApiProfile, { turn }: Run): Promise<boolean> {
  const wasOpen = await cancelTurn(ledger.store, turn.id, "Its caller stopped it.");
  ledger.wakeWorkers();
  return wasOpen;
}

export async function awaitAnswer(c: Call, run: Run): Promise<Answer> {
  const { id } = run.turn;
  const ending = await watchTurn(c.var.profile.ledger, id, (db) => readEnding(db, id), c.var.signal);
  if (!ending) throw unfinished(run);
  const answer = answerOf(ending);
  if (answer.cutShort) {
    c.header("x-hermes-completed", "false");
    c.header("x-hermes-partial", "true");
    c.header("x-hermes-error", CUT_SHORT);
  }
  return answer;
}

export const CUT_SHORT = "The model kept reaching its output limit.";

/** @throws ApiError for any other ending. The provider's own status is only quoted: a 401 would mean the caller's key. */
export function answerOf(ending: Ending): Answer {
  if (ending.state === "answered") return ending;
  const how = ending.state === "cancelled" ? "was cancelled" : "failed";
  throw new ApiError(502, "agent_incomplete", `The run ${how}: ${ending.cause} (turn ${ending.turnId})`);
}

export function unfinished(run: Run): ApiError {
  return new ApiError(503, "server_stopping", `The API server is stopping. ${goesOn(run)}`);
}

export function goesOn({ id, notes }: Run): string {
  return `The request is stored as ${id} and goes on. Its answer will be in session ${notes.session}.`;
}

export function seconds(ms: number): number {
  return ms / SECOND;
}

export function tokensOf({ input, output }: Usage): Record<string, number> {
  return { input_tokens: input, output_tokens: output, total_tokens: input + output };
}
