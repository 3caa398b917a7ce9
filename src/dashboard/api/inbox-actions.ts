import * as z from "zod";
import { UserError } from "../../base/errors.ts";
import { sleep } from "../../base/time.ts";
import { rerunEntry, retryEntry } from "../../gateway/operator.ts";
import { runningGateway } from "../../home/owner.ts";
import { homeOf } from "../../home/paths.ts";
import { readEntries } from "../../ledger/browse.ts";
import { cancelTurn, type Entry } from "../../ledger/inbox.ts";
import { answerApproval } from "../../ledger/questions.ts";
import { CHAT_SOURCE } from "../../ledger/runners.ts";
import type { Store } from "../../store/store.ts";
import { type Call, readBody, requireStore } from "../context.ts";
import type { Site } from "../site.ts";
import { guestsOf } from "./chat/guests.ts";
import type { Action, ActionResult } from "./inbox.types.ts";
import { approvalsOf } from "./inbox-rows.ts";

const MOST_IDS = 500;
/** A commit holds the ledger's write lock, so a long list goes in small ones with room between for the gateway's. */
const PER_COMMIT = 20;
const PAUSE = 10;

const request = z.object({
  ids: z
    .array(z.string().regex(/^\P{Cc}{1,300}$/u, "expected an id"))
    .min(1)
    .max(MOST_IDS),
  seen: z.array(z.string()).optional(),
  scope: z.enum(["once", "session", "always"]).default("once"),
  model: z.string().trim().optional(),
  provider: z.string().trim().optional(),
});

const VERBS: Record<Action, string> = {
  retry: "retried",
  rerun: "rerun",
  cancel: "cancelled",
  approve: "approved",
  deny: "denied",
};

type Outcome = ActionResult["outcomes"][number];
type Order = z.output<typeof request> & { action: Action; site: Site; store: Store };

export async function act(c: Call): Promise<Response> {
  const { site } = c.var;
  const action = c.req.param("action") as Action;
  const order = { ...(await readBody(c, request)), action, site, store: await requireStore(c) };
  // Oldest first, so that a conversation's turns keep their order.
  const turns = (await readEntries(order.store.read, order.ids)).sort((a, b) => a.position - b.position);
  const outcomes = new Map<string, Outcome>();
  for (let at = 0; at < turns.length; at += PER_COMMIT) {
    if (at > 0) await sleep(PAUSE);
    const some = await Promise.all(turns.slice(at, at + PER_COMMIT).map((turn) => tryOne(order, turn)));
    for (const outcome of some) outcomes.set(outcome.id, outcome);
  }

  const done = turns.filter(({ id }) => outcomes.get(id)?.done);
  if (done.length > 0) site.log.info(`From the dashboard, ${VERBS[action]}: ${done.map(({ id }) => id).join(", ")}`);
  const unserved = action === "cancel" ? [] : await carryOn(order, done);
  return c.json<ActionResult>({
    outcomes: order.ids.map((id) => outcomes.get(id) ?? { id, done: false, message: "There is no such message." }),
    notes: unserved.map((profile) => `No gateway is serving profile ${profile}. The work goes on when one starts.`),
  });
}

/** With no gateway, a chat's retried turn runs here. Returns the profiles whose work must wait for one. */
async function carryOn({ action, site }: Order, done: readonly Entry[]): Promise<string[]> {
  const profiles = [...new Set(done.map(({ profile }) => profile))];
  const unserved = profiles.filter((profile) => !runningGateway(homeOf(site.home.root, profile)));
  const waiting = new Set<string>();
  for (const { profile, source, conversation, runner, finished_at } of done) {
    const hasRunner = runner !== "" && finished_at === null;
    if (hasRunner || !unserved.includes(profile)) continue;
    if (action === "retry" && source === CHAT_SOURCE && finished_at !== null && site.trySetup(profile))
      await (await guestsOf(site).open(profile)).adopt(conversation);
    else waiting.add(profile);
  }
  return [...waiting];
}

async function tryOne(order: Order, turn: Entry): Promise<Outcome> {
  const { id, status } = turn;
  const verb = VERBS[order.action];
  try {
    const result = await perform(order, turn);
    if (typeof result === "string") return { id, done: true, message: `It runs again as ${result}.`, newId: result };
    const isDecision = order.action === "approve" || order.action === "deny";
    const refusal = `It ${isDecision ? "waits for no approval" : `is ${status}`}, so it was not ${verb}.`;
    return { id, done: result, message: result ? `It was ${verb}.` : refusal };
  } catch (error) {
    // One that cannot be done must not hide what became of the others.
    if (error instanceof UserError) return { id, done: false, message: error.message };
    throw error;
  }
}

/** Whether it was done, or the id of a new turn. */
async function perform(
  { action, site, store, seen, scope, model, provider }: Order,
  turn: Entry,
): Promise<boolean | string> {
  if (action === "retry") return retryEntry(store, turn, site.trySetup(turn.profile));
  if (action === "rerun") return rerunEntry(store, turn, site.setup(turn.profile), { model, provider });
  if (action === "cancel") return cancelTurn(store, turn.id);
  const asked = (await approvalsOf(store.read, [turn])).get(turn.id);
  if (asked && seen && !seen.includes(asked.id)) throw new UserError("It now asks for something else. Look again.");
  return answerApproval(store, turn, action === "deny" ? "deny" : scope);
}
