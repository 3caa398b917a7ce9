import { UserError } from "../../base/errors.ts";
import { didYouMean, oneLine, plural } from "../../base/text.ts";
import { formatDuration } from "../../base/time.ts";
import { rerunEntry, retryEntry } from "../../gateway/operator.ts";
import { Setup } from "../../gateway/setup.ts";
import { runningGateway } from "../../home/owner.ts";
import { type Home, homeOf, listProfiles } from "../../home/paths.ts";
import { cancelTurn, type Entry, findTurns, listTurns, readStory, STATUSES, type Status } from "../../ledger/inbox.ts";
import { openIncidents } from "../../ledger/incidents.ts";
import { answerApproval } from "../../ledger/questions.ts";
import type { Store } from "../../store/store.ts";
import { requireHome, withStore } from "../context.ts";
import { type Options, print, printJson, remark, table } from "../output.ts";
import { entryJson, formatStory, storyJson } from "../story.ts";

const DEFAULT_LIMIT = 50;

interface Selection extends Options {
  parked?: boolean;
  route?: string;
  /** Milliseconds. */
  olderThan?: number;
}

function receivedBefore({ olderThan }: Selection): number | undefined {
  return olderThan === undefined ? undefined : Date.now() - olderThan;
}

function parseStatuses(typed: string): Status[] {
  return typed.split(",").flatMap((word): Status[] => {
    if (word === "answered") return ["owed", "delivered", "silent"];
    const status = STATUSES.find((known) => known === word.trim());
    if (!status)
      throw new UserError(`"${word}" is no state.${didYouMean(word, STATUSES)} States: ${STATUSES.join(", ")}.`);
    return [status];
  });
}

export async function list(options: Selection & { state?: string; limit?: number; all?: boolean }): Promise<void> {
  const home = requireHome(options);
  const profiles = options.all ? listProfiles(home.root) : [home.profile];
  const state = options.parked ? "parked" : options.state;
  const limit = (options.limit ?? (options.json ? 0 : DEFAULT_LIMIT)) || undefined;
  const filter = {
    profiles,
    statuses: state ? parseStatuses(state) : undefined,
    route: options.route,
    receivedBefore: receivedBefore(options),
    limit,
  };

  await withStore(home, async (store) => {
    const turns = store ? await listTurns(store.read, filter) : [];
    if (options.json) return printJson(turns.map(entryJson));
    const rows = turns.map((turn) => [
      turn.id,
      ...(options.all ? [turn.profile] : []),
      `${formatDuration(Date.now() - turn.received_at)} ago`,
      turn.source === "webhook" ? turn.route : turn.source,
      turn.status,
      oneLine(turn.delivery_id, 40),
      oneLine(turn.cause ?? "", 160),
    ]);
    const header = ["ID", ...(options.all ? ["PROFILE"] : []), "RECEIVED", "ROUTE", "STATE", "DELIVERY ID", "CAUSE"];
    print(rows.length > 0 ? table([header, ...rows]) : `No ${state ? `${state} ` : ""}messages.`);
    if (turns.length === limit) remark(`These are the newest ${limit}. --limit 0 lists all.`);
    const incidents = store ? await openIncidents(store.read, home.profile) : [];
    if (incidents.length > 0) remark(`${plural(incidents.length, "open incident")}: see \`kerux status\`.`);
  });
}

async function findOne(store: Store | undefined, home: Home, id: string): Promise<Entry> {
  const [turn, ...others] = store ? await findTurns(store.read, home.profile, id) : [];
  if (!turn) throw new UserError(`There is no message with the id "${id}". \`kerux inbox list\` shows the ids.`);
  if (others.length === 0) return turn;
  const choices = [turn, ...others].map((each) => `${each.id} (${each.profile}, ${each.route})`);
  throw new UserError(`Several messages have the delivery id "${id}". Choose one: ${choices.join(", ")}.`);
}

/** @throws UserError when the id names no message, or several. */
function withEntry(
  options: Options,
  id: string,
  work: (store: Store, turn: Entry, home: Home) => Promise<void>,
): Promise<void> {
  const home = requireHome(options);
  return withStore(home, async (store) => {
    const turn = await findOne(store, home, id);
    // A message has been found in it.
    await work(store as Store, turn, home);
  });
}

/** The profile's setup, unless its settings are broken. That is just when the inbox is needed, so it must not depend on them. */
function setupOf(home: Home, profile: string): Setup | undefined {
  try {
    return new Setup(homeOf(home.root, profile));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    remark(
      `The settings cannot be read, so secrets may not be masked and max_age is taken from the message: ${error.message}`,
    );
    return undefined;
  }
}

export async function show(options: Options & { full?: boolean }, id: string): Promise<void> {
  await withEntry(options, id, async (store, turn, home) => {
    const story = await readStory(store.read, turn);
    const mask = setupOf(home, turn.profile)?.settings.mask ?? String;
    if (options.json) printJson(storyJson(story, mask));
    else print(formatStory(story, mask, options.full ?? false));
  });
}

export async function retry(options: Selection, ids: string[]): Promise<void> {
  const isSelection = options.parked || options.olderThan !== undefined;
  if (!isSelection === (ids.length === 0)) throw new UserError("Give either ids, or --parked, --older-than or both.");
  const home = requireHome(options);
  await withStore(home, async (store) => {
    const statuses: Status[] = options.parked ? ["parked"] : ["parked", "waiting", "owed"];
    const filter = {
      profiles: [home.profile],
      statuses,
      route: options.route,
      receivedBefore: receivedBefore(options),
    };
    const selected = store && isSelection ? (await listTurns(store.read, filter)).reverse() : [];
    const turns = [...selected, ...(await Promise.all(ids.map((id) => findOne(store, home, id))))];
    const setups = new Map(
      [...new Set(turns.map(({ profile }) => profile))].map((profile) => [profile, setupOf(home, profile)]),
    );
    await act(options, "retried", turns, (turn) => retryEntry(store as Store, turn, setups.get(turn.profile)));
    for (const profile of setups.keys()) {
      if (!runningGateway(homeOf(home.root, profile)))
        remark(`No gateway is serving profile ${profile}. They run when one starts.`);
    }
  });
}

export async function rerun(options: Options & { model?: string; provider?: string }, id: string): Promise<void> {
  await withEntry(options, id, async (store, turn, home) => {
    const setup = new Setup(homeOf(home.root, turn.profile));
    const fresh = await rerunEntry(store, turn, setup, options);
    if (options.json) printJson({ id: fresh, rerun_of: turn.id });
    else print(`${turn.id} runs again as ${fresh}. Follow it: kerux inbox show ${fresh}`);
    if (!runningGateway(setup.home)) remark(`No gateway is serving profile ${turn.profile}. It runs when one starts.`);
  });
}

export async function cancel(options: Options, ids: string[]): Promise<void> {
  const home = requireHome(options);
  await withStore(home, async (store) => {
    const turns = await Promise.all(ids.map((id) => findOne(store, home, id)));
    await act(options, "cancelled", turns, (turn) => cancelTurn(store as Store, turn.id));
  });
}

export function approve(options: Options & { for: string }, id: string): Promise<void> {
  return decide(options, id, "approved", options.for);
}

export function deny(options: Options, id: string): Promise<void> {
  return decide(options, id, "denied", "deny");
}

async function decide(options: Options, id: string, verb: string, answer: string): Promise<void> {
  await withEntry(options, id, (store, turn) => act(options, verb, [turn], () => answerApproval(store, turn, answer)));
}

async function act(
  options: Options,
  verb: string,
  turns: Entry[],
  change: (turn: Entry) => Promise<boolean>,
): Promise<void> {
  const results = await Promise.all(turns.map(change));
  const done = turns.filter((_, at) => results[at]).map(({ id }) => id);
  const skipped = turns.filter((_, at) => !results[at]).map(({ id, status }) => ({ id, status }));
  if (options.json) printJson({ [verb]: done, skipped });
  else
    print(
      `${plural(done.length, "message")} ${verb}${done.length > 0 && done.length <= 10 ? `: ${done.join(", ")}` : ""}.`,
    );
  for (const { id, status } of skipped) remark(`${id} is ${status}, so it was not ${verb}.`);
  if (skipped.length > 0) process.exitCode = 1;
}
