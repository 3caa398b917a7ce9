import type { Log } from "../../base/log.ts";
import type { Mapping } from "../../base/records.ts";
import type { Settings } from "../../home/settings.ts";
import type { Intake } from "../../ledger/intake.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { Monitor } from "../../ledger/monitor.ts";
import type { Route } from "./routes.ts";

/** What the webhook server needs of a profile. */
export interface WebhookProfile {
  readonly name: string;
  readonly settings: Settings;
  readonly routes: ReadonlyMap<string, Route>;
  readonly ledger: Ledger;
  readonly intake: Intake;
  readonly monitor: Monitor;
  readonly log: Log;
  /** Picks up any change of the settings files. */
  refresh(): void;
}

export interface Reply {
  status: number;
  body: Mapping;
  retryAfterSeconds?: number;
}

/** Ends the handling of a request early. `why` is for the log, which may say more than a stranger is told. */
export class Refusal extends Error {
  constructor(
    readonly reply: Reply,
    why: string = String(reply.body.error),
  ) {
    super(why);
  }
}

export function refuse(status: number, error: string, why?: string): Refusal {
  return new Refusal({ status, body: { error } }, why);
}
