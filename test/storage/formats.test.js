import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test, texts } from "../support/world.js";

// One file for each format, written by the release that introduced it, from a gateway that was killed at work.
const LEDGERS = join(import.meta.dirname, "../fixtures/ledgers");

test.for(readdirSync(LEDGERS))(
  "%s opens whole, and its unfinished work goes on",
  async (file, { home, configure, model, telegram }) => {
    configure();
    home.write("kerux.db", readFileSync(join(LEDGERS, file)));
    const turns = await home.json("inbox", "list");
    expect(turns.map(({ status }) => status)).toEqual(["running", "owed", "parked", "delivered"]);
    expect(await home.json("inbox", "show", "delivered")).toMatchObject({
      payload: '{"message":"delivered"}',
      reply: "re: delivered",
    });

    model.respond = ({ user, body }) => `${user} after ${body.messages.at(-1).role}`;
    const gateway = await home.start({ clock: { ahead: Date.parse(turns[0].received_at) + 60_000 - Date.now() } });
    expect((await gateway.post("r", undefined, { id: "delivered" })).body.status).toBe("duplicate");
    await gateway.post("r", undefined, { id: "parked" });
    await telegram.messages.nth(3);
    expect(texts(telegram).sort()).toEqual(["parked after user", "re: owed", "running after tool"]);
  },
);
