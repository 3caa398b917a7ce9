import { createReadStream } from "node:fs";
import { hasCode, isSystemError, UserError } from "../../base/errors.ts";
import { formatBytes } from "../../base/text.ts";
import { SECOND } from "../../base/time.ts";
import { homeTargets, knownChats, parseTarget } from "../../channels/targets.ts";
import { milliseconds } from "../../home/fields.ts";
import { loadSettings, type Settings } from "../../home/settings.ts";
import { newTurnId } from "../../ledger/ids.ts";
import { type Entry, readEntry } from "../../ledger/inbox.ts";
import { Intake } from "../../ledger/intake.ts";
import { describeTarget } from "../../ledger/outbox.ts";
import { plainRequest } from "../../ledger/posts.ts";
import type { Db } from "../../ledger/types.ts";
import { watchFor, watchSend } from "../../ledger/watch.ts";
import { requireHome } from "../context.ts";
import { type Options, print, printJson, table } from "../output.ts";
import { type Visit, visit } from "../visit.ts";

const MAX_BYTES = 1_000_000;
const PATIENCE = 30 * SECOND;
/** After a first fault, which may pass. */
const FURTHER_PATIENCE = 5 * SECOND;

interface SendOptions extends Options {
  to?: string;
  file?: string;
  subject?: string;
  list?: boolean;
  quiet?: boolean;
}

class UsageError extends UserError {}

/** Exits 0 once the platform has confirmed it, 1 if it has not, and 2 for a wrong command. */
export async function send(options: SendOptions, message: string | undefined): Promise<void> {
  try {
    const home = requireHome(options);
    if (options.list) return listTargets(loadSettings(home), options, message);
    const { to, subject } = options;
    if (!to) throw new UsageError("Say where to, as in: kerux send -t telegram MESSAGE. -l lists the targets.");
    const body = await readBody(options, message);
    await visit(home, (place) => deliver(place, to, subject ? `${subject}\n\n${body.trimStart()}` : body, options));
  } catch (error) {
    if (error instanceof UsageError) process.exitCode = 2;
    else if (error instanceof Undelivered && options.json) printJson({ success: false, ...error.details });
    else if (error instanceof UserError && options.json) printJson({ success: false, error: error.message });
    throw error;
  }
}

class Undelivered extends UserError {
  constructor(readonly details: { error: string; turn_id: string; stored: boolean }) {
    super(details.error);
  }
}

async function readBody({ file }: SendOptions, message: string | undefined): Promise<string> {
  if (message !== undefined && file) throw new UsageError("Give a message or --file, not both.");
  const source = file && file !== "-" ? file : undefined;
  const text = message ?? (source || file || !process.stdin.isTTY ? await readAll(source) : "");
  if (!text.trim()) throw new UsageError("There is no message. Give it as an argument, with -f, or on standard input.");
  return text;
}

async function readAll(file: string | undefined): Promise<string> {
  const name = file ?? "Standard input";
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of file ? createReadStream(file) : process.stdin) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_BYTES) throw new UsageError(`${name} is longer than the limit of ${formatBytes(MAX_BYTES)}.`);
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks)).replaceAll("\r\n", "\n");
  } catch (cause) {
    if (hasCode(cause, "ERR_ENCODING_INVALID_ENCODED_DATA"))
      throw new UsageError(`${name} is not UTF-8 text. To attach a file, send the message MEDIA:/its/path.`, { cause });
    throw isSystemError(cause) ? new UsageError(`${name} cannot be read: ${cause.message}`, { cause }) : cause;
  }
}

async function deliver({ guest, ledger, hasGateway }: Visit, to: string, text: string, options: SendOptions) {
  const { settings } = guest;
  const { gateway } = settings.config;
  const target = parseTarget(to, settings);
  const [id, masked] = [newTurnId(), settings.mask(text)];
  const acceptance = await new Intake(ledger, () => gateway.max_backlog).accept({
    ...{ id, key: id, deliveryId: id, conversation: id, source: "send", route: target.channel, kind: "deliver_only" },
    ...{ keyLifeMs: 0, maxAgeMs: milliseconds(gateway.max_age), payload: Buffer.from(masked) },
    request: { ...plainRequest(masked, [target]), sendsFiles: true },
  });
  if (acceptance.kind === "full") throw new UserError("It was not stored: the backlog is full (gateway.max_backlog).");

  const { signal } = new AbortController();
  const ended = async (db: Db): Promise<Entry | undefined> => {
    const entry = await readEntry(db, id);
    return entry?.finished_at && entry.status !== "owed" ? entry : undefined;
  };
  const first = await watchSend(guest.ledger, id, PATIENCE, signal);
  const sent = (await watchFor(guest.ledger, id, ended, FURTHER_PATIENCE, signal)) ?? first;
  const where = describeTarget(target);
  if (sent?.status !== "delivered") {
    const stored = !sent || sent.status === "owed";
    const next = stored
      ? `It is stored, and ${hasGateway ? "the gateway keeps trying" : "the next gateway sends it"}, so do not send it again. To drop it: kerux inbox cancel ${id}`
      : `To try again: kerux inbox retry ${id}`;
    const why = sent?.cause ?? "It had not left after 30 s.";
    throw new Undelivered({ error: `The message has not reached ${where}. ${why}\n${next}`, turn_id: id, stored });
  }
  if (options.json)
    printJson({ success: true, platform: target.channel, ...target.address, target: where, turn_id: id });
  else if (!options.quiet) print(`Sent to ${where}.`);
}

function listTargets(settings: Settings, { json }: Options, platform: string | undefined): void {
  const homes = homeTargets(settings).map(({ channel, address }) => {
    return { channel, id: Object.values(address).join(":"), name: "home channel" };
  });
  const chats = [...homes, ...knownChats(settings)].filter(({ channel }) => channel === (platform ?? channel));
  if (json) {
    const platforms: Record<string, { id: string; name: string }[]> = {};
    for (const { channel, ...chat } of chats) platforms[channel] = [...(platforms[channel] ?? []), chat];
    return printJson({ platforms });
  }
  const none = "No target is known. Send /sethome in a chat, or name one, as in telegram:CHAT_ID.";
  print(chats.length > 0 ? table(chats.map(({ channel, id, name }) => [`${channel}:${id}`, name])) : none);
}
