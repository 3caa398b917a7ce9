import { execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./ports.js";

export const PASSWORD = "pg-test-password-0001";
/** Debian keeps the server's programs off PATH. */
const DEBIAN = "/usr/lib/postgresql";

const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
const folders = [...(process.env.PATH ?? "").split(delimiter), ...versions.map((each) => join(DEBIAN, each, "bin"))];
const initdb = folders.map((folder) => join(folder, "initdb")).find(existsSync);

/** The folder of PostgreSQL's programs, if it is installed. */
export const POSTGRES_BIN = initdb && !process.env.KERUX_TEST_NO_POSTGRES && dirname(realpathSync(initdb));

/** PostgreSQL refuses to run as root. */
export function unprivileged() {
  if (process.getuid() !== 0) return {};
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"])));
  return { uid, gid };
}

/** Runs SQL on a connection of its own, and gives the rows of its last statement. */
export async function query(url, text, values) {
  const client = new pg.Client({ connectionString: url, options: "-c search_path=kerux,public" });
  await client.connect();
  try {
    return [await client.query(text, values)].flat().at(-1).rows;
  } finally {
    await client.end();
  }
}

/** Makes an empty database on the server at `url`, and gives its address. */
export async function createDatabase(url, options = "") {
  const name = `test_${randomBytes(6).toString("hex")}`;
  await query(url, `create database ${name} ${options}`);
  return new URL(`/${name}`, url).href;
}

export function dropDatabase(serverUrl, url) {
  return query(serverUrl, `drop database if exists ${new URL(url).pathname.slice(1)} with (force)`);
}

/** A real server in a temporary folder, on loopback. */
export async function startPostgres({ settings = {} } = {}) {
  const user = unprivileged();
  const base = mkdtempSync(join(tmpdir(), "kerux-pg-"));
  if (user.uid) chownSync(base, user.uid, user.gid);
  const [data, passwordFile] = [join(base, "data"), join(base, "password")];
  writeFileSync(passwordFile, PASSWORD);
  const as = { ...user, cwd: base, env: { PATH: process.env.PATH, LC_ALL: "C" } };
  const flags = ["-U", "kerux", "-A", "scram-sha-256", "--pwfile", passwordFile, "-E", "UTF8", "--locale", "C.UTF-8"];
  await promisify(execFile)(join(POSTGRES_BIN, "initdb"), ["-D", data, "--no-sync", ...flags], as);

  const port = await freePort();
  const all = { listen_addresses: "127.0.0.1", port, unix_socket_directories: "", max_connections: 400, ...settings };
  let child;
  const server = {
    url: `postgres://kerux:${PASSWORD}@127.0.0.1:${port}/postgres`,
    start() {
      const options = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
      child = spawn(join(POSTGRES_BIN, "postgres"), ["-D", data, ...options], as);
      const last = [];
      return new Promise((resolve, reject) => {
        createInterface({ input: child.stderr }).on("line", (line) => {
          if (last.push(line) > 20) last.shift();
          if (line.includes("ready to accept connections")) resolve();
        });
        child.on("close", () => reject(new Error(`PostgreSQL did not start:\n${last.join("\n")}`)));
      });
    },
    /** SIGINT is a fast shutdown. SIGQUIT is a crash, with recovery at the next start. */
    async stop(signal = "SIGINT") {
      if (child.kill(signal)) await once(child, "exit");
    },
    async close() {
      await server.stop("SIGQUIT");
      rmSync(base, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}
