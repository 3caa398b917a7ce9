import type { Env } from "../../base/fetch.ts";
import type { Config } from "../../home/schema.ts";
import type { ServiceRequest } from "./service.ts";
import type { Action, Outcome, Verdict } from "./types.ts";

// What passes between Kerux and the process that holds Playwright.

export type Place =
  | { kind: "local"; program: string }
  | { kind: "cdp"; url: string; shared: boolean }
  /** The worker sends `end` only if Kerux dies. */
  | { kind: "cloud"; url: string; end: ServiceRequest };

export interface Opening {
  place: Place;
  /** The proxy variables. */
  env: Env;
  allowsPrivate: boolean;
  dialogs: { policy: Config["browser"]["dialog_policy"]; limitMs: number };
}

export type Order = { session: number } & (
  | { type: "open"; opening: Opening }
  | { type: "act"; action: Action; limitMs: number }
  | { type: "close" }
);

export type ToWorker = { id: number } & (Order | { type: "verdict"; verdict: Verdict });

export type FromWorker = { id: number } & (
  | { type: "done"; outcome?: Outcome | undefined }
  | { type: "failed"; message: string; gone: boolean }
  | { type: "vet"; session: number; url: string }
);

/** A browser's start on a small, busy machine. */
export const START_LIMIT = 60_000;
