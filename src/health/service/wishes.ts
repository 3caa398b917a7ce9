import { randomUUID } from "node:crypto";
import { UserError } from "../../base/errors.ts";
import { isLive } from "../../base/node-report.ts";
import { MINUTE, SECOND } from "../../base/time.ts";
import { runningGateway, soleGateway } from "../../home/owner.ts";
import type { Home } from "../../home/paths.ts";
import { readCursor, saveCursor } from "../../ledger/cursors.ts";
import { readNodes } from "../../ledger/nodes.ts";
import { isSqlite } from "../../store/dialect.ts";
import type { Db } from "../../store/store.ts";
import { until } from "./until.ts";

// A restart is asked for through the ledger. So any process can ask, the gateway itself judges whether it could start
// again, and the next gateway knows whom to tell.

/** How long a restart waits for the turns that were running, and for the one that asked. */
export const TURN_PATIENCE = MINUTE;
export const ASKER_PATIENCE = 5 * MINUTE;

const CURSOR = "restarts";
const KEPT = 50;
const VERDICT_PATIENCE = 15 * SECOND;
const RETURN_PATIENCE = TURN_PATIENCE + 2 * MINUTE;
const AGENT_LIMIT = 3;
const AGENT_WINDOW = 10 * MINUTE;

export interface Asker {
  turnId?: string | undefined;
  /** It is the agent or one of the gateway's scripts, which may go round in circles as a person would not. */
  isAgent?: boolean | undefined;
}

export interface Wish extends Asker {
  id: string;
  at: number;
  state: "asked" | "granted" | "refused" | "done";
  /** Why it was refused. */
  cause?: string;
  /** The gateway's own turn that it came from. The restart comes after that turn, and its chat is told the outcome. */
  after?: string | undefined;
  /** How many other turns were running when it was granted. */
  others?: number;
  isTold?: boolean;
  /** In a cluster: how many nodes ran when it was made, and the names of those that have yet to restart. */
  nodes?: number;
  waiting?: string[];
  /** The node that has stopped for it, and all the names that its successor does not have. */
  away?: { node: string; known: string[]; since: number } | undefined;
}

/** A way into the ledger: a store's, or a turn's. */
export interface Desk {
  home: Home;
  db: Db;
  write<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  signal?: AbortSignal;
}

/** The gateway holds its lock, and does nothing. */
export class NoVerdict extends UserError {}

export async function readWishes(db: Db, profile: string): Promise<Wish[]> {
  return (await readCursor<Wish[]>(db, profile, CURSOR))?.value ?? [];
}

/** Changes the wish only if it is still in the state that `wish` shows. Returns whether it was. */
export async function changeWish(tx: Db, profile: string, wish: Wish, changes: Partial<Wish>): Promise<boolean> {
  const wishes = await readWishes(tx, profile);
  const stored = wishes.find(({ id, state }) => id === wish.id && state === wish.state);
  if (!stored) return false;
  Object.assign(stored, changes);
  await saveCursor(tx, profile, CURSOR, wishes);
  return true;
}

/**
 * Resolves once the gateway has granted the restart. A turn gets one restart, however often it is resumed or asks.
 * @throws UserError with the cause of a refusal.
 */
export async function askForRestart(desk: Desk, asker: Asker): Promise<Wish> {
  const { profile } = desk.home;
  if (!runningGateway(desk.home))
    throw new UserError(`No gateway is serving profile "${profile}". \`kerux gateway start\` or \`run\` starts one.`);
  // It would never see the wish.
  if (!isSqlite(desk.db) && (soleGateway(desk.home) || (await readNodes(desk.db, profile)).length === 0)) {
    const used = soleGateway(desk.home) ? "kerux.db" : "another database";
    throw refusal(`It uses ${used}, which the settings no longer name. Stop every gateway, and then start them.`);
  }
  const asked = await desk.write((tx) => addWish(tx, profile, asker));
  const judged = await follow(desk, asked, "asked", VERDICT_PATIENCE);
  if (judged) return judged;
  const cause = "The gateway did not answer within 15 s. `kerux gateway stop` ends it, by force if need be.";
  // Or it would restart much later, when nobody expects it.
  if (await desk.write((tx) => changeWish(tx, profile, asked, { state: "refused", cause }))) throw new NoVerdict(cause);
  return (await follow(desk, asked, "asked", 0)) ?? asked;
}

/** For an asker that outlives the gateway. @throws UserError when it does not come back. */
export async function awaitReturn(desk: Desk, wish: Wish): Promise<void> {
  const patience = RETURN_PATIENCE * (wish.nodes ?? 1);
  if (await follow(desk, wish, "granted", patience)) return;
  throw new UserError(
    `The gateway is not back after ${patience / MINUTE} minutes. See \`kerux gateway status --deep\` and \`kerux logs\`.`,
  );
}

async function addWish(tx: Db, profile: string, asker: Asker): Promise<Wish> {
  const wishes = await readWishes(tx, profile);
  const honoured = wishes.filter(({ state }) => state !== "refused");
  const earlier = asker.turnId && honoured.find(({ turnId }) => turnId === asker.turnId);
  if (earlier) return earlier;
  const lately = honoured.filter(({ isAgent, at }) => isAgent && Date.now() - at < AGENT_WINDOW);
  if (asker.isAgent && lately.length >= AGENT_LIMIT)
    throw refusal(
      `The agent has restarted it ${AGENT_LIMIT} times in 10 minutes, so another is unlikely to help. A person can send /restart.`,
    );
  const wish: Wish = { ...asker, id: randomUUID(), at: Date.now(), state: "asked" };
  // In the same order for every profile, so that two profiles' wishes do not take two nodes down at once.
  const waiting = (await readNodes(tx, profile))
    .filter(isLive)
    .map(({ name }) => name)
    .sort();
  if (waiting.length > 0) Object.assign(wish, { nodes: waiting.length, waiting });
  await saveCursor(tx, profile, CURSOR, [...wishes, wish].slice(-KEPT));
  return wish;
}

/** The wish once it has left `state`, or undefined when the time is up. */
function follow(desk: Desk, { id }: Wish, state: Wish["state"], patience: number): Promise<Wish | undefined> {
  return until(patience, async () => {
    desk.signal?.throwIfAborted();
    const wish = (await readWishes(desk.db, desk.home.profile)).find((each) => each.id === id);
    if (wish?.state === "refused") throw refusal(wish.cause);
    return wish?.state === state ? undefined : wish;
  });
}

export function refusal(cause: string | undefined): UserError {
  return new UserError(`The gateway was not restarted. ${cause}`);
}
