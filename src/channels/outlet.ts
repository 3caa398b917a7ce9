import type { Log } from "../base/log.ts";
import type { Settings } from "../home/settings.ts";

export type Address = Record<string, string>;

export interface SendContext {
  settings: Settings;
  log: Log;
  turnId: string;
  signal: AbortSignal;
}

/** The sending side of a channel. `Body` is one platform-sized piece of a reply, and is stored as JSON. */
export interface Outlet<Body = unknown> {
  /** The keys that a route may give in `deliver_extra`. */
  addressKeys: readonly string[];
  /** Completes and checks an address. A string says why it cannot be used. */
  address(given: Address, settings: Settings): Address | string;
  /** Parts of one lane go out in order. */
  lane(address: Address, turnId: string): string;
  split(reply: string): Promise<Body[]>;
  /** Resolves only once the platform has confirmed the part. Throws a `Fault` otherwise. */
  send(address: Address, body: Body, context: SendContext): Promise<void>;
  /** What the operator must still set up before anything can be sent. */
  missingSetup?(settings: Settings): string | undefined;
  /** Loads the libraries that sending needs, so that the first reply does not wait for them. */
  preload?(): Promise<unknown>;
}
