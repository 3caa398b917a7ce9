import { renameSync } from "node:fs";
import { describe, expect } from "vitest";
import { deepMerge } from "../../src/base/records.ts";
import { withDatabase } from "../../src/base/sqlite.ts";
import { INLETS } from "../../src/gateway/inlets.ts";
import { storesHolding } from "../support/ledger.js";
import { test as base, lastSaid } from "../support/photon-world.js";
import { query } from "../support/postgres.js";
import { gate, never } from "../support/signals.js";
import { onPostgres } from "../support/world.js";
import { ADAPTERS } from "./contract-adapters.js";

// What every way in promises, whatever its platform.

base("every inlet that people write to is held to the contract", () => {
  // Nobody writes to the scheduler or the board, which have crash tests of their own.
  expect([...Object.keys(ADAPTERS), "cron", "kanban"].sort()).toEqual([...INLETS.keys()].sort());
});

describe.for(Object.keys(ADAPTERS))("%s", (name) => {
  const test = base.extend({
    channel: async ({ home, model, telegram, photon }, use) => {
      const channel = await ADAPTERS[name]({ telegram, photon });
      const saveVariables = () => {
        const lines = Object.entries(channel.variables()).map(([variable, value]) => `${variable}=${value}\n`);
        renameSync(home.write("next.env", lines.join("")).path("next.env"), home.path(".env"));
      };
      const common = {
        model: { provider: "custom", default: "test-model", base_url: model.baseUrl },
        logging: { level: "DEBUG" },
      };
      home.write("config.yaml", deepMerge(common, channel.config));
      saveVariables();
      await use({
        ...channel,
        saveVariables,
        async start() {
          const gateway = await home.start();
          await channel.receiving(gateway);
          return gateway;
        },
        /** After one more round trip, any repeat of an earlier message would have been answered too. */
        async expectAnswered(...texts) {
          await channel.send("last");
          const all = [...texts, "last"].map((text) => `re: ${text}`);
          expect(await channel.replies(all.length)).toEqual(all);
        },
      });
    },
  });

  const asked = (model) => model.requests.items.map(lastSaid);

  test("a message is not acknowledged until it is stored", async ({ channel, home }) => {
    const gateway = await channel.start();
    const change = ({ sqlite, postgres }) =>
      onPostgres
        ? query(home.env.KERUX_DATABASE_URL, postgres)
        : withDatabase(home.path("kerux.db"), "write", (db) => db.exec(sqlite));
    await change({
      sqlite: "CREATE TRIGGER broken BEFORE INSERT ON contents BEGIN SELECT RAISE(ABORT, 'no room'); END",
      postgres: "ALTER TABLE contents ADD CONSTRAINT broken CHECK (false)",
    });
    const message = await channel.send("one");
    expect(await channel.withheld(message)).toBe(true);
    await gateway.stop("SIGKILL");
    await change({ sqlite: "DROP TRIGGER broken", postgres: "ALTER TABLE contents DROP CONSTRAINT broken" });
    await channel.start();
    await channel.retry?.(message);
    await channel.expectAnswered("one");
  });

  test("after kill -9 it is answered once, and a repeat does not run it again", async ({ channel, model }) => {
    const gateway = await channel.start();
    const { respond } = model;
    model.respond = () => never;
    const message = await channel.send("one");
    await model.requests.nth(1);
    await channel.repeat(message);
    await gateway.stop("SIGKILL");
    model.respond = respond;
    await channel.start();
    await channel.replies(1);
    await channel.repeat(message);
    await channel.expectAnswered("one");
    expect(asked(model)).toEqual(["one", "one", "last"]);
  });

  test("a stranger is refused, and a conversation keeps its order", async ({ channel, model }) => {
    const gateway = await channel.start();
    const first = gate();
    model.respond = (request, n) => (n === 1 ? first.opened : Promise.resolve()).then(() => `re: ${lastSaid(request)}`);
    await channel.sendAsStranger("let me in");
    await gateway.logged(/refused/);
    const texts = ["one", "two", "three", "four"];
    for (const text of texts) await channel.send(text);
    await gateway.logged("Message accepted", texts.length);
    await model.requests.nth(1);
    expect(asked(model)).toEqual(["one"]);
    first.open();
    await channel.expectAnswered(...texts);
    expect(asked(model)).toEqual([...texts, "last"]);
  });

  test("a fault is an incident that clears by itself, a new secret needs no restart, and none is logged", async ({
    channel,
    home,
  }) => {
    const mend = await channel.breakDown();
    const gateway = await home.start();
    const patiently = { timeout: 50_000 };
    await expect.poll(() => home.log().some(({ incident }) => incident), patiently).toBe(true);
    const during = await home.run("status");
    expect(during).toMatchObject({ code: 1, stdout: expect.stringContaining("! ") });
    mend();
    await gateway.logged("Incident resolved");
    await channel.receiving(gateway);
    await channel.send("one");
    await channel.replies(1);

    channel.changeSecret();
    channel.saveVariables();
    await channel.sendAsStranger("let me in");
    await channel.expectAnswered("one");
    await expect.poll(() => home.incidents(), patiently).toEqual([]);

    expect(await gateway.stop()).toBe(0);
    const shown = [during.stdout, gateway.banner, ...gateway.lines.items, home.read("logs/kerux.log")].join("\n");
    expect(channel.secrets().filter((secret) => shown.includes(secret))).toEqual([]);
    for (const secret of channel.secrets()) expect(await storesHolding(home, secret)).toEqual([]);
  });
});
