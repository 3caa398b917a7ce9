import { UserError } from "../../base/errors.ts";
import { describeDatabase } from "../../base/network.ts";
import { databaseUrlOf, readMark } from "../../home/ledger-place.ts";
import { DEFAULT_PROFILE, type Home, locateRoot } from "../../home/paths.ts";
import { requireHome } from "../context.ts";
import { type Options, remark } from "../output.ts";

export const USE_PG_DUMP = "pg_dump saves it, and pg_restore brings it back; docs/cluster.md has the commands.";

/** Profiles share the ledger, so what concerns it is always of the root. */
export function rootHome(options: Options): Home {
  if (options.profile) remark("Profiles share one ledger, so this covers all of them.");
  return requireHome({ home: locateRoot(options).root, profile: DEFAULT_PROFILE });
}

/** The PostgreSQL database that holds the ledger, if one does. */
export function ledgerElsewhere(root: string): string | undefined {
  const mark = readMark(root)?.address;
  try {
    const url = databaseUrlOf(root);
    return url ? describeDatabase(url) : mark;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    // Broken settings are a reason for a backup or a restore. A gateway that has run on PostgreSQL has left the mark.
    return mark;
  }
}

export function withoutLedger(address: string): string {
  return `The archive does not hold the ledger (messages, sessions and the board), which is in ${address}. ${USE_PG_DUMP}`;
}
