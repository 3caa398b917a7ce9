import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Log } from "../../base/log.ts";
import type { Prompt } from "../../base/steps.ts";
import { ledgerOf } from "../../home/ledger-place.ts";
import { UNSCHEDULED } from "../../ledger/backoff.ts";
import { newTurnId } from "../../ledger/ids.ts";
import { Intake } from "../../ledger/intake.ts";
import { TurnJournal } from "../../ledger/journal.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { Monitor } from "../../ledger/monitor.ts";
import type { Turn, TurnRequest } from "../../ledger/types.ts";
import { readHistory } from "../../sessions/history.ts";
import { blankSession, currentSession } from "../../sessions/records.ts";
import { hasLedger, openStore } from "../../store/open.ts";
import type { Setup } from "../setup.ts";
import { Models } from "../turn/models.ts";
import { makePrompt } from "../turn/prompt.ts";
import type { Scene } from "../turn/scene.ts";
import { offerFor } from "../turn/think.ts";
import { withContractTold } from "./webhook.ts";

/** A ledger with a runner's name records no incidents. */
const RUNNER = "preview";

/** The prompt that a turn would begin with, made by the code that makes real ones. It writes nothing to the home. */
export async function previewPrompt(
  setup: Setup,
  route: string,
  conversation: string,
  asked: TurnRequest,
): Promise<Prompt> {
  const { home, settings } = setup;
  const scratch = mkdtempSync(join(tmpdir(), "kerux-preview-"));
  const hasHistory = asked.session && hasLedger(ledgerOf(home));
  const store = await openStore(hasHistory ? ledgerOf(home) : { path: join(scratch, "kerux.db") });
  const policy = { level: "error", maxBytes: Number.POSITIVE_INFINITY, backups: 0, mask: settings.mask } as const;
  const log = new Log(
    join(scratch, "kerux.log"),
    () => policy,
    () => undefined,
  );
  try {
    const ledger = new Ledger(store, home.profile, RUNNER);
    const monitor = new Monitor(ledger, settings.mask, log);
    // A skill that is missing shows in the prompt, where a real turn might wait for it.
    const request = { ...withContractTold(asked), skillsRequired: false };
    const claim = { turn: unstoredTurn(home.profile, route, conversation), request };
    const { signal } = new AbortController();
    const scene: Scene = {
      ...{ ...claim, setup, ledger, monitor, log, signal, findRoute: () => undefined },
      intake: new Intake(ledger, () => 0),
      models: new Models(setup, monitor, log),
      journal: new TurnJournal(ledger, claim, signal),
    };
    const session =
      (await currentSession(store.read, home.profile, conversation)) ??
      blankSession({ profile: home.profile, id: claim.turn.id, source: "webhook" });
    const earlier = await readHistory(store.read, session.key, claim.turn.id);
    const journal = { earlier, steps: [], retriedAt: 0, append: async () => undefined };
    return await makePrompt(scene, { session, journal }, await offerFor(scene));
  } finally {
    log.close();
    await store.close();
    rmSync(scratch, { recursive: true });
  }
}

function unstoredTurn(profile: string, route: string, conversation: string): Turn {
  const [id, now] = [newTurnId(), Date.now()];
  return {
    ...{ ...UNSCHEDULED, id, delivery_id: id, profile, route, conversation, source: "webhook", runner: RUNNER },
    ...{ kind: "agent", state: "running", parent_id: null, session: null, finished_at: null },
    ...{ position: 0, awaited: 0, epoch: 1, attempts: 1, crashes: 0, retries: 0, received_at: now, deadline: now },
  };
}
