import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { LogFile } from "../../src/base/log-file.ts";
import { Api, KEY } from "../api/support.js";
import { runDoctor } from "../support/patient.js";
import { OWNER, PROJECT_ID, PROJECT_SECRET, startPhoton } from "../support/photon.js";
import { LIVE } from "../support/photon-world.js";
import { REPO } from "../support/program.js";
import { call, obey } from "../support/script.js";
import { gate, never } from "../support/signals.js";
import { addEnv, test } from "../support/telegram-world.js";
import { range, texts } from "../support/world.js";
import { canMount, query, reasonsOf, ruin, smallDisk } from "./support.js";

test.skipIf(!canMount)(
  "on a full disk every way in stops, no tool starts, and all goes on when there is room",
  async ({ home, allow, model, telegram, onTestFinished }) => {
    const photon = await startPhoton();
    onTestFinished(() => photon.close());
    Object.assign(home.env, photon.env);
    const api_server = { enabled: true, extra: { port: 0, key: KEY } };
    allow(
      {},
      {
        route: { toolsets: ["terminal"] },
        approvals: { mode: "off" },
        platforms: { api_server },
        logging: { level: "debug" },
      },
    );
    addEnv(
      home,
      `PHOTON_PROJECT_ID=${PROJECT_ID}\nPHOTON_PROJECT_SECRET=${PROJECT_SECRET}\nPHOTON_ALLOWED_USERS=${OWNER}`,
    );
    const disk = await smallDisk(home, "16m");
    onTestFinished(disk.close);
    const full = gate();
    const ran = join(home.base, "ran");
    model.respond = (request, n) =>
      n === 1 ? full.opened.then(() => call("terminal", { command: `echo once >> ${ran}` })) : obey(request);
    const gateway = await home.start();
    await gateway.logged(LIVE);
    await gateway.post("r", { message: "use the tool" });
    await model.requests.nth(1);

    disk.fill(200_000);
    const acknowledged = [];
    for (let n = 0, status = 202; status === 202; n++) {
      ({ status } = await gateway.post("r", { message: `m${n}.` }));
      if (status === 202) acknowledged.push(`m${n}.`);
      else expect(status).toBe(503);
    }
    expect(acknowledged.length).toBeGreaterThan(0);
    expect(await gateway.logged("The ledger cannot be written")).toContain("Its disk is full");
    full.open();
    telegram.write("by telegram");
    photon.receive("by imessage");
    expect(await new Api(gateway).chat("by api")).toMatchObject({
      status: 503,
      body: { error: { code: "storage_unavailable" } },
    });
    await telegram.polls.nth(telegram.polls.items.length + 2);
    expect(telegram.pending).toHaveLength(1);
    expect((await gateway.get("/health")).status).toBe(200);
    expect(await reasonsOf(gateway)).toContain("storage.unavailable");
    const { problems } = await runDoctor(home, "--offline");
    expect([problems.includes("disk.low"), problems.includes("storage.corrupt")]).toEqual([true, false]);
    expect(existsSync(ran)).toBe(false);

    disk.free();
    const isAnswered = (sent, text) => sent.items.some((message) => message.text.includes(text));
    await telegram.messages.until(() =>
      [...acknowledged, "by telegram", "result: "].every((text) => isAnswered(telegram.messages, text)),
    );
    await photon.messages.until(() => isAnswered(photon.messages, "by imessage"));
    await gateway.logged(/Incident resolved.*storage.unavailable/);
    expect(readFileSync(ran, "utf8")).toBe("once\n");
    expect(texts(telegram).filter((text) => /m\d+\./.test(text))).toHaveLength(acknowledged.length);
    expect((await new Api(gateway).chat("again")).status).toBe(200);
    expect(gateway.lines.items.filter((line) => line.includes("The ledger cannot be written:"))).toHaveLength(1);
    await gateway.stop();

    // With no gateway, SQLite cannot even make the files that it needs for reading.
    disk.fill();
    expect((await runDoctor(home, "--offline")).problems).toEqual(["disk.low"]);
    expect((await home.run("gateway", "run")).stderr).toMatch(/disk is full|no space left/);
  },
);

test("nothing writes to a damaged ledger, and the doctor salvages every table", async ({
  home,
  start,
  model,
  telegram,
}) => {
  const first = await start({ gateway: { max_concurrent_turns: 1 } });
  await first.post("r", { message: "answered" }, { id: "answered" });
  await first.logged("Reply sent");
  model.respond = () => never;
  // Each payload fills a page of its own.
  for (const n of range(6))
    await first.post("r", { message: `m${n}`, pad: `${n === 2 ? "DOOMED" : ""}`.padEnd(3000, "x") }, { id: `m${n}` });
  await first.stop("SIGKILL");
  const ledger = home.path("kerux.db");
  const many = "WITH RECURSIVE n(i) AS (SELECT 1000 UNION ALL SELECT i + 1 FROM n WHERE i < 1999)";
  await query(
    ledger,
    `${many} INSERT INTO cursors SELECT 'default', 'c' || i, iif(i = 1500, '"DOOMED"', i), 0 FROM n`,
    "write",
  );
  await query(ledger, "PRAGMA wal_checkpoint(TRUNCATE)", "write");
  const tables = (await query(ledger, "SELECT name FROM sqlite_master WHERE type = 'table'")).map(({ name }) => name);
  const counts = async (path) =>
    (await query(path, `SELECT ${tables.map((name) => `(SELECT count(*) FROM ${name}) AS ${name}`)}`))[0];
  const before = await counts(ledger);
  await ruin(ledger, { text: "DOOMED" });

  model.respond = ({ user }) => user;
  const hurt = await home.start();
  await hurt.logged("so nothing more is written to it");
  const bytes = () =>
    [readFileSync(ledger), readFileSync(`${ledger}-wal`)].map((file) =>
      createHash("sha256").update(file).digest("hex"),
    );
  const frozen = bytes();
  expect((await hurt.post("r")).status).toBe(503);
  expect(await reasonsOf(hurt)).toContain("storage.corrupt");
  expect((await home.run("inbox", "cancel", "m5")).stderr).toContain("is damaged");
  await hurt.stop();
  expect(await home.run("gateway", "run")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("kerux doctor --fix"),
  });

  expect(await home.json("inbox", "list")).toHaveLength(7);
  // With no gateway to say so, it is the mark on the file that shows it.
  expect(await home.incidents()).toContainEqual(
    expect.objectContaining({ id: "storage.corrupt", evidence: expect.stringContaining("nothing more is written") }),
  );
  expect(bytes()).toEqual(frozen);

  const { stdout } = await home.run("doctor", "--fix", "--yes", "--only", "storage", "--json");
  expect(stdout).toMatch(/contents: 6 saved, .*cancelled for want of their payload.*kerux restore /);
  const after = await counts(`${ledger}.salvaged`);
  expect(after.cursors).toBeGreaterThan(700);
  for (const table of tables.filter((name) => name !== "cursors"))
    expect(after[table], table).toBeGreaterThanOrEqual(before[table]);

  expect((await home.run("restore", `${ledger}.salvaged`)).code).toBe(0);
  const mended = await home.start();
  await mended.post("r", { message: "new" });
  await telegram.messages.until(() =>
    ["m0", "m1", "m3", "m4", "m5", "new"].every((text) => texts(telegram).includes(text)),
  );
  expect((await home.run("inbox", "show", "m2")).stdout).toMatch(/cancelled.*payload was lost/s);
});

test("a ledger that is moved away takes no message", async ({ home, start }) => {
  const gateway = await start();
  renameSync(home.path("kerux.db"), home.path("aside"));
  expect((await gateway.post("r")).status).toBe(503);
  await gateway.logged("was moved or replaced while in use");
  renameSync(home.path("aside"), home.path("kerux.db"));
  expect((await gateway.post("r")).status).toBe(202);
});

test("two processes that rotate one log lose no line", async ({ home }) => {
  home.write("logs/kerux.log", "");
  const { build } = await import("esbuild");
  const contents = `import { LogFile } from "./src/base/log-file.ts";
    const file = new LogFile(process.argv[1], () => ({ maxBytes: 4000, backups: 200 }));
    console.log("ready");
    process.stdin.on("end", () => { for (let n = 0; n < 10000; n++) file.write(process.pid + " " + n + "\\n"); }).resume();`;
  const bundle = {
    stdin: { contents, resolveDir: REPO },
    bundle: true,
    packages: "external",
    format: "esm",
    platform: "node",
    write: false,
  };
  const [{ text }] = (await build(bundle)).outputFiles;
  const writers = range(2).map(() =>
    spawn(process.execPath, ["--input-type=module", "-e", text, home.path("logs/kerux.log")], { cwd: REPO }),
  );
  await Promise.all(writers.map(({ stdout }) => once(stdout, "data")));
  for (const { stdin } of writers) stdin.end();
  expect(await Promise.all(writers.map(async (writer) => (await once(writer, "exit"))[0]))).toEqual([0, 0]);

  const files = readdirSync(home.path("logs")).filter((name) => name.startsWith("kerux.log"));
  expect(files.length).toBeGreaterThan(10);
  expect(new Set(files.flatMap((name) => home.read(`logs/${name}`).split("\n").filter(Boolean))).size).toBe(20_000);
});

test("a line that a full disk has cut does not spoil the next", ({ home }) => {
  home.write("kerux.log", 'whole\n{"cut');
  const file = new LogFile(home.path("kerux.log"), () => ({ maxBytes: 4000, backups: 1 }));
  file.write("next\n");
  file.close();
  expect(home.read("kerux.log")).toBe('whole\n{"cut\nnext\n');
});
