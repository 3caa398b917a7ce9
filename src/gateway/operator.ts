import { maxAgeOf, planRerun } from "../channels/webhook/plan.ts";
import { milliseconds } from "../home/fields.ts";
import { type Entry, readStory, retryTurn } from "../ledger/inbox.ts";
import { insertTurn } from "../ledger/insert.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { Overrides } from "../ledger/types.ts";
import type { Store } from "../store/store.ts";
import type { Setup } from "./setup.ts";

// What `kerux inbox` and the dashboard do to a turn, where that depends on its profile's settings.

/** @param setup undefined while the settings cannot be read. The turn then gets as long as it had at first. */
export function retryEntry(store: Store, turn: Entry, setup: Setup | undefined): Promise<boolean> {
  if (!setup) return retryTurn(store, turn.id, turn.deadline - turn.received_at);
  const { routes, settings } = setup;
  const route = routes.get(turn.route);
  const maxAge = route?.state === "open" ? maxAgeOf(route, settings) : milliseconds(settings.config.gateway.max_age);
  return retryTurn(store, turn.id, maxAge);
}

/** Returns the id of the new turn. */
export async function rerunEntry(
  store: Store,
  turn: Entry,
  setup: Setup,
  { model, provider }: Overrides,
): Promise<string> {
  const story = await readStory(store.read, turn);
  const route = setup.sibling(story.request.origin.owner ?? turn.profile)?.routes.get(turn.route);
  const overrides = model || provider ? { model: model || undefined, provider: provider || undefined } : undefined;
  const fresh = planRerun(story, route, setup.settings, overrides);
  await store.write((tx) => insertTurn(tx, new Ledger(store, turn.profile), fresh));
  return fresh.id;
}
