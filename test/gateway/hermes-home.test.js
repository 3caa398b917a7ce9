import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { expect } from "vitest";
import { copyHermesHome } from "../support/hermes-home.js";
import { test } from "../support/world.js";

const PROFILES = { default: "kimi-k2.5", reviewer1: "kimi-k2.5", reviewer2: "glm-5", reviewer3: "glm-5.1" };
const secret = (n) => ({ secret: `fake-webhook-secret-000${n}` });

/** Its scheduled job is due in `year`. */
function install({ home, model, telegram }, version = "v0.18", year = 2099) {
  model.key = "sk-fake-router-key-000000000000";
  telegram.token = "1000000001:FAKE-telegram-token-000000000000000";
  model.respond = ({ body }) => `verdict of ${body.model}`;
  copyHermesHome(home, version, (text) =>
    text
      .replaceAll("http://127.0.0.1:21080", model.url)
      .replaceAll("http://127.0.0.1:21081", telegram.url)
      .replace(/port: 21\d+/, "port: 0"),
  );
  home.write(
    "cron/jobs.json",
    home.read("cron/jobs.json").replace(/"next_run_at": "\d{4}/g, `"next_run_at": "${year}`),
  );
}

function fingerprints(home) {
  const files = readdirSync(home.dir, { recursive: true }).filter((file) => statSync(home.path(file)).isFile());
  return Object.fromEntries(
    files.map((file) => [
      file,
      createHash("sha256")
        .update(readFileSync(home.path(file)))
        .digest("hex"),
    ]),
  );
}

test.for(["separate processes", "--all"])(
  "the 0.18 home serves its routes and its three reviewers as %s",
  async (how, { home, model, telegram }) => {
    install({ home, model, telegram });
    const before = fingerprints(home);
    const names = Object.keys(PROFILES);
    const gateways = await Promise.all(
      how === "--all" ? [home.start({ args: ["--all"] })] : names.map((name) => home.start({ args: ["-p", name] })),
    );
    const urls = gateways.flatMap((gateway) => gateway.urls);
    expect(urls).toHaveLength(4);

    // One id for all four, as a sender that fans a review out would use.
    for (const [at, url] of urls.entries()) {
      const post = await gateways[0].post(
        "panel-review",
        { message: `for ${names[at]}` },
        { ...secret(1), url, id: "review-1" },
      );
      expect(post.status).toBe(202);
    }
    expect((await gateways[0].post("plain", undefined, secret(2))).status).toBe(202);
    expect((await gateways[0].post("risk-alerts", { message: "risky" }, secret(3))).status).toBe(202);
    expect((await gateways[0].post("risk-alerts", undefined, { ...secret(3), url: urls[1] })).status).toBe(404);
    await Promise.all(
      gateways.map((gateway, at) => gateway.logged("Reply sent", how === "--all" ? 6 : at === 0 ? 3 : 1)),
    );
    expect(await Promise.all(gateways.map((gateway) => gateway.stop()))).toEqual(gateways.map(() => 0));

    const sentFor = (text) => model.requests.items.find(({ user }) => user.endsWith(text));
    expect(sentFor("risky").user).toContain(home.read("skills/review/risk-check/SKILL.md"));
    for (const [name, modelId] of Object.entries(PROFILES)) {
      const dir = name === "default" ? "." : `profiles/${name}`;
      expect(sentFor(`for ${name}`).user).toContain(home.read(`${dir}/skills/review/multi-model-review/SKILL.md`));
      expect(sentFor(`for ${name}`).body.messages[0].content).toContain(home.read(`${dir}/memories/MEMORY.md`));
      expect(home.log(dir).find(({ reply }) => reply).reply).toBe(`verdict of ${modelId}`);
      expect(await home.json("-p", name, "inbox", "show", "review-1")).toMatchObject({
        profile: name,
        status: "delivered",
      });
    }

    // Hermes can take the home back: its files are untouched, and Kerux's are its own.
    const after = fingerprints(home);
    expect(after).toMatchObject(before);
    expect(
      Object.keys(after).filter(
        (file) => !before[file] && !/^cron\/ticker_/.test(file) && !/(^|\/)kerux\.[\w-]+$/.test(file),
      ),
    ).toEqual([]);
  },
);

test.for(["v0.11", "v0.16"])("the %s home serves its routes", async (version, { home, model, telegram }) => {
  install({ home, model, telegram }, version);
  await home.start();
  expect((await home.run("webhook", "test", "panel-review")).stdout).toBe("verdict of kimi-k2.5\n");
  expect((await home.run("config", "check")).code).toBe(0);
});

test("under --all, a broken profile stops only itself, and is served once it is mended", async ({
  home,
  model,
  telegram,
}) => {
  install({ home, model, telegram });
  const config = home.read("profiles/reviewer2/config.yaml");
  home.write("profiles/reviewer2/config.yaml", "model: [");
  const gateway = await home.start({ args: ["--all"] });
  expect(gateway.urls).toHaveLength(3);
  expect(gateway.banner).toMatch(/Profile reviewer2 is not served.\s+\S+config.yaml:1:/);
  expect((await gateway.get("/health/ready")).body.reasons).toMatchObject([
    { id: "gateway.not_served", subject: "reviewer2" },
  ]);

  home.write("profiles/reviewer2/config.yaml", config);
  await gateway.logged("[reviewer2] Webhook server listening");
  expect((await home.run("-p", "reviewer2", "webhook", "test", "plain")).stdout).toBe("verdict of glm-5\n");
  expect(await home.incidents()).toEqual([]);
});

test("profiles of one process do not see each other's keys", async ({ home, model, telegram }) => {
  install({ home, model, telegram });
  home.write("profiles/reviewer1/.env", "");
  await home.start({ args: ["--all"] });
  const result = await home.run("-p", "reviewer1", "webhook", "test", "plain");
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/Set ROUTER_API_KEY in \S+reviewer1\/.env/) });
  expect(model.requests.items).toEqual([]);
});

test("with multiplex_profiles the prefix chooses the profile, and otherwise it is ignored", async ({
  home,
  model,
  telegram,
}) => {
  install({ home, model, telegram });
  const gateway = await home.start();
  await gateway.post("/p/reviewer2/webhooks/plain", undefined, secret(2));
  expect((await model.requests.nth(1)).body.model).toBe("kimi-k2.5");

  await home.run("config", "set", "multiplex_profiles", "true");
  await home.run("config", "set", "platforms.webhook.extra.routes.panel-review.profile", "reviewer3");
  await gateway.logged("Webhook server listening", 4);
  await gateway.post("/p/reviewer2/webhooks/plain", undefined, secret(2));
  expect((await model.requests.nth(2)).body.model).toBe("glm-5");
  expect(await gateway.post("/p/nobody/webhooks/plain", undefined, secret(2))).toMatchObject({
    status: 404,
    body: { error: "Unknown or unconfigured profile" },
  });
  expect((await gateway.post("panel-review", undefined, secret(1))).status).toBe(404);
  expect((await gateway.post("/p/reviewer3/webhooks/panel-review", undefined, secret(1))).status).toBe(202);
});

test.skipIf(process.platform !== "linux")(
  "a profile that a live Hermes gateway serves is refused; a reused pid is not",
  async ({ home, model, telegram }) => {
    install({ home, model, telegram });
    const hermes = home.spawn(["hermes_cli.main", "gateway", "run"], {
      command: [process.execPath, "-e", "process.stdin.resume()"],
    });
    const start_time = Number(readFileSync(`/proc/${hermes.pid}/stat`, "utf8").split(") ")[1].split(" ")[19]);
    home.write("gateway.pid", JSON.stringify({ pid: hermes.pid, kind: "hermes-gateway", start_time }));
    expect(await home.run("gateway", "run")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`A Hermes gateway (pid ${hermes.pid})`),
    });

    home.write("gateway.pid", JSON.stringify({ pid: hermes.pid, kind: "hermes-gateway", start_time: start_time - 1 }));
    expect((await home.start()).url).toBeDefined();
  },
);

test("the 0.18 home's overdue job runs once, with its skill", async ({ home, model, telegram }) => {
  install({ home, model, telegram }, "v0.18", 2020);
  await (await home.start()).logged("Turn answered");
  expect(model.requests.items.map(({ user }) => user)).toEqual([expect.stringMatching(/# Daily digest.*100 or more/s)]);
});
