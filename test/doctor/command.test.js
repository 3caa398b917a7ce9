import { execSync } from "node:child_process";
import { chmodSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { createAim } from "../../src/doctor/aim.ts";
import { REPO } from "../support/program.js";
import { test } from "../support/surgery.js";

const ids = ({ findings }) => [...new Set(findings.map(({ id }) => id))].sort();

test("the text groups by area, worst first, folds consequences, and cannot drive a terminal", async ({
  ward,
  home,
  model,
}) => {
  const patient = ward("v0.11");
  patient.append("config.yaml", "api_server:\n  enabled: true\n");
  patient.append("logs/agent.log", "\0\n");
  patient.damage("idx_sessions_source");
  patient.log(1000, `ERROR root: Non-retryable client error: Error code: 401 \u001b[2J bad key ${model.key}`);
  const { code, stdout } = await home.run("doctor", "--offline", { env: { FORCE_COLOR: "1" } });
  expect(code).toBe(1);
  const levels = stdout.match(/^ {2}(error|warning)/gm).map((level) => level.trim());
  expect(levels).toEqual(levels.toSorted());
  expect(stdout).toMatch(/\n\ndb\n {2}error .*\[db\.corrupt\]\n +Cause: .*\n( +Evidence: .*\n)+ +Next: /);
  expect(stdout).toMatch(/\[api\.config_ignored\]\n( {4}.*\n)+ +Related: .*\[api\.key_missing\]/);
  expect(stdout).toMatch(/agent\.log:\d+, .*401 \\x1b\[2J bad key \*{8}/);
  expect(stdout).toMatch(/\nNot checked\n(.*\n)*.*state\.db is damaged\n(.*\n)*\d+ of \d+ checks passed\.\n/);
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
});

test("--only and --skip take ids and areas, and the exit status tells the three outcomes apart", async ({
  ward,
  home,
}) => {
  const patient = ward("v0.11");
  patient.append("logs/agent.log", "\0");
  expect(await patient.doctor("--only", "logs")).toMatchObject({ code: 1, ok: false, problems: ["logs.nul_bytes"] });
  const rest = await patient.doctor("--only", "logs,sessions", "--skip", "logs", "--skip", "sessions.empty");
  expect([rest.code, ids(rest)]).toEqual([0, ["sessions.untitled"]]);
  for (const [flags, complaint] of [
    [["--only", "sesions"], 'Did you mean "sessions"?'],
    [["--home", home.path("absent")], "There is no home"],
    [["-p", "nobody"], "There is no profile"],
    [["--restart"], "goes with --fix"],
    [["--fixx"], "unknown option"],
  ])
    expect(await home.run("doctor", ...flags)).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(complaint),
    });
});

test("without a home of Kerux's, it examines HERMES_HOME or ~/.hermes", async ({ ward, home }) => {
  ward("v0.11");
  const examined = async (env) =>
    JSON.parse((await home.run("doctor", "--json", "--only", "disk", { env: { KERUX_HOME: "", ...env } })).stdout).home;
  expect(await examined({ HERMES_HOME: home.dir })).toBe(home.dir);
  renameSync(home.dir, join(home.base, ".hermes"));
  expect(await examined()).toBe(join(home.base, ".hermes"));
  home.write("../.kerux/config.yaml", "");
  expect(await examined({ HERMES_HOME: join(home.base, ".hermes") })).toBe(join(home.base, ".kerux"));
});

test("a printed command works as it stands, on the home and profile at fault", async ({ ward, home }) => {
  ward("v0.18").append("profiles/reviewer2/logs/agent.log", "\0");
  const dir = join(home.base, "my $& home");
  renameSync(home.dir, dir);
  const { stdout } = await home.run("doctor", "--home", dir, "--only", "logs");
  expect(stdout).toContain(`\`kerux doctor --fix --home '${dir}' -p reviewer2\``);
  expect(stdout).toContain(`\`kerux doctor --fix --home '${dir}'\` can repair 1 finding.`);
  const { code, stderr } = await home.run(
    "doctor",
    "--fix",
    "--home",
    dir,
    "-p",
    "reviewer2",
    "--only",
    "logs",
    "--yes",
  );
  expect([code, stderr]).toEqual([0, expect.stringContaining(`\`kerux doctor --undo --home '${dir}'\``)]);
});

test("--deep makes one real call to each model, and checks every page of a large database", async ({ ward, model }) => {
  const patient = ward("v0.11");
  patient.sql("INSERT INTO state_meta VALUES ('padding', zeroblob(70e6))");
  const skipped = ({ checks }) =>
    checks.skipped.filter(({ reason }) => reason.includes("--deep")).map(({ check }) => check);
  const called = () => model.requests.items.map(({ body }) => body?.model).filter(Boolean);
  expect(skipped(await patient.doctor())).toEqual(["real completions", "state.db integrity"]);
  expect(called()).toEqual([]);
  const deep = await patient.doctor("--deep");
  expect([deep.problems, skipped(deep)]).toEqual([[], []]);
  expect(called()).toContain("kimi-k2.5");
  expect(called()).toEqual([...new Set(called())]);
});

test("no secret reaches the report, the text or a diff", async ({ ward, home, model, telegram }) => {
  const patient = ward("v0.11");
  patient.log(
    1000,
    `ERROR root: Non-retryable client error: Error code: 401 ${model.key} at https://u:url-password@h/bot${telegram.token}`,
  );
  patient.append(
    "config.yaml",
    `fallback_providers: '[{"provider": "custom", "model": "m", "api_key": "quoted-secret-1"}]'\n`,
  );
  const file = join(home.base, "report.md");
  const { stdout, stderr } = await home.run("doctor", "--offline", "--dry-run", "-v", "--report", file);
  const report = readFileSync(file, "utf8");
  expect(report).toMatch(/^# Kerux doctor report\n.*Home: `~\/home`.*`provider\.auth`.*## Not checked/s);
  expect(stdout).toContain("-fallback_providers:");
  expect(report + stdout + stderr).not.toMatch(/sk-fake|FAKE-telegram|url-password|quoted-secret|fake-webhook/);
  expect(report).not.toContain(home.base);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test("explain prints the catalogue, and docs/findings.md is the same text", async ({ home }) => {
  const explain = (...args) => home.run("doctor", "explain", ...args);
  expect((await explain("db.corrupt")).stdout).toMatch(/^db\.corrupt: .*\n\nLevel +error\nCause .*\nRemedy /);
  expect((await home.json("doctor", "explain", "kanban")).map(({ id }) => id)).toEqual([
    "kanban.corrupt",
    "kanban.stalled",
    "kanban.gave_up",
    "kanban.dispatch_failing",
    "kanban.not_imported",
  ]);
  expect(await explain("db.corupt")).toMatchObject({ code: 2, stderr: expect.stringContaining('"db.corrupt"?') });
  expect((await explain("--markdown")).stdout, "run `npm run docs`").toBe(
    readFileSync(join(REPO, "docs/findings.md"), "utf8"),
  );
});

test.for([
  ["kerux inbox list --all", "kerux inbox list --all -p side"],
  ["kerux gateway status --deep --all", "kerux gateway status --deep --all"],
  ["kerux -p side gateway restart", "kerux -p side gateway restart"],
])("a remedy's `%s` gets a profile only if it can take one", ([written, aimed], { home }) => {
  expect(createAim(home.dir, { namesHome: false })(`Run \`${written}\`.`, "side")).toBe(`Run \`${aimed}\`.`);
});

test("the chmod that it suggests works for a home with a space in its name", async ({ home }) => {
  home.write("my home/.env", "MODEL_KEY=sk-open-to-all\n");
  chmodSync(home.path("my home/.env"), 0o644);
  const { findings } = await home.json("doctor", "--home", home.path("my home"), "--only", "env.permissions");
  execSync(findings[0].remedy.split("`")[1]);
  expect(statSync(home.path("my home/.env")).mode & 0o777).toBe(0o600);
});
