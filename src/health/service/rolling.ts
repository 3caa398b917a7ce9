import type { NodeState } from "../../base/node-report.ts";
import { formatDuration, MINUTE } from "../../base/time.ts";
import { readNodes } from "../../ledger/nodes.ts";
import type { Cluster } from "../../store/cluster.ts";
import type { Db, Store } from "../../store/store.ts";
import { changeWish, readWishes, type Wish } from "./wishes.ts";

// In a cluster a wish restarts the nodes that ran when it was made, one at a time. A new process has a new name, so
// none restarts twice. Any node moves the wish on, and one that does not come back ends it.

const RETURN_PATIENCE = 2 * MINUTE;

/** One wish is served at a time. */
export const currentOf = (wishes: readonly Wish[]): Wish | undefined => wishes.find(({ state }) => state === "granted");

export const isTurnOf = (node: string, wish: Wish | undefined): boolean => !wish?.away && wish?.waiting?.[0] === node;

function nextStep({ waiting = [], away }: Wish, nodes: NodeState[], isSettled: boolean): Partial<Wish> | undefined {
  const halt = (why: string): Partial<Wish> => ({ state: "refused", cause: `${why} The others were left running.` });
  if (away) {
    if (nodes.some(({ name, state, isUp }) => state === "running" && isUp && !away.known.includes(name)))
      return { away: undefined };
    return isSettled && Date.now() - away.since > RETURN_PATIENCE
      ? halt(`Node ${away.node} stopped, and is not back after ${formatDuration(RETURN_PATIENCE)}; see \`kerux logs\`.`)
      : undefined;
  }
  if (waiting.length === 0) return { state: "done" };
  const next = nodes.find(({ name }) => name === waiting[0]);
  // Just after an outage, a live node may look lost or frozen.
  if (next && (next.state === "running" || !isSettled)) return undefined;
  return next?.state === "frozen" ? halt(`Node ${next.name} is frozen.`) : { waiting: waiting.slice(1) };
}

/** Moves the profile's current wish on, if what it waits for has happened. */
export async function rollOn(store: Store, cluster: Cluster, profile: string): Promise<void> {
  const look = async (db: Db): Promise<[Wish, Partial<Wish>] | undefined> => {
    const wish = currentOf(await readWishes(db, profile));
    const step = wish && nextStep(wish, await readNodes(db, profile), cluster.isSettled);
    return step && [wish, step];
  };
  if (!(await look(store.read))) return;
  await store.write(async (tx) => {
    const found = await look(tx);
    if (found) await changeWish(tx, profile, ...found);
  });
}

/** Notes that the node now goes down, so that the next waits for its successor. False if it is no longer its turn. */
export async function stepAway(tx: Db, profile: string, node: string): Promise<boolean> {
  const wish = currentOf(await readWishes(tx, profile));
  if (!wish || !isTurnOf(node, wish)) return false;
  const known = (await readNodes(tx, profile)).map(({ name }) => name);
  return changeWish(tx, profile, wish, {
    waiting: wish.waiting?.slice(1) ?? [],
    away: { node, known, since: Date.now() },
  });
}
