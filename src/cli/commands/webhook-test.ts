import { randomUUID } from "node:crypto";
import { messageOf, rootCause, UserError } from "../../base/errors.ts";
import { fetchFor } from "../../base/fetch.ts";
import { readText } from "../../base/files.ts";
import { parseJsonObject } from "../../base/json.ts";
import type { Mapping } from "../../base/records.ts";
import { formatDuration, LONGEST_TIMER, MINUTE, sleep } from "../../base/time.ts";
import type { OpenRoute } from "../../channels/webhook/routes.ts";
import { hubSignature } from "../../channels/webhook/signature.ts";
import { Setup } from "../../gateway/setup.ts";
import { eventFor, routeToTest, SAMPLE } from "../../gateway/sources/webhook-sample.ts";
import { ledgerName } from "../../home/ledger-review.ts";
import { runningGateway } from "../../home/owner.ts";
import type { Home } from "../../home/paths.ts";
import { findTurns, readEntry, readStory, type Story } from "../../ledger/inbox.ts";
import { describeTarget, outcomesOf } from "../../ledger/outbox.ts";
import type { Db } from "../../store/store.ts";
import { requireHome, withStore } from "../context.ts";
import { type Options, print, printJson, remark } from "../output.ts";
import { entryJson } from "../story.ts";

const POLL_INTERVAL = 50;

interface TestOptions extends Options {
  payload?: string;
  event?: string;
  timeout?: number;
  dryRun?: boolean;
}

export async function test(options: TestOptions, name: string): Promise<void> {
  const setup = new Setup(requireHome(options));
  const { home } = setup;
  const route = routeToTest(setup, name);

  if (options.dryRun) {
    const { showDryRun } = await import("./webhook-dry-run.ts");
    return showDryRun(setup, route, {
      body: bodyOf(options),
      event: eventFor(route, options.event),
      json: options.json,
    });
  }

  const deliveryId = `test-${randomUUID()}`;
  const timeout = Math.min(LONGEST_TIMER, options.timeout ?? 2 * MINUTE);
  const { status, answer } = await post(home, route, options, deliveryId, timeout);
  if (answer.status === "ignored") {
    if (options.json) return printJson(answer);
    return print(
      `The gateway ignored the event: ${answer.reason ? `the route's ${answer.reason} dropped it` : `the route does not list "${answer.event}"`}.`,
    );
  }
  if (status >= 300 && status !== 502) {
    throw new UserError(
      `The gateway answered HTTP ${status}: ${[answer.error, answer.detail].filter(Boolean).join(": ")}. \`kerux logs\` may say more.`,
    );
  }

  const { turn, reply, parts } = await withStore(home, (store) => awaitEnd(store?.read, home, deliveryId, timeout));
  const succeeded = turn.status === "delivered" || turn.status === "silent";
  if (options.json) printJson({ ...entryJson(turn), reply });
  else if (reply !== undefined) print(reply);
  const inspect = `The whole story: kerux inbox show ${turn.id}`;
  if (!succeeded)
    throw new UserError(
      `The message is ${turn.status}${turn.cause ? `: ${turn.cause}` : ` after ${formatDuration(timeout)}.`}\n${inspect}`,
    );
  if (!options.json)
    remark(
      `\n${
        parts[0]
          ? `Delivered to ${outcomesOf(parts)
              .map(({ target }) => describeTarget(JSON.parse(target)))
              .join(", ")}`
          : "Nothing was sent"
      }. ${inspect}`,
    );
}

function bodyOf({ payload }: TestOptions): string {
  if (payload === undefined) return JSON.stringify(SAMPLE);
  if (/^\s*[[{]/.test(payload)) return payload;
  const text = readText(payload.replace(/^@/, ""));
  if (text === undefined)
    throw new UserError(`--payload is neither a JSON object or array, nor a file that exists: ${payload}`);
  return text;
}

async function post(
  home: Home,
  route: OpenRoute,
  options: TestOptions,
  deliveryId: string,
  timeout: number,
): Promise<{ status: number; answer: Mapping }> {
  const body = Buffer.from(bodyOf(options));
  const gateway = runningGateway(home);
  if (!gateway)
    throw new UserError(`No gateway is serving profile "${home.profile}". Start it with \`kerux gateway run\`.`);
  if (!gateway.webhook_url)
    throw new UserError(
      "The gateway is running, but takes no webhooks. `kerux status` and `kerux config check` say why.",
    );
  const url = `${gateway.webhook_url}${route.profile ? `/p/${route.profile}` : ""}/webhooks/${encodeURIComponent(route.name)}`;
  const headers = {
    "content-type": "application/json",
    "x-hub-signature-256": hubSignature(route.secret, body),
    "x-github-event": eventFor(route, options.event),
    "x-request-id": deliveryId,
  };
  try {
    const response = await fetchFor({})(url, { method: "POST", headers, body, signal: AbortSignal.timeout(timeout) });
    return { status: response.status, answer: parseJsonObject(await response.text()) ?? {} };
  } catch (cause) {
    throw new UserError(`The gateway at ${url} did not answer: ${messageOf(rootCause(cause))}`, { cause });
  }
}

/** Until the message has ended, needs the operator, or has taken too long. */
async function awaitEnd(read: Db | undefined, home: Home, deliveryId: string, timeout: number): Promise<Story> {
  const giveUpAt = Date.now() + timeout;
  let [turn] = read ? await findTurns(read, home.profile, deliveryId) : [];
  let told: string | null = null;
  while (read && turn) {
    const story = await readStory(read, turn);
    const needsOperator =
      (turn.status === "waiting" && turn.needs_setup) || story.parts.some((part) => part.needs_setup);
    if (needsOperator || !["queued", "running", "waiting", "owed"].includes(turn.status) || Date.now() >= giveUpAt)
      return story;
    if (turn.cause && turn.cause !== told) remark(`Waiting: ${turn.cause}`);
    told = turn.cause ?? told;
    await sleep(POLL_INTERVAL);
    turn = await readEntry(read, turn.id);
  }
  throw new UserError(
    `The gateway took the event, but it is not in ${ledgerName(home)}. Does that gateway use another home or database?`,
  );
}
