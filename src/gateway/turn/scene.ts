import { Fault } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Route } from "../../channels/webhook/routes.ts";
import type { Intake } from "../../ledger/intake.ts";
import type { TurnJournal } from "../../ledger/journal.ts";
import type { Ledger } from "../../ledger/ledger.ts";
import type { Monitor } from "../../ledger/monitor.ts";
import type { Claim } from "../../ledger/types.ts";
import type { McpServers } from "../../tools/mcp/servers.ts";
import type { Setup } from "../setup.ts";
import type { Models } from "./models.ts";

/** The parts of a profile that its turns use. */
export interface Stage {
  setup: Setup;
  ledger: Ledger;
  intake: Intake;
  monitor: Monitor;
  log: Log;
  models: Models;
  /** Absent from a preview, which starts nothing. */
  mcp?: McpServers;
  /** With `multiplex_profiles`, a turn's route belongs to the profile whose server took it. */
  findRoute(name: string, owner: string | undefined): Route | undefined;
}

/** One run of one turn. */
export interface Scene extends Stage, Claim {
  journal: TurnJournal;
  signal: AbortSignal;
}

/** Why a command was not carried out. A chat gets that as the reply, and a waiting caller as a failure. */
export function decline({ request }: Scene, why: string): string {
  if (request.watched) throw new Fault("permanent", why);
  return why;
}
