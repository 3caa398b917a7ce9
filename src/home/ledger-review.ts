import { existsSync } from "node:fs";
import { UserError } from "../base/errors.ts";
import type { Env } from "../base/fetch.ts";
import { describeDatabase } from "../base/network.ts";
import { clusterMarkOf, databaseUrlOf, ledgerOf } from "./ledger-place.ts";
import { DEFAULT_PROFILE, type Home } from "./paths.ts";
import type { Settings } from "./settings.ts";

/** Whether the ledger is anywhere but in kerux.db. False while the settings cannot be read, unless it ever was. */
export function isClustered({ root }: Home): boolean {
  if (existsSync(clusterMarkOf(root))) return true;
  try {
    return !!databaseUrlOf(root);
  } catch (error) {
    if (error instanceof UserError) return false;
    throw error;
  }
}

/** What messages call the home's ledger. */
export function ledgerName(home: Home): string {
  const { url } = ledgerOf(home);
  return url ? describeDatabase(url) : "kerux.db";
}

/** How the ledger that a new process would open differs from the one at `url`, if it does. */
export function changeOfLedger(home: Home, url: string | undefined): { message: string; isSame: boolean } | undefined {
  try {
    if (ledgerOf(home).url === url) return undefined;
    const [used, set] = [url ? describeDatabase(url) : "kerux.db", ledgerName(home)];
    const message =
      used === set
        ? `The password or the options for ${used} have changed.`
        : `The gateway uses ${used}, and the settings now name ${set}.`;
    return { message, isSame: used === set };
  } catch (error) {
    if (error instanceof UserError) return { message: error.message, isSame: false };
    throw error;
  }
}

/** Why a named profile's own address has no effect, if it has one that is not the root's. */
export function ignoredDatabaseUrl(
  { home, config, sourceOf }: Pick<Settings, "home" | "config" | "sourceOf">,
  outer: Env = process.env,
): string | undefined {
  const own = config.database.url?.trim();
  if (!own || home.profile === DEFAULT_PROFILE) return undefined;
  try {
    if (own === databaseUrlOf(home.root, outer)) return undefined;
  } catch (error) {
    // The root's own fault is reported by whatever opens the ledger.
    if (!(error instanceof UserError)) throw error;
  }
  return `database.url at ${sourceOf(["database", "url"])} has no effect: all profiles share one ledger, so only the setting in ${home.root} counts.`;
}
