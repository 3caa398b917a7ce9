import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { lacksChromium } from "../support/chromium.js";
import { startDashboard } from "../support/dashboard.js";
import { REPO } from "../support/program.js";
import { test } from "../support/web-world.js";
import { texts } from "../support/world.js";

const scratch = mkdtempSync(join(tmpdir(), "kerux-install-"));
const source = join(scratch, "source");
const STALE = "chunk-STALE000.js";

// Not the variables of the `npm run` that started these tests, which describe this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_(local_|global_)?prefix)/.test(name)),
);
env.PATH = env.PATH.replaceAll(/[^:]*node_modules\/\.bin:/g, "");
const inScratch = execa({ cwd: scratch, env: { ...env, npm_config_prefer_offline: "true" }, extendEnv: false });
const inSource = inScratch({ cwd: source });

/** The commands of docs/install.md. */
const WAYS = {
  async "npm pack"(prefix) {
    mkdirSync(join(source, "dist"));
    writeFileSync(join(source, "dist", STALE), "");
    const { stdout } = await inSource`npm pack --silent`;
    await inScratch`npm install --global --prefix ${prefix} ${join(source, stdout)}`;
  },
  async "a git URL"(prefix) {
    await inScratch`npm install --global --prefix ${prefix} --install-links git+file://${source}`;
  },
};

// A repository of the working tree, so that what is not yet committed is tried too.
beforeAll(async () => {
  const { stdout } = await execa({ cwd: REPO })`git ls-files -z --cached --others --exclude-standard`;
  for (const file of stdout.split("\0"))
    if (file && existsSync(join(REPO, file))) cpSync(join(REPO, file), join(source, file));
  await inSource`git init --quiet`;
  await inSource`git add --all`;
  await inSource`git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --quiet -m test`;
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe.for(Object.keys(WAYS))("installed from %s", (way) => {
  const prefix = join(scratch, way.replaceAll(" ", "-"));
  const installed = join(prefix, "lib/node_modules/kerux");
  const read = (file) => readFileSync(join(installed, file), "utf8");

  beforeAll(() => WAYS[way](prefix));
  test.beforeEach(({ home }) => {
    const spawn = home.spawn.bind(home);
    home.spawn = (args, options) => spawn(args, { ...options, command: [join(prefix, "bin/kerux")] });
  });

  test("it holds what it needs and no more", async ({ home }) => {
    expect(readdirSync(installed).sort().join(" ")).toBe("LICENSE README.md bin dist docs node_modules package.json");
    expect(readdirSync(join(prefix, "lib/node_modules"))).toEqual(["kerux"]);
    expect(readdirSync(join(installed, "node_modules")).filter((name) => /playwright|esbuild/.test(name))).toEqual([]);

    const files = ["bin", "dist", "docs"]
      .flatMap((folder) => readdirSync(join(installed, folder), { recursive: true, withFileTypes: true }))
      .flatMap((entry) => (entry.isFile() ? relative(installed, join(entry.parentPath, entry.name)) : []));
    expect(files).not.toContain(`dist/${STALE}`);
    const isOfThisMachine = (text) => [scratch, REPO, "_cacache/tmp"].some((path) => text.includes(path));
    expect(files.filter((file) => isOfThisMachine(read(file)))).toEqual([]);

    const licences = read("dist/LICENSES.txt");
    for (const name of ["zod", "preact", "openai", "@grpc/grpc-js", "pg-boss", "unpdf"])
      expect(licences).toMatch(new RegExp(`^${name} \\d.*\\n\\n[^=]{400}`, "m"));
    expect(licences).not.toMatch(/^(vitest|typescript|playwright-core) \d/m);
    expect(read("dist/config.schema.json")).toBe((await home.run("config", "schema")).stdout);
  });

  test("a signed webhook gets its reply, which search and the dashboard then show", async ({
    start,
    home,
    model,
    telegram,
  }) => {
    model.respond = () => "The tide is high.";
    const gateway = await start();
    expect((await gateway.post("r", { message: "And the tide?" }, { secret: "wrong" })).status).toBe(401);
    expect((await gateway.post("r", { message: "And the tide?" })).status).toBe(202);
    await telegram.messages.until((sent) => sent[0]);
    expect(texts(telegram)).toEqual(["The tide is high."]);
    expect((await home.run("sessions", "search", "high")).stdout).toContain("The tide is");

    const dashboard = await startDashboard(home, { signIn: false });
    expect((await dashboard.get("/api/inbox")).status).toBe(401);
    await dashboard.signIn();
    expect(JSON.stringify((await dashboard.get("/api/inbox")).body)).toContain("And the tide?");
    const { body: page } = await dashboard.get("/");
    const assets = readdirSync(join(installed, "dist/ui")).filter((name) => name !== "index.html");
    const named = Array.from(page.matchAll(/"\/assets\/([^"]+)"/g), ([, name]) => name);
    expect(named.some((name) => name.endsWith(".js"))).toBe(true);
    expect(assets).toEqual(expect.arrayContaining(named));
    for (const name of assets) expect((await dashboard.get(`/assets/${name}`)).body).toBe(read(`dist/ui/${name}`));
  });

  test("a page is read, in a process of its own", async ({ configure, run, site }) => {
    configure({ security: { allow_private_urls: true } });
    const url = site.serve("/", "text/html", `<article><h2>Tides</h2><p>${"In and out. ".repeat(40)}</p></article>`);
    const [{ results }] = await run([["web_extract", { urls: [url] }]]);
    expect(results[0]).toMatchObject({ error: null, content: expect.stringContaining("## Tides") });
  });

  test.skipIf(lacksChromium)("the doctor's command gives it a browser", async ({ configure, home, run, site }) => {
    configure({ security: { allow_private_urls: true } });
    const examine = async () => (await home.run("doctor", "--only", "browser", "--json")).stdout;
    const [command] = /npm install [^"]* playwright-core@1/.exec(await examine());
    await inScratch({ shell: true })(command);
    expect(await examine()).not.toContain("playwright-core");

    const url = site.serve("/", "text/html", "<title>Tides</title><button>Ebb</button>");
    const [opened] = await run([["browser_navigate", { url }]], ["-t", "browser"]);
    expect(JSON.stringify(opened)).toContain("Ebb");
  });
});
