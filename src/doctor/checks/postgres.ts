import { existsSync } from "node:fs";
import { sql } from "kysely";
import { UserError } from "../../base/errors.ts";
import { describeDatabase } from "../../base/network.ts";
import { isLive } from "../../base/node-report.ts";
import { plural } from "../../base/text.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { isClustered } from "../../home/ledger-review.ts";
import { readNodes } from "../../ledger/nodes.ts";
import { readCursor } from "../../store/cursors.ts";
import { readLedger } from "../../store/open.ts";
import type { Db } from "../../store/store.ts";
import type { Install } from "../evidence/install.ts";
import { ifAny } from "../evidence/quote.ts";
import type { InstallCheck, Observation } from "../types.ts";

const CONNECTIONS_EACH = 11;

export const databaseServer: InstallCheck = {
  name: "PostgreSQL",
  ids: ["storage.unreachable", "cluster.few_connections", "cluster.not_durable", "cluster.not_migrated"],
  async run(install) {
    const { home } = install.main;
    let subject = "database.url";
    try {
      const place = ledgerOf(home);
      if (!place.url) return [];
      subject = describeDatabase(place.url);
      const seen = await readLedger(place, async (db) => ({
        found: await judgeServer(db, subject, install),
        isMigrated: !!(await readCursor(db, "", "migrated")),
      }));
      const evidence = [`${home.database} exists, and ${subject} has no record of a migration`];
      const isLeftOut = existsSync(home.database) && !seen?.isMigrated;
      return [...(seen?.found ?? []), ...ifAny("cluster.not_migrated", subject, isLeftOut ? evidence : [])];
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      // Files that cannot be read are another check's, and need not mean PostgreSQL at all.
      if (!isClustered(home) && "fault" in install.main.reading()) return [];
      return [{ id: "storage.unreachable", subject, evidence: [error.message] }];
    }
  },
};

async function judgeServer(db: Db, subject: string, { profiles }: Install): Promise<Observation[]> {
  const { rows } = await sql<{ fsync: string; server: number; role: number; database: number }>`
    select current_setting('fsync') as fsync,
      current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int as server,
      (select case when rolsuper then -1 else rolconnlimit end from pg_roles where rolname = current_user) as role,
      (select datconnlimit from pg_database where datname = current_database()) as database`.execute(db);
  const { fsync, server, role, database } = rows[0] as (typeof rows)[number];
  const nodes = (await Promise.all(profiles.map(({ name }) => readNodes(db, name)))).flat().filter(isLive);
  const count = Math.max(1, new Set(nodes.map(({ name }) => name)).size);
  const needed = CONNECTIONS_EACH * (count + 1);
  const limits = [
    ["max_connections, less those that are reserved,", server],
    ["The user's CONNECTION LIMIT", role],
    ["The database's CONNECTION LIMIT", database],
  ] as const;
  const evidence = limits
    .filter(([, limit]) => limit >= 0 && limit < needed)
    .map(([what, limit]) => `${what} is ${limit}, and ${plural(count, "node")} and a command may need ${needed}`);
  return [
    ...ifAny("cluster.few_connections", subject, evidence),
    ...ifAny("cluster.not_durable", subject, fsync === "off" ? [`${subject} has fsync = off`] : []),
  ];
}
