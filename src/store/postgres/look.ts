import type { Mark } from "../../base/ledger-mark.ts";
import { describeDatabase } from "../../base/network.ts";
import { postgresError } from "../../base/postgres.ts";
import { requireMarked } from "../identity.ts";
import type { Db } from "../store.ts";
import { formatOf } from "./migrations.ts";
import { openReaders } from "./queries.ts";

export async function readPostgresLedger<T>(
  url: string,
  mark: Mark | undefined,
  read: (db: Db) => Promise<T>,
): Promise<T | undefined> {
  const { db, pool } = openReaders(url);
  try {
    const format = await formatOf(pool).catch((cause: unknown) => {
      throw postgresError(url, cause);
    });
    await requireMarked(format === 0 ? undefined : db, describeDatabase(url), mark);
    return format === 0 ? undefined : await read(db);
  } finally {
    await pool.end();
  }
}
