import type { Log } from "../base/log.ts";
import type { Settings } from "../home/settings.ts";
import type { Attachment, Buttons, Cluster, Turn } from "../ledger/types.ts";

export type Address = Record<string, string>;

export interface SendContext {
  settings: Settings;
  log: Log;
  turnId: string;
  /** The same for every try of this part, for a platform that can tell a repeat. */
  partId: string;
  /** For a target that names a signer, unless its route has no secret. */
  secret?: string | undefined;
  signal: AbortSignal;
  /** For the rate limits and files that the nodes share. */
  cluster?: Cluster | undefined;
  /** Throws if the part has become another node's. Call it after any wait that comes before the send. */
  requireClaim?(): Promise<void>;
}

export interface SplitContext {
  settings: Settings;
  /** The message puts a question. Its text alone is enough to answer by. */
  question?: Buttons | undefined;
  /** The source's notes on the message that this answers, such as its id. */
  origin?: Record<string, string> | undefined;
  /** Whether `MEDIA:` lines name files to send. Not where a stranger's text could have written them. */
  sendsFiles: boolean;
  /** The turn that this answers, and its reply as JSON text, for a receiver that is a program. */
  turn?: Turn | undefined;
  result?: string | undefined;
  /** For files that another node may have to send. */
  cluster?: Cluster | undefined;
}

/** The sending side of a channel. `Body` is one platform-sized piece of a reply, and is stored as JSON. */
export interface Outlet<Body = unknown> {
  /** The keys that a route may give in `deliver_extra`. */
  addressKeys: readonly string[];
  /** Reads what follows the colon in a target such as `telegram:42:7`. Only a channel of chats has it. */
  readTarget?(text: string): Address;
  /** Makes a payload's value safe in an address's template. It throws a `UserError` where it cannot. */
  escape?(value: string): string;
  /** Completes and checks an address. A string says why it cannot be used. */
  address(given: Address, settings: Settings): Address | string;
  /** Parts of one lane go out in order. */
  lane(address: Address, turnId: string, conversation?: string): string;
  split(reply: string, context: SplitContext): Promise<Body[]>;
  /** Resolves only once the platform has confirmed the part. Throws a `Fault` otherwise. */
  send(address: Address, body: Body, context: SendContext): Promise<void>;
  /** Downloads a file that came with a message. Throws a `Fault` otherwise. */
  fetch?(attachment: Attachment, settings: Settings, signal: AbortSignal): Promise<Uint8Array>;
  /** What the operator must still set up before anything can be sent. */
  missingSetup?(settings: Settings): string | undefined;
  /** Loads the libraries that sending needs, so that the first reply does not wait for them. */
  preload?(): Promise<unknown>;
}
