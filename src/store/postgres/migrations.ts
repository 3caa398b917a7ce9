import { UserError } from "../../base/errors.ts";
import { type Client, lockNumber, SCHEMA } from "../../base/postgres.ts";
import { FORMAT_1 } from "./format-1.ts";

/** Entry N takes the database from format N to N + 1. A released entry is never edited. */
const MIGRATIONS: readonly string[] = [FORMAT_1];

/** 0 where Kerux has made nothing yet. */
export async function formatOf(client: Pick<Client, "query">): Promise<number> {
  const { rows } = await client.query(`select to_regclass('${SCHEMA}.format') is not null as exists`);
  return rows[0].exists ? (await client.query("select number from format")).rows[0].number : 0;
}

/** The caller holds the lock that lets one process migrate at a time. */
export async function migrate(client: Client, address: string): Promise<void> {
  const format = await formatOf(client);
  if (format > MIGRATIONS.length) {
    throw new UserError(
      `The ledger in ${address} has format ${format}, and this Kerux reads up to ${MIGRATIONS.length}. Upgrade Kerux; nothing was changed.`,
    );
  }
  if (format === MIGRATIONS.length) return;
  const { rows } = await client.query("show server_encoding");
  if (rows[0].server_encoding !== "UTF8") {
    throw new UserError(
      `${address} has the encoding ${rows[0].server_encoding}, which cannot hold every message. Create the database with ENCODING 'UTF8'.`,
    );
  }
  await client.query(`begin; select pg_advisory_xact_lock(${lockNumber("'write'")})`);
  for (const migration of MIGRATIONS.slice(format)) await client.query(migration);
  await client.query(`update format set number = ${MIGRATIONS.length}; commit`);
}
