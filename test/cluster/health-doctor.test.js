import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import pg from "pg";
import { describe, expect } from "vitest";
import { maskUrl, passwordsIn } from "../../src/base/secrets.ts";
import { judgeNodes } from "../../src/doctor/checks/cluster.ts";
import { digestOf } from "../../src/health/settings-digest.ts";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { PASSWORD, query } from "../support/postgres.js";
import { REPO } from "../support/program.js";
import { range } from "../support/world.js";
import { diagnose, eventually, MANY_PROCESSES, nameOf, onNodeVersion } from "./health-support.js";
import { test } from "./support.js";

const NOT_A_LEDGER = "not a database, and no longer in use";

describe.concurrent("the doctor in a cluster", MANY_PROCESSES, () => {
  test("finds nodes that differ, a lead that no node has, and a server that is set badly", async ({
    home,
    share,
    node,
    database,
    expect,
  }) => {
    share();
    const stranger = new pg.Client(database);
    await stranger.connect();
    await stranger.query("select pg_advisory_lock(hashtextextended('kerux:lead/default', 0))");
    await query(database, `alter database ${new URL(database).pathname.slice(1)} connection limit 30`);
    home.write("kerux.db", NOT_A_LEDGER);
    const a = await node("a", onNodeVersion("21.7.0"));
    const b = await home.start({ clock: { ahead: 90_000 } });
    expect(a.banner).toMatch(/pg-boss.*declares Node 22.12 or later, and this is 21.7.0/);

    const found = await diagnose(home);
    const evidence = (id) => found[id]?.evidence.join("\n");
    expect(evidence("cluster.settings_differ")).toBe(`model differs: ${nameOf(a)} | ${nameOf(b)}`);
    expect(evidence("cluster.versions_differ")).toContain(`on Node 21: ${nameOf(a)}`);
    expect(evidence("cluster.clock_differs")).toMatch(new RegExp(`^${nameOf(b)} is .* ahead of the database's clock$`));
    expect(evidence("cluster.no_lead")).toMatch(/2 nodes.*process \d+ holds its lock/);
    expect(evidence("cluster.few_connections")).toContain(
      "CONNECTION LIMIT is 30, and 2 nodes and a command may need 33",
    );
    expect(evidence("cluster.not_durable")).toContain("fsync = off");
    expect(evidence("cluster.not_migrated")).toContain("kerux.db exists");
    expect(evidence("cluster.local_state")).toMatch(/Background processes.*browsers.*stdio MCP/s);
    expect(Object.keys(found).filter((id) => /^(storage|port)\.|not_running/.test(id))).toEqual([]);

    await stranger.end();
    await b.stop();
    await query(database, "insert into cursors values ('', 'migrated', '{}', 0)");
    await a.logged("This node now leads");
    const left = Object.keys(await diagnose(home)).filter((id) => id.startsWith("cluster."));
    expect(left.sort()).toEqual(["cluster.local_state", "cluster.not_durable"]);
  });

  test("an address that has no effect is reported, and no restart leaves the ledger behind", async ({
    home,
    configure,
    database,
    expect,
  }) => {
    delete home.env.KERUX_DATABASE_URL;
    configure();
    home.write("profiles/side/config.yaml", { database: { url: database } });
    expect((await diagnose(home))["cluster.url_ignored"].evidence[0]).toMatch(/side\/config.yaml:2.* has no effect/);
    expect((await home.run("-p", "side", "config", "check")).stdout).toContain("all profiles share one ledger");

    const gateway = await home.start();
    configure({ database: { url: database } });
    await gateway.logged(/The gateway uses kerux.db, and the settings now name postgres:.*cluster.url_changed/);
    await eventually(() => home.incidents(), expect.poll).toMatchObject([{ id: "cluster.url_changed" }]);
    expect((await diagnose(home))["cluster.url_changed"].evidence[0]).toContain("The gateway uses kerux.db");
    expect((await home.run("gateway", "run")).stderr).toContain("still serving profile");
    expect(await home.run("gateway", "restart")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("kerux.db"),
    });
    gateway.child.kill("SIGUSR1");
    await gateway.logged("It would leave its ledger behind");
    configure();
    await gateway.logged(/Incident resolved.*cluster.url_changed/);
  });

  test("the password shows nowhere, however it is written", async ({ home, configure, database, model, expect }) => {
    delete home.env.KERUX_DATABASE_URL;
    const encoded = PASSWORD.replaceAll("-", "%2D");
    const url = `${database.replace(`:${PASSWORD}`, "")}?password=${encoded}`;
    configure({ database: { url } });
    model.respond = () => ({ status: 400, message: `Neither ${PASSWORD} nor ${encoded} will do` });
    const gateway = await home.start();
    await gateway.post("r");
    await gateway.logged("Turn parked");
    const shown = [gateway.banner, JSON.stringify(await query(database, "select * from nodes"))];
    for (const command of ["status", "config show", "config get database.url", "doctor --offline --json"])
      shown.push(JSON.stringify(await home.run(...command.split(" "))));
    home.write("config.yaml", `database:\n  url: "${url}\n`);
    for (const command of ["status", "doctor --offline"])
      shown.push(JSON.stringify(await home.run(...command.split(" "))));
    await eventually(() => home.read("logs/kerux.log"), expect.poll).toContain("config.yaml_invalid");
    shown.push(home.read("logs/kerux.log"), home.read(`run/nodes/${nameOf(gateway)}.json`));
    expect(shown.filter((text) => text.includes(PASSWORD) || text.includes(encoded))).toEqual([]);
  });
});

test.for([
  ["postgres://u:p%40ss-word@h/db", ["p%40ss-word", "p@ss-word"], "postgres://u:********@h/db"],
  ["postgres://u:p@ss-word@h/db", ["p@ss-word"], "postgres://u:********@h/db"],
  ["postgres://h/db?password=100%25x%&a=b", ["100%25x%", "100%x%"], "postgres://h/db?password=********&a=b"],
  ["postgres://u:correct horse@h/db", ["correct horse"], "postgres://u:********@h/db"],
  ["postgres://h/db?password=my own pw&a=b", ["my own pw"], "postgres://h/db?password=********&a=b"],
  ["postgres://u@h:5432/db", [], "postgres://u@h:5432/db"],
])("the password in %s is known", ([url, passwords, masked]) => {
  expect(passwordsIn(url)).toEqual(passwords);
  expect(maskUrl(url)).toBe(masked);
});

test("a digest ignores secrets and what nodes may differ in, and nothing else", ({ home, configure }) => {
  const digest = (config) => {
    configure(config);
    return digestOf(loadSettings(homeOf(home.dir, "default"), { HERMES_MANAGED_DIR: home.base }));
  };
  const usual = digest({});
  const own = { extra: { port: 9001, host: "::" }, route: { secret: "other" }, database: { url: "postgres://h/d" } };
  expect(digest(own)).toEqual(usual);
  const changed = digest({ route: { prompt: "other" } });
  expect(Object.keys(usual).filter((name) => usual[name] !== changed[name])).toEqual(["platforms.webhook"]);
});

test("nodes of two versions are not also said to differ in their settings", () => {
  const node = (version) => ({
    ...{ name: version, version, nodeVersion: "22.12.0", state: "running" },
    ...{ settings: { agent: version }, incidents: [], vitals: {} },
  });
  expect(judgeNodes([node("1.0.0"), node("1.1.0")]).map(({ id }) => id)).toEqual([
    "cluster.versions_differ",
    "cluster.local_state",
  ]);
});

test("processes that share a log lose no line to its rotation", async ({ home }) => {
  const [WRITERS, LINES] = [3, 1500];
  const contents = `import { LogFile } from "./src/base/log-file.ts";
    const file = new LogFile(process.argv[2], () => ({ maxBytes: 2000, backups: 100 }));
    process.on("message", () => {
      for (let at = 0; at < ${LINES}; at++) file.write(process.argv[3] + " " + at + "\\n");
      process.exit();
    });
    process.send("ready");`;
  const { outputFiles } = await build({
    ...{ stdin: { contents, resolveDir: REPO }, bundle: true, packages: "external" },
    ...{ format: "esm", platform: "node", write: false },
  });
  const args = ["--input-type=module", "-e", outputFiles[0].text, "-", home.path("logs/kerux.log")];
  const options = { cwd: REPO, stdio: ["ignore", "inherit", "inherit", "ipc"] };
  const writers = range(WRITERS).map((name) => spawn(process.execPath, [...args, String(name)], options));
  await Promise.all(writers.map((writer) => once(writer, "message")));
  for (const writer of writers) writer.send("go");
  await Promise.all(writers.map((writer) => once(writer, "exit")));

  const files = readdirSync(home.path("logs")).filter((name) => name.startsWith("kerux.log"));
  const lines = files.flatMap((name) => home.read(join("logs", name)).split("\n")).filter(Boolean);
  expect(files.length).toBeGreaterThan(3);
  expect(lines.sort()).toEqual(
    range(WRITERS)
      .flatMap((name) => range(LINES).map((at) => `${name} ${at}`))
      .sort(),
  );
});
