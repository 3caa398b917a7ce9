import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { afterWakeWord } from "../../src/channels/chat/wake-words.ts";
import { wakeWordsOf } from "../../src/channels/photon/mentions.ts";
import { setupOf } from "../../src/channels/photon/project.ts";
import { homeOf } from "../../src/home/paths.ts";
import { loadSettings } from "../../src/home/settings.ts";
import { AGENT_NUMBER, OWNER, PROJECT_ID, PROJECT_SECRET } from "../support/photon.js";
import { LIVE, test } from "../support/photon-world.js";
import { REPO } from "../support/program.js";

const NO_CREDENTIALS = { PHOTON_PROJECT_ID: null, PHOTON_PROJECT_SECRET: null };

const settingsOf = (home, env = {}) => loadSettings(homeOf(home.dir, "default"), env);
const authFile = (project) => ({ credential_pool: { photon_project: [project] } });

test("credentials come from the variables, then config.yaml, then auth.json", ({ home }) => {
  const read = (env) => setupOf(settingsOf(home, env));
  expect(read().kind).toBe("off");
  expect(read({ PHOTON_PROJECT_ID: "e" })).toMatchObject({
    kind: "broken",
    why: expect.stringContaining("PHOTON_PROJECT_SECRET"),
  });
  home.write("auth.json", "{ broken");
  expect(read().kind).toBe("off");
  expect(read({ PHOTON_ALLOWED_USERS: OWNER })).toMatchObject({
    kind: "broken",
    why: expect.stringContaining("auth.json:1"),
  });

  home.write("auth.json", authFile({ project_id: "old", project_secret: "a-secret" }));
  expect(read().project).toMatchObject({ id: "old", secret: "a-secret" });
  home.write(
    "auth.json",
    `\uFEFF${JSON.stringify(authFile({ spectrum_project_id: "a", project_id: "old", project_secret: "a-secret" }))}\r\n`,
  );
  expect(read().project).toMatchObject({ id: "a", secret: "a-secret" });
  home.write("auth.json", "{ half saved");
  expect(read().project).toMatchObject({ id: "a", secret: "a-secret" });

  home.write("config.yaml", { platforms: { photon: { extra: { project_id: "c" } } } });
  expect(read().project).toMatchObject({ id: "c", secret: "a-secret" });
  expect(read({ PHOTON_PROJECT_ID: "e", PHOTON_PROJECT_SECRET: "e-secret" }).project).toMatchObject({
    id: "e",
    secret: "e-secret",
  });
  home.write("config.yaml", { platforms: { photon: { extra: { project_secret: "${GONE}" } } } });
  expect(read()).toMatchObject({ kind: "broken", why: expect.stringContaining("GONE") });
  home.write("config.yaml", { photon: { enabled: false } });
  expect(read().kind).toBe("off");
});

test.for([
  ['["^bot\\\\b", "x{1,2}y"]', "Bot: go", "go"],
  ["^bot\\b, x{1,2}y", "a xxy b", "a xxy b"],
  ["[Bb]ot", "bot go", "go"],
  ["(?i)bot,(", "BOT go", "go"],
  ["bot", "hermes go", undefined],
])("the wake words %s in %j", ([patterns, text, left], { home }) => {
  expect(afterWakeWord(text, wakeWordsOf(settingsOf(home, { PHOTON_MENTION_PATTERNS: patterns })))).toBe(left);
  home.write("config.yaml", { photon: { mention_patterns: patterns } });
  expect(afterWakeWord(text, wakeWordsOf(settingsOf(home, { PHOTON_MENTION_PATTERNS: "go" })))).toBe(left);
});

test("config check names what cannot be honoured", async ({ configure, home }) => {
  const env = {
    PHOTON_ALLOWED_USERS: "Bob",
    PHOTON_HOME_CHANNEL: "home",
    PHOTON_SIDECAR_PORT: 1,
    PHOTON_PROJECT_SECRET: null,
  };
  configure({ env, extra: { require_mention: true, mention_patterns: ["("] } });
  const { stdout, code } = await home.run("config", "check");
  for (const text of [
    "no project secret",
    '"Bob" in the iMessage allowlist',
    '"home" is no iMessage chat',
    "PHOTON_SIDECAR_PORT",
    "mention pattern",
  ])
    expect(stdout).toContain(text);
  expect(code).toBe(1);
});

test("setup checks, registers and saves, and a running gateway connects", async ({ start, photon, home }) => {
  const gateway = await start({ env: { ...NO_CREDENTIALS, PHOTON_ALLOWED_USERS: "friend@example.com" } });
  const before = home.read(".env");
  const setup = (input, ...args) =>
    home.run("photon", "setup", "--project-id", PROJECT_ID, "--secret-stdin", ...args, { input });
  const refused = await setup("a-wrong-secret-0001");
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/refuses the project's id or secret.*Nothing was saved/),
  });
  expect(refused.stderr).not.toContain("a-wrong-secret");
  expect((await setup(PROJECT_SECRET, "--phone", "555 010 0001")).stderr).toContain("country code");
  expect((await home.run("photon", "setup")).stderr).toContain("--secret-stdin");
  expect(home.read(".env")).toBe(before);

  const saved = await setup(`\uFEFF${PROJECT_SECRET}\r\n`, "--phone", "+1 555 010 0001");
  expect(saved).toMatchObject({ code: 0, stdout: expect.stringContaining(`Text ${AGENT_NUMBER}`) });
  expect(await home.json("photon", "setup", "--phone", OWNER)).toMatchObject({ ok: true, number: AGENT_NUMBER });
  expect(photon.users).toHaveLength(1);
  expect(settingsOf(home).env).toMatchObject({
    PHOTON_ALLOWED_USERS: `friend@example.com,${OWNER}`,
    PHOTON_HOME_CHANNEL: OWNER,
  });
  await gateway.logged(LIVE);
  photon.receive("hi");
  expect((await photon.messages.nth(1)).text).toBe("re: hi");
});

test("half the credentials are an incident, which auth.json cures without a restart", async ({
  start,
  photon,
  home,
}) => {
  const gateway = await start({ env: { PHOTON_PROJECT_SECRET: null } });
  expect(gateway.banner).toContain("Photon has no project secret");
  home.write("auth.json", authFile({ project_secret: "a-stale-secret-0001" }));
  await gateway.logged("HTTP 401");
  home.write("auth.json", authFile({ project_secret: photon.secret }));
  await gateway.logged(LIVE);
  await expect.poll(() => home.incidents(), { timeout: 30_000 }).toEqual([]);
  photon.receive(`Repeat ${photon.secret}`);
  expect((await photon.messages.nth(1)).text).toBe("re: Repeat ********");
  expect(home.read("logs/kerux.log")).not.toContain("a-stale-secret");
});

test("an install has no node_modules for gRPC, and loads it only for iMessage", async ({
  start,
  connect,
  photon,
  home,
}) => {
  const install = join(home.base, "install");
  for (const part of ["bin", "dist", "package.json"])
    cpSync(join(REPO, part), join(install, part), { recursive: true });
  mkdirSync(join(install, "node_modules"));
  symlinkSync(join(REPO, "node_modules/@photostructure"), join(install, "node_modules/@photostructure"));
  const command = [process.execPath, join(install, "bin/kerux")];
  const gateway = await connect({}, { command });
  photon.receive("hi");
  expect((await photon.messages.nth(1)).text).toBe("re: hi");
  await gateway.stop();

  const chunks = readdirSync(join(install, "dist"))
    .filter((name) => name.endsWith(".js"))
    .map((name) => join(install, "dist", name));
  const libraries = chunks.filter((path) =>
    /photon\.imessage\.v1|grpc\.keepalive|nice-grpc|ClientError/.test(readFileSync(path, "utf8")),
  );
  expect(libraries).not.toEqual([]);
  for (const path of libraries) rmSync(path);
  const webhook = {
    enabled: true,
    extra: { host: "127.0.0.1", port: 0, routes: { r: { secret: "route-secret-0001" } } },
  };
  const without = await start({ env: NO_CREDENTIALS, platforms: { webhook } }, { command });
  await without.post("r");
  await without.logged("Turn answered");
  expect((await without.get("/health")).status).toBe(200);
  expect(await without.stop()).toBe(0);
  expect(home.log().filter(({ level }) => level === "error")).toEqual([]);
});
