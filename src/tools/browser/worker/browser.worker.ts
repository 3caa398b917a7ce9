import { rmSync } from "node:fs";
import { UserError } from "../../../base/errors.ts";
import { SECOND, within } from "../../../base/time.ts";
import type { FromWorker, Opening, Order, ToWorker } from "../protocol.ts";
import { release } from "../service.ts";
import { type Driver, type Outcome, PageGone, type Verdict } from "../types.ts";
import { closeLocalBrowsers } from "./connect.ts";
import { explain } from "./explain.ts";
import { openSession } from "./session.ts";

// The process that holds Playwright. It lives while its channel to Kerux is open, and no longer.

const [scratch] = process.argv.slice(2);
const sessions = new Map<number, { opening: Opening; driver: Promise<Driver> }>();
const verdicts = new Map<number, (verdict: Verdict) => void>();
let asked = 0;

function send(message: FromWorker): void {
  // A closed channel ends this process anyway.
  process.send?.(message, () => undefined);
}

function vet(session: number, url: string): Promise<Verdict> {
  return new Promise((resolve) => {
    verdicts.set(++asked, resolve);
    send({ id: asked, type: "vet", session, url });
  });
}

async function obey(order: Order): Promise<Outcome | undefined> {
  const { session } = order;
  if (order.type === "open")
    sessions.set(session, { opening: order.opening, driver: openSession(order.opening, (url) => vet(session, url)) });
  const entry = sessions.get(session);
  if (order.type === "close") sessions.delete(session);
  const driver = await entry?.driver;
  if (!driver) throw new PageGone("the browser was closed");
  if (order.type === "close") await driver.close();
  return order.type === "act" ? driver.act(order.action, order.limitMs) : undefined;
}

/** Sessions are left only when Kerux was killed. Nobody is there to be told of a failure. */
async function leave(): Promise<void> {
  const closing = [...sessions.values()].flatMap(({ opening: { place, env }, driver }) => [
    driver.then((open) => open.close()),
    place.kind === "cloud" && release(place.end, env),
  ]);
  await within(8 * SECOND, Promise.allSettled([...closing, closeLocalBrowsers()]));
  process.exit();
}

process.on("message", (message: ToWorker) => {
  const { id } = message;
  if (message.type === "verdict") {
    verdicts.get(id)?.(message.verdict);
    verdicts.delete(id);
    return;
  }
  obey(message).then(
    (outcome) => send({ id, type: "done", outcome }),
    (error) => {
      const text = error instanceof UserError ? error.message : `The browser failed: ${explain(error)}`;
      send({ id, type: "failed", message: text, gone: error instanceof PageGone });
    },
  );
});
process.once("disconnect", leave).once("SIGTERM", leave);
process.on("exit", () => scratch && rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
if (!process.connected) await leave();
