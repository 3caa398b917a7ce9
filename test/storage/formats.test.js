import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { query } from "../support/postgres.js";
import { test, texts } from "../support/world.js";

// One file for each format, written by the release that introduced it, from a gateway that was killed at work.
const LEDGERS = join(import.meta.dirname, "../fixtures/ledgers");
const DUMPS = join(import.meta.dirname, "../fixtures/postgres");

async function expectWorkToGoOn({ home, model, telegram }, start) {
  const turns = await home.json("inbox", "list");
  expect(turns.map(({ status }) => status)).toEqual(["running", "owed", "parked", "delivered"]);
  expect(await home.json("inbox", "show", "delivered")).toMatchObject({
    payload: '{"message":"delivered"}',
    reply: "re: delivered",
  });

  model.respond = ({ user, body }) => `${user} after ${body.messages.at(-1).role}`;
  const gateway = await start(Date.parse(turns[0].received_at));
  expect((await gateway.post("r", undefined, { id: "delivered" })).body.status).toBe("duplicate");
  await gateway.post("r", undefined, { id: "parked" });
  await telegram.messages.nth(3);
  expect(texts(telegram).sort()).toEqual(["parked after user", "re: owed", "running after tool"]);
}

test.for(readdirSync(LEDGERS))(
  "%s opens whole, and its unfinished work goes on",
  async (file, { home, configure, model, telegram }) => {
    configure();
    home.write("kerux.db", readFileSync(join(LEDGERS, file)));
    await expectWorkToGoOn({ home, model, telegram }, (then) =>
      home.start({ clock: { ahead: then + 60_000 - Date.now() } }),
    );
  },
);

test.for(readdirSync(DUMPS))(
  "PostgreSQL's %s opens whole, and its unfinished work goes on",
  async (file, { home, configure, model, telegram, database }) => {
    configure();
    home.env.KERUX_DATABASE_URL = database;
    await query(database, readFileSync(join(DUMPS, file), "utf8"));
    // PostgreSQL keeps real time, so the deadlines move instead of the clock.
    for (const change of ["turns set deadline", "outbox set deadline", "turn_keys set expires_at"])
      await query(database, `update ${change} = 4e12`);
    await expectWorkToGoOn({ home, model, telegram }, () => home.start());
  },
);
