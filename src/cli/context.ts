import { existsSync } from "node:fs";
import { UserError } from "../base/errors.ts";
import { ledgerOf } from "../home/ledger-place.ts";
import { expandTilde, type Home, type HomeChoice, selectHome } from "../home/paths.ts";
import { hasLedger, openStore } from "../store/open.ts";
import type { Store } from "../store/store.ts";

/** For commands that only look: a mistyped `--home` must not read as a home with nothing in it. */
export function requireHome(choice: HomeChoice): Home {
  const home = selectHome(choice);
  if (existsSync(home.dir)) return home;
  const mayMeanHermes = !choice.home && !process.env.KERUX_HOME && existsSync(expandTilde("~/.hermes"));
  const next = mayMeanHermes
    ? "For Hermes's, use --home ~/.hermes, or export KERUX_HOME=~/.hermes. `kerux gateway run` creates a new one."
    : "`kerux gateway run` creates one, and --home chooses another.";
  throw new UserError(`There is no home at ${home.dir}. ${next}`);
}

/** `work` gets no store where no gateway has run yet: looking creates none. */
export async function withStore<T>(home: Home, work: (store: Store | undefined) => Promise<T>): Promise<T> {
  const store = hasLedger(ledgerOf(home)) ? await openStore(ledgerOf(home)) : undefined;
  try {
    return await work(store);
  } finally {
    await store?.close();
  }
}
