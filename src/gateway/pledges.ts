import { randomUUID } from "node:crypto";
import { UserError } from "../base/errors.ts";
import { SECOND } from "../base/time.ts";
import { acceptChat, type ChatMessage } from "../channels/chat/accept.ts";
import { saveCursor } from "../ledger/cursors.ts";
import { newTurnId } from "../ledger/ids.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { nodeLock } from "../ledger/nodes.ts";
import type { Db } from "../ledger/types.ts";
import type { Scene, Stage } from "./turn/scene.ts";

// A notice starts a turn in a conversation. One that is promised for later has a pledge in the ledger, which says what
// the conversation is to hear if the process that promised it dies.

const PLEDGE = "pledge.";
const THIS_PROCESS = randomUUID();
const LOOK_FOR_LOST_NODES = 10 * SECOND;

type Notice = Pick<ChatMessage, "platform" | "conversation" | "text" | "target" | "request">;
type Teller = Pick<Stage, "ledger" | "intake" | "setup" | "log">;

interface Pledge {
  maker: string;
  notice: Notice;
}

function noticeOf({ turn, request, setup }: Scene, text: string): Notice {
  const { session, audience, watched, toolsets, overrides } = request;
  return {
    ...{ platform: turn.source, conversation: turn.conversation, target: request.targets[0] },
    text: `[Notice from Kerux, not from the user. ${setup.settings.mask(text)}]`,
    request: { session: { ...session, resets: false }, audience, watched, toolsets, overrides },
  };
}

/** @param keeps names the pledge that this notice makes good. */
export function notify(scene: Scene, text: string, keeps?: string): Promise<void> {
  return accept(scene, noticeOf(scene, text), keeps);
}

/** With no `lastWords`, the pledge is withdrawn. */
export async function pledge(scene: Scene, name: string, lastWords: string | undefined): Promise<void> {
  const { store, profile, runner } = scene.ledger;
  // A terminal chat's conversation ends with its process.
  if (runner) return;
  if (lastWords === undefined) return store.write((tx) => forget(tx, profile, name));
  const made: Pledge = { maker: store.cluster?.node ?? THIS_PROCESS, notice: noticeOf(scene, lastWords) };
  await store.write((tx) => saveCursor(tx, profile, PLEDGE + name, made));
}

async function forget(tx: Db, profile: string, name: string): Promise<void> {
  await tx
    .deleteFrom("cursors")
    .where((eb) => eb.and({ profile, name: PLEDGE + name }))
    .execute();
}

async function accept({ ledger, intake, setup, log }: Teller, notice: Notice, keeps?: string): Promise<void> {
  const acceptance = await acceptChat(
    { ledger, intake, settings: setup.settings, log },
    // Named after its pledge, so that of two nodes which keep it only one is heard.
    { ...notice, id: keeps ? PLEDGE + keeps : newTurnId(), payload: Buffer.from(notice.text), isNotice: true },
    keeps ? (tx) => forget(tx, ledger.profile, keeps) : undefined,
  );
  if (acceptance.kind === "full") throw new UserError("The backlog is full (gateway.max_backlog).");
}

/** Keeps the pledges of gateways that have died. Returns a function that stops it. */
export function watchPledges(teller: Teller): () => void {
  const { ledger, log } = teller;
  if (ledger.runner) return () => undefined;
  const look = (): void => log.inBackground("send the notices that a dead gateway promised", keepOrphans(teller));
  // Not before the first wake, since no turn may start until the profile has recovered.
  ledger.once("changed", look);
  const timer = ledger.store.cluster && setInterval(look, LOOK_FOR_LOST_NODES).unref();
  return () => {
    ledger.off("changed", look);
    clearInterval(timer);
  };
}

async function keepOrphans(teller: Teller): Promise<void> {
  const { store, profile } = teller.ledger;
  const own = store.read.selectFrom("cursors").select(["name", "value"]).where("profile", "=", profile);
  for (const { name, value } of await own.where("name", "like", `${PLEDGE}%`).orderBy("updated_at").execute()) {
    const { maker, notice }: Pledge = JSON.parse(value);
    if (await isGone(teller.ledger, maker)) await accept(teller, notice, name.slice(PLEDGE.length));
  }
}

async function isGone({ store: { cluster }, profile }: Ledger, maker: string): Promise<boolean> {
  if (!cluster) return maker !== THIS_PROCESS;
  return maker !== cluster.node && cluster.isSettled && !(await cluster.isLocked(nodeLock(profile, maker)));
}
