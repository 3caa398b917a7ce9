import { POSTGRES_BIN, startPostgres } from "./postgres.js";

const SKIPPED = `PostgreSQL is not installed, so its tests are skipped: test/cluster, and the second run of the ledger's tests.
To run them, install Debian's package postgresql, or put the folder of initdb and postgres on PATH.`;

/** One server for the whole run. Each test makes a database of its own on it. */
export default async function setup(project) {
  if (!POSTGRES_BIN && process.env.KERUX_TEST_ALL) throw new Error(SKIPPED);
  if (!POSTGRES_BIN) return () => console.warn(`\n${SKIPPED}\n`);
  // Tests of durability start a server of their own.
  const server = await startPostgres({ settings: { fsync: "off" } });
  project.provide("postgres", server.url);
  return server.close;
}
