import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withDatabase } from "../../src/base/sqlite.ts";
import { formatLocalTime } from "../../src/base/time.ts";
import { copyHermesHome } from "./hermes-home.js";
import { test as base } from "./world.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

/** The sample homes were written at about this time. */
const WRITTEN_AT = Date.parse("2026-12-25T11:30:00Z");

/** A copy of a real Hermes home for the doctor, a few days old and healthy, with stand-ins for its services. */
export class Patient {
  units = {};

  constructor({ home, model, telegram }, version) {
    Object.assign(this, { home, model, telegram });
    Object.assign(model, { key: "sk-fake-router-key-000000000000", models: ["kimi-k2.5", "glm-5", "glm-5.1"] });
    telegram.token = "1000000001:FAKE-telegram-token-000000000000000";
    copyHermesHome(home, version, (text) =>
      text.replaceAll("http://127.0.0.1:21080", model.url).replaceAll("http://127.0.0.1:21081", telegram.url),
    );
    this.#age(Date.now() - 72 * HOUR - WRITTEN_AT);

    mkdirSync(join(home.base, "bin"));
    for (const program of ["systemctl", "journalctl"]) {
      const script = `#!/bin/sh\nexec "${process.execPath}" "${join(import.meta.dirname, "fake-systemd.js")}" ${program} "$@"\n`;
      writeFileSync(join(home.base, "bin", program), script, { mode: 0o755 });
    }
    home.env.PATH = `${join(home.base, "bin")}:${process.env.PATH}`;
    writeFileSync(join(home.base, "systemd.json"), "{}");
  }

  #age(shift) {
    const { home } = this;
    for (const file of readdirSync(home.dir, { recursive: true })) {
      const later = (stamp) => formatLocalTime(Date.parse(`${stamp}Z`) + shift);
      if (file.endsWith(".log")) home.write(file, home.read(file).replace(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/gm, later));
      if (!file.endsWith("state.db")) continue;
      const seconds = shift / 1000;
      this.sql(
        `UPDATE messages SET timestamp = timestamp + ${seconds}; UPDATE sessions SET started_at = started_at + ${seconds}`,
        file,
      );
    }
    this.edit(
      "cron/jobs.json",
      /"next_run_at": "[^"]*"/,
      `"next_run_at": "${new Date(Date.now() + HOUR).toISOString()}"`,
    );
  }

  /** Fails if there is nothing to replace, so that a test cannot plant nothing. */
  edit(file, from, to) {
    const before = this.home.read(file);
    if (before.replace(from, to) === before) throw new Error(`${file} has no ${from}`);
    this.home.write(file, before.replace(from, to));
  }

  append(file, text) {
    appendFileSync(this.home.path(file), text);
  }

  /** `record` is what follows the time, such as `ERROR root: …`. */
  log(ago, record, file = "logs/agent.log") {
    this.append(file, `${formatLocalTime(Date.now() - ago)},000 ${record}\n`);
  }

  sql(statements, file = "state.db") {
    withDatabase(this.home.path(file), "salvage", (db) => db.exec(statements));
  }

  query(statement, file = "state.db") {
    return withDatabase(this.home.path(file), "read", (db) =>
      db
        .prepare(statement)
        .all()
        .map((row) => ({ ...row })),
    );
  }

  /** Overwrites the root page of a table or index. */
  damage(name, file = "state.db") {
    const [{ rootpage, size }] = this.query(
      `SELECT rootpage, (SELECT page_size FROM pragma_page_size) AS size FROM sqlite_master WHERE name = '${name}'`,
      file,
    );
    const bytes = readFileSync(this.home.path(file));
    writeFileSync(this.home.path(file), bytes.fill(0xa5, (rootpage - 1) * size, rootpage * size));
  }

  /** `journal` is a list of `[ms ago, message]`. */
  unit(name, properties = {}, journal = []) {
    const usual = {
      LoadState: "loaded",
      ActiveState: "active",
      SubState: "running",
      Result: "success",
      MainPID: 0,
      NRestarts: 0,
    };
    const entries = journal.map(([ago, message]) => ({ time: Date.now() - ago, message }));
    this.units[`${name}.service`] = { properties: { ...usual, ...properties }, journal: entries };
    writeFileSync(join(this.home.base, "systemd.json"), JSON.stringify(this.units));
  }

  /** Every call that systemd got. */
  systemdCalls() {
    const log = join(this.home.base, "systemd.log");
    return existsSync(log) ? readFileSync(log, "utf8").trimEnd().split("\n") : [];
  }

  /** Starts a process that looks like the Hermes gateway of `dir`, and runs `code`. */
  gatewayUp({ dir = ".", code = "process.stdin.resume()", env } = {}) {
    const child = this.home.spawn(["hermes_cli.main", "gateway", "run"], {
      command: [process.execPath, "-e", code],
      env,
    });
    this.home.write(`${dir}/gateway.pid`, JSON.stringify({ pid: child.pid, kind: "hermes-gateway" }));
    return child;
  }

  doctor(...args) {
    return runDoctor(this.home, ...args);
  }
}

/** The JSON report, with `code`, `stderr`, the whole `text`, and `problems`: the ids of unfixed errors and warnings. */
export async function runDoctor(home, ...args) {
  const { code, stdout, stderr } = await home.run("doctor", "--json", ...args);
  if (!stdout) throw new Error(`The doctor exited with ${code}: ${stderr}`);
  const report = JSON.parse(stdout);
  const problems = report.findings.filter(({ severity, fixed }) => severity !== "info" && !fixed).map(({ id }) => id);
  return { ...report, code, stderr, text: stdout + stderr, problems: [...new Set(problems)].sort() };
}

/** `admit(version)` gives a Patient. */
export const test = base.extend({
  admit: ({ home, model, telegram }, use) =>
    use((version = "v0.18") => new Patient({ home, model, telegram }, version)),
});
