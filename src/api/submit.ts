import { createHash } from "node:crypto";
import { sql } from "kysely";
import { plural } from "../base/text.ts";
import { DAY } from "../base/time.ts";
import { milliseconds } from "../home/fields.ts";
import { newTurnId } from "../ledger/ids.ts";
import { plainRequest } from "../ledger/posts.ts";
import { requeue } from "../ledger/transitions.ts";
import type { Db, NewTurn, Turn } from "../ledger/types.ts";
import { readHeader, shortText } from "./body.ts";
import { ApiError } from "./errors.ts";
import type { Said } from "./messages.ts";
import { enter, type Place } from "./places.ts";
import { ID_PREFIXES, isErased, type Notes, type Run, type RunRoute, toRun } from "./run.ts";
import { apiSettings, PLATFORM } from "./settings.ts";
import type { ApiProfile, Call } from "./types.ts";

const KEY_LIFE = 7 * DAY;

/** All that decides what a request does. */
export interface Wish {
  route: RunRoute;
  said: Said;
  place: Place;
  model: string | undefined;
  notes?: Pick<Notes, "previous" | "conversation" | "unlisted">;
}

/** Stores the request as a turn, or finds the turn that its Idempotency-Key already stands for. */
export async function submit(c: Call, wish: Wish): Promise<Run> {
  const { profile } = c.var;
  const { intake, ledger, log } = profile;
  const key = readHeader(c, "Idempotency-Key", shortText);
  const memoryScope = readHeader(c, "X-Hermes-Session-Key", shortText);
  const fingerprint = key ? createHash("sha256").update(JSON.stringify(wish)).digest("hex") : "";
  const turn = newTurn(profile, wish, key, new Uint8Array(await c.req.arrayBuffer()));

  const acceptance = await intake.accept(turn, async (tx) => {
    await checkRoom(tx, profile);
    const { id, conversation, instructions } = await enter(tx, profile.name, wish.place, wish.said.history);
    const model = wish.model ?? apiSettings(profile.settings).modelName;
    const origin: Notes = { ...wish.notes, session: id, model, fingerprint };
    const overrides = { instructions: wish.said.instructions ?? instructions };
    return { ...turn, conversation, request: { ...turn.request, session: { id }, origin, overrides } };
  });
  if (acceptance.kind === "full")
    throw new ApiError(429, "rate_limit_exceeded", "The gateway's backlog is full (gateway.max_backlog).");
  if (acceptance.kind === "duplicate") await repeat(profile, acceptance.original, fingerprint, turn.maxAgeMs);
  else log.info("Message accepted", { turn: turn.id, platform: PLATFORM, delivery: turn.deliveryId });
  c.set("isStored", true);

  const db = ledger.store.read;
  const run = await toRun(db, await readTurn(db, acceptance.kind === "duplicate" ? acceptance.original.id : turn.id));
  c.header("x-request-id", run.turn.id);
  c.header("x-hermes-session-id", run.notes.session);
  if (memoryScope) c.header("x-hermes-session-key", memoryScope);
  return run;
}

function newTurn(
  { settings }: ApiProfile,
  { route, said }: Wish,
  key: string | undefined,
  payload: Uint8Array,
): NewTurn {
  const id = newTurnId();
  return {
    ...{ id, deliveryId: ID_PREFIXES[route] + id, source: PLATFORM, route, kind: "agent", conversation: id, payload },
    ...(key ? { key: `key:${key}`, keyLifeMs: KEY_LIFE } : { key: id, keyLifeMs: 0 }),
    maxAgeMs: milliseconds(settings.config.gateway.max_age),
    request: {
      ...plainRequest(said.text, []),
      images: said.images,
      watched: true,
      // Under the run's own name, so that an answer cannot reach the question of another run in its session.
      audience: route === "runs" ? { conversation: id, targets: [] } : undefined,
    },
  };
}

/** A failure is not replayed: the turn goes on from its journal, so no tool runs twice. */
async function repeat(profile: ApiProfile, original: Turn, fingerprint: string, maxAgeMs: number): Promise<void> {
  const { ledger, log } = profile;
  const run = await toRun(ledger.store.read, original);
  if (isErased(run))
    throw new ApiError(410, "session_deleted", "This Idempotency-Key's request has run, and its session is deleted.");
  if (run.notes.fingerprint !== fingerprint) {
    const message = "This Idempotency-Key was used for a request with another body or session. Use a new key.";
    throw new ApiError(422, "idempotency_key_reused", message, "Idempotency-Key");
  }
  log.info("API request repeated", { turn: original.id, state: original.state });
  if (original.state !== "failed") return;
  await ledger.store.write(async (tx) => {
    const turn = await readTurn(tx, original.id);
    if (turn.state !== "failed") return;
    await checkRoom(tx, profile);
    await requeue(tx, turn, maxAgeMs, "The caller repeated its Idempotency-Key.");
  });
  ledger.wakeWorkers();
}

function readTurn(db: Db, id: string): Promise<Turn> {
  return db.selectFrom("turns").selectAll().where("id", "=", id).executeTakeFirstOrThrow();
}

/** Counted in the commit that adds a run, so that requests which arrive together cannot all slip in. */
async function checkRoom(tx: Db, { name, settings }: ApiProfile): Promise<void> {
  const { maxRuns } = apiSettings(settings);
  if (maxRuns === 0) return;
  const { rows } = await sql<{ count: number }>`
    select count(*) as count from turns
    where profile = ${name} and source = ${PLATFORM} and awaited = 1 and finished_at is null and parent_id is null
    `.execute(tx);
  if (Number(rows[0]?.count) < maxRuns) return;
  const message = `Too many concurrent runs: max_concurrent_runs allows ${plural(maxRuns, "run")} at a time.`;
  throw new ApiError(429, "rate_limit_exceeded", message);
}
