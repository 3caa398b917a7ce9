import { sql } from "kysely";
import type { Ledger } from "./ledger.ts";
import { STILL_OPEN } from "./order.ts";

const ROWS_PER_WRITE = 1000;

/** Forgets the duplicate keys that have expired, a few at a time so that no commit is long. */
export async function pruneKeys({ store, profile }: Ledger): Promise<void> {
  for (;;) {
    const { rows } = await store.write((tx) =>
      sql`delete from turn_keys where (profile, source, route, key) in (
        select turn_keys.profile, turn_keys.source, turn_keys.route, key
        from turn_keys cross join turns
        where turns.id = turn_keys.turn_id and turn_keys.profile = ${profile} and expires_at <= ${Date.now()}
          and not ${STILL_OPEN}
        limit ${ROWS_PER_WRITE}
      ) returning 1`.execute(tx),
    );
    if (rows.length < ROWS_PER_WRITE) return;
  }
}
