import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { withDatabase } from "../../src/base/sqlite.ts";
import { HOUR, runDoctor } from "../support/patient.js";
import { freePort } from "../support/ports.js";
import { never } from "../support/signals.js";
import { test } from "../support/world.js";
import { expectVerdict, fault, quiet, titled } from "./findings-table.js";

/** Posts one message to a gateway whose model gives `reply`, and waits for `sign` in its log. */
const turn =
  (reply, sign, config) =>
  async ({ start, model }) => {
    model.respond = () => reply;
    const gateway = await start(config);
    await gateway.post("r");
    await (sign ? gateway.logged(sign) : model.requests.nth(1));
    return gateway;
  };
const hanging = turn(never);
const refused = (status) => turn({ status }, "Turn waits");
const unsent = (world) => {
  world.telegram.intercept = () => never;
  return turn("ok")(world).then(() => world.telegram.calls.nth(1));
};
const killed =
  (times) =>
  async ({ start }) => {
    for (let n = 0; n < times; n++) await (await start()).stop("SIGKILL");
    await start();
  };
const later = { ahead: HOUR };

const ROWS = [
  quiet("a gateway that has answered", turn("ok", "Reply sent")),
  fault(
    "turn.parked",
    "a request that the model rejects",
    turn({ status: 400, message: "cannot be processed" }, /parked/i),
    ["cannot be processed", "inbox retry"],
  ),
  fault("turn.stalled", "running for an hour", hanging, "running", later),
  fault(
    "turn.stalled",
    "left by a gateway that was killed",
    async (world) => (await hanging(world)).stop("SIGKILL"),
    "kerux gateway run",
  ),
  quiet("a turn that has just begun", hanging),
  quiet("an old message that has just been retried", async (world) => {
    await turn({ status: 400 }, /parked/i)(world);
    const aged = `UPDATE turns SET received_at = received_at - ${HOUR}`;
    withDatabase(world.home.path("kerux.db"), "write", (db) => db.exec(aged));
    world.model.respond = () => never;
    await world.home.run("inbox", "retry", "--parked");
    await world.model.requests.nth(2);
  }),
  fault("delivery.owed", "for an hour", unsent, "owed", later),
  quiet("a reply that is being sent", unsent),

  fault("provider.auth", "with the turn that waits for it", refused(401), "401", later),
  fault("provider.billing", "a 402", refused(402), "402"),
  fault("provider.not_found", "a 404", refused(404), "test-model"),
  fault("provider.forbidden", "a 403", refused(403), "403"),
  fault(
    "provider.unreachable",
    "with its incident and its turn",
    async (world) =>
      turn("ok", "Turn waits", { model: { base_url: `http://127.0.0.1:${await freePort()}/v1` } })(world),
    "ECONNREFUSED",
    later,
  ),
  quiet("a refused key that has been mended", async (world) => {
    const gateway = await refused(401)(world);
    world.model.respond = () => "ok";
    world.model.key = "sk-hush-the-new-key";
    await world.home.run("config", "set", "MODEL_KEY", world.model.key);
    await gateway.logged("Reply sent");
  }),
  fault(
    "telegram.token_invalid",
    "with the reply that is owed",
    (world) => {
      world.telegram.token = "1:other";
      return turn("ok", "Send failed")(world);
    },
    "TELEGRAM_BOT_TOKEN",
    later,
  ),
  fault(
    "github.token_invalid",
    "a token that may not write",
    (world) => {
      world.github.intercept = () => ({ status: 403, message: "Resource not accessible" });
      return turn("ok", "Send failed", {
        route: { deliver: "github_comment", deliver_extra: { repo: "o/r", pr_number: "1" } },
      })(world);
    },
    "GITHUB_TOKEN",
  ),
  fault(
    "delivery.failing",
    "Telegram answers 502",
    async ({ start, telegram }) => {
      telegram.intercept = () => ({ status: 502, html: "Bad Gateway" });
      const gateway = await start({}, { clock: { speed: 100 } });
      await gateway.post("r");
      await gateway.logged("Send failed");
    },
    "502",
  ),

  fault(
    "webhook.skill_missing",
    "in the files and as an incident",
    turn("ok", "Reply sent", { route: { skills: ["absent"] } }),
    "absent",
  ),
  fault(
    "webhook.script_failed",
    "a filter's file is gone",
    async ({ start }) => (await start({ route: { filters: { field: "message", in_file: "gone.txt" } } })).post("r"),
    "gone.txt",
  ),
  fault(
    "webhook.not_listening",
    "its port is held",
    async ({ start, configure, telegram }) => {
      const gateway = await start();
      configure({ extra: { port: telegram.port } });
      await gateway.logged("already in use");
    },
    `pid ${process.pid}`,
  ),
  fault(
    "storage.backlog_full",
    "a refused message",
    async (world) => (await turn(never, undefined, { gateway: { max_backlog: 1 } })(world)).post("r"),
    "max_backlog",
  ),
  fault(
    "storage.unavailable",
    "another program holds the write lock",
    async ({ home, start, onTestFinished }) => {
      const gateway = await start({}, { clock: { speed: 100 } });
      const db = new DatabaseSync(home.path("kerux.db"), { timeout: 5000 });
      onTestFinished(() => db.close());
      db.exec("BEGIN IMMEDIATE");
      await gateway.post("r");
      await gateway.logged("The ledger cannot be written");
    },
    "kerux.db",
  ),
  fault(
    "storage.corrupt",
    "a lost page",
    async (world) => {
      await (await turn("ok", "Reply sent")(world)).stop();
      const { home } = world;
      withDatabase(home.path("kerux.db"), "write", (db) => db.exec("PRAGMA wal_checkpoint(TRUNCATE)"));
      writeFileSync(home.path("kerux.db"), readFileSync(home.path("kerux.db")).fill(0xa5, 4096, 3 * 4096));
    },
    "kerux.db",
  ),
  fault(
    "config.yaml_invalid",
    "in a profile that is therefore not served",
    async ({ home, start }) => {
      home.write("profiles/second/config.yaml", "model: [");
      await start({}, { args: ["--all"] });
    },
    "second",
  ),
  fault(
    "gateway.not_served",
    "Hermes is serving a profile",
    async ({ home, start, model }) => {
      home.write("profiles/second/config.yaml", {
        model: { provider: "custom", default: "test-model", base_url: model.baseUrl, api_key: model.key },
      });
      const hermes = home.spawn(["hermes", "gateway", "run"], {
        command: [process.execPath, "-e", "process.stdin.resume()"],
      });
      home.write("profiles/second/gateway.pid", String(hermes.pid));
      home.write("profiles/second/.env", "TAVILY_API_KEY=tvly-fake-key-000000000000\n");
      home.env.PATH = home.dir;
      await start({}, { args: ["--all"] });
    },
    ["second", "Hermes"],
  ),
  fault("provider.rate_limited", "a 429", refused(429), "429"),
  fault("provider.unavailable", "a 503, with the turn that waits", refused(503), "503", later),
  fault("gateway.crashing", "killed three times", killed(3), "kerux.log"),
  quiet("killed once", killed(1)),
];

test.for(titled(ROWS))("%s", async ([, row], { home, start, configure, model, telegram, github, onTestFinished }) => {
  await row.plant({ home, start, configure, model, telegram, github, onTestFinished });
  const clock = {
    node: ["--import", join(import.meta.dirname, "../support/fast-clock.js")],
    env: { CLOCK_SPEED: "1", CLOCK_AHEAD: String(row.ahead ?? 0) },
  };
  expectVerdict(await runDoctor(home, clock), row);
});
