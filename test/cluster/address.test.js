import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { connectPostgres, disconnect } from "../../src/base/postgres.ts";
import { checkDatabaseUrl } from "../../src/home/ledger-place.ts";
import { query, startPostgres, unprivileged } from "../support/postgres.js";
import { hasPostgres, test } from "../support/world.js";

test("an address works as psql reads it, for a role that only owns its database", async ({
  start,
  home,
  telegram,
  skip,
  onTestFinished,
}) => {
  skip(!hasPostgres, "PostgreSQL is not installed");
  const user = unprivileged();
  const folder = mkdtempSync(join(tmpdir(), "kerux-socket-"));
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(folder, name));
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=elsewhere`.split(" ");
  execFileSync("openssl", [...request, "-keyout", key, "-out", cert], { ...user, stdio: "pipe" });
  const tls = { ssl: "on", ssl_key_file: key, ssl_cert_file: cert };
  const server = await startPostgres({ settings: { fsync: "off", unix_socket_directories: folder, ...tls } });
  onTestFinished(() => server.close().then(() => rmSync(folder, { recursive: true })));
  const password = "50% o=ff@é";
  await query(server.url, `create role owner login password '${password}'`);
  await query(server.url, 'create database "my ledger" owner owner');

  const { port } = new URL(server.url);
  const login = `postgres://owner:${encodeURIComponent(password)}`;
  const usual = `${login}@127.0.0.1:${port}/my%20ledger`;
  const wayOf = async (text) => {
    const client = await connectPostgres(checkDatabaseUrl("url", text), { name: "test" }, () => undefined);
    const { rows } = await client.query(`select case when inet_client_addr() is null then 'socket'
      when ssl then 'tls' else 'plain' end as way from pg_stat_ssl where pid = pg_backend_pid()`);
    await disconnect(client);
    return rows[0].way;
  };
  const cases = [
    [` "${usual}"\r`, "plain"],
    [`postgresql://owner:${password}@127.0.0.1:${port}/my ledger`, "plain"],
    [`${usual}?options=-c%20work_mem%3D8MB&sslmode=disable`, "plain"],
    [`${usual}?sslmode=allow`, "plain"],
    [`${usual}?sslmode=require`, "tls"],
    [`${usual}?sslmode=verify-ca&sslrootcert=${cert}`, "tls"],
    [`${usual}?sslmode=verify-full&sslrootcert=${cert}`, expect.stringContaining("does not match")],
    [`${usual}?sslrootcert=system`, expect.stringMatching(/self.signed certificate/)],
    [`${login}@/my%20ledger?host=${folder}&port=${port}`, "socket"],
    [`${login}@${encodeURIComponent(folder)}:${port}/my%20ledger`, "socket"],
  ];
  for (const [text, way] of cases)
    expect([text, await wayOf(text).catch(({ message }) => message)]).toEqual([text, way]);

  home.env.KERUX_DATABASE_URL = `${usual}?sslmode=require`;
  const gateway = await start();
  await gateway.post("r");
  await telegram.messages.nth(1);
  expect(await gateway.stop()).toBe(0);
  expect(gateway.lines.items.filter((line) => /warn|error/i.test(line))).toEqual([]);
});
