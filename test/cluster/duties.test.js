import { describe, expect, onTestFinished } from "vitest";
import { ago, BARE, job, stored, taskOf, writeJobs } from "../cron/support.js";
import { OWNER, PROJECT_ID, PROJECT_SECRET, startPhoton } from "../support/photon.js";
import { LIVE, lastSaid } from "../support/photon-world.js";
import { call, resultsOf } from "../support/script.js";
import { USER } from "../support/telegram.js";
import { MODEL_KEY, texts } from "../support/world.js";
import { nodeOf, test } from "./support.js";

const CONFIG = { ...BARE, platforms: { telegram: { extra: { allow_from: [USER] } } } };
const DUTIES = ["cron", "kanban", "photon", "telegram"];

async function addPhoton(home) {
  const photon = await startPhoton();
  onTestFinished(() => photon.close());
  const project = { PHOTON_PROJECT_ID: PROJECT_ID, PHOTON_PROJECT_SECRET: PROJECT_SECRET, PHOTON_ALLOWED_USERS: OWNER };
  Object.assign(home.env, photon.env, project);
  return photon;
}

/** Completes a board's task, and otherwise repeats the word that follows "say". */
function respond(request) {
  if (!request.user.includes("# Task")) return taskOf(request) ?? /say (\w+)/.exec(lastSaid(request))[1];
  return resultsOf(request).length > 0 ? "done" : call("kanban_complete", { summary: "done" });
}

describe("the pollers, the scheduler and the board's dispatcher", { timeout: 180_000 }, () => {
  test("run on one node, and another does their work once that is killed", async ({
    home,
    share,
    node,
    model,
    telegram,
  }) => {
    share(CONFIG);
    const photon = await addPhoton(home);
    model.respond = respond;
    writeJobs(home, job("early"));
    const a = await node("a");
    await a.logged(LIVE);
    const b = await node("b");
    photon.receive("say one");
    await Promise.all([photon.messages.nth(1), telegram.messages.nth(1)]);
    expect([b.banner.match(/on the node that leads/g).length, photon.subscriptions.items.length]).toEqual([
      DUTIES.length,
      1,
    ]);

    await a.stop("SIGKILL");
    photon.receive("say two");
    telegram.write("say ping");
    writeJobs(home, stored(home, "early"), job("late", { next_run_at: ago(0) }));
    const { id } = await home.json("kanban", "create", "Tidy up", "--assignee", "default");
    await telegram.messages.until(() => ["late", "ping"].every((text) => texts(telegram).includes(text)));
    await Promise.all([photon.messages.nth(2), b.logged(new RegExp(`Task started.*${id}`))]);
    await expect
      .poll(() => home.json("kanban", "runs", id), { timeout: 60_000 })
      .toMatchObject([{ outcome: "completed" }]);
    expect([texts(photon), photon.openStreams]).toEqual([["one", "two"], 1]);
    expect(model.requests.items.map(taskOf).filter(Boolean)).toEqual(["early", "late"]);
  });

  test("have a lead for each profile", async ({ home, share, node, model }) => {
    share();
    const own = { provider: "custom", default: "${NODE_NAME}", base_url: model.baseUrl, api_key: MODEL_KEY };
    home.write("profiles/x/config.yaml", { model: own });
    home.write("profiles/x/cron/jobs.json", { jobs: [job("theirs", { deliver: "local" })] });
    expect((await node("a")).banner).not.toContain("on the node that leads");
    await node("b", { args: ["-p", "x"] });
    const request = await model.requests.nth(1);
    expect([taskOf(request), nodeOf(request)]).toEqual(["theirs", "b"]);
  });

  test("hold their place while PostgreSQL is away", async ({ home, share, node, model, telegram, ownServer }) => {
    share(CONFIG);
    const photon = await addPhoton(home);
    home.env.KERUX_DATABASE_URL = ownServer.database;
    model.respond = respond;
    writeJobs(home, job("due", { enabled: false }));
    const a = await node("a");
    await a.logged(LIVE);
    await node("b");

    await ownServer.stop("SIGQUIT");
    for (const text of ["say one", "say two"]) photon.receive(text);
    writeJobs(home, job("due"));
    await a.logged("no longer leads");
    photon.receive("say three");
    expect([model.requests.items, stored(home, "due").repeat]).toEqual([[], undefined]);

    await ownServer.start();
    await Promise.all([photon.messages.nth(3), telegram.messages.nth(1)]);
    expect([texts(photon), texts(telegram), model.requests.items.length]).toEqual([
      ["one", "two", "three"],
      ["due"],
      4,
    ]);
  });
});
