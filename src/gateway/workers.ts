import type { Log } from "../base/log.ts";
import type { Supervised } from "../base/pulse.ts";
import type { Mask } from "../base/secrets.ts";
import { SECOND } from "../base/time.ts";
import { Dispatcher, type RunTurn } from "../ledger/dispatcher.ts";
import { Intake } from "../ledger/intake.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { Monitor } from "../ledger/monitor.ts";
import { Sender, type SendPart } from "../ledger/sender.ts";
import { TURN_KINDS, type Turn } from "../ledger/types.ts";
import { McpServers } from "../tools/mcp/servers.ts";
import { stopTools } from "../tools/stopping.ts";
import { createSend } from "./delivery.ts";
import { watchPledges } from "./pledges.ts";
import type { Setup } from "./setup.ts";
import { Models } from "./turn/models.ts";
import { runTurn } from "./turn/run.ts";
import type { Stage } from "./turn/scene.ts";

// A stop takes at most their sum, 7 s.
export const TURN_GRACE = 3 * SECOND;
const OUTBOX_GRACE = SECOND;
const SEND_GRACE = 3 * SECOND;

/** For each kind of turn but the agent's, so that an alert or a /stop never queues behind slow models. */
const QUICK_SLOTS = 32;

interface Host extends Pick<Stage, "findRoute"> {
  /** Picks up any change of the settings files. */
  refresh(): void;
}

/** What works off one ledger: a gateway's for a profile, or a terminal chat's own. */
export class Workers {
  readonly intake: Intake;
  readonly monitor: Monitor;
  readonly mcp: McpServers;
  readonly #dispatchers: Dispatcher[];
  readonly #sender: Sender;
  readonly #stopWatchingPledges: () => void;

  constructor(
    private readonly setup: Setup,
    ledger: Ledger,
    private readonly log: Log,
    host: Host,
  ) {
    const mask: Mask = (text) => setup.settings.mask(text);
    const intake = new Intake(ledger, () => setup.settings.config.gateway.max_backlog);
    const monitor = new Monitor(ledger, mask, log);
    this.mcp = new McpServers({ settings: () => setup.settings, log, monitor });
    const stage: Stage = {
      setup,
      ledger,
      intake,
      monitor,
      log,
      models: new Models(setup, monitor, log),
      mcp: this.mcp,
      findRoute: host.findRoute,
    };
    const run: RunTurn = (claim, journal, signal) => {
      // Someone changes a file and retries or writes at once, sooner than the next tick.
      if (claim.turn.retries > 0 || claim.request.session) host.refresh();
      return runTurn({ ...stage, ...claim, journal, signal });
    };
    this.intake = intake;
    this.monitor = monitor;
    this.#dispatchers = TURN_KINDS.map((kind) => {
      const slots = (): number => (kind === "agent" ? setup.settings.config.gateway.max_concurrent_turns : QUICK_SLOTS);
      return new Dispatcher(ledger, { kind, slots, run, mask, log });
    });
    const send = createSend(setup, monitor, log, ledger.store.cluster);
    const sendAndNote: SendPart = async (target, ...rest) => {
      await send(target, ...rest);
      monitor.worked("sent", target.channel);
    };
    this.#sender = new Sender(ledger, sendAndNote, mask, log);

    ledger.on("parked", (turn, reason) => this.#reportParked(turn, reason));
    this.#stopWatchingPledges = watchPledges(stage);
  }

  get parts(): Supervised[] {
    return [...this.#dispatchers, this.#sender].map(({ part }) => part);
  }

  get running(): Turn[] {
    return this.#dispatchers.flatMap(({ running }) => running);
  }

  /** What does not finish in time stays in the ledger. */
  async stop(): Promise<void> {
    this.#stopWatchingPledges();
    await Promise.all(this.#dispatchers.map((dispatcher) => dispatcher.stop(TURN_GRACE)));
    await Promise.all([stopTools(this.setup.home.dir), this.mcp.close()]);
    await this.#sender.stop(OUTBOX_GRACE, SEND_GRACE);
  }

  #reportParked(turn: Turn, reason: string): void {
    const { id, route } = turn;
    if (turn.awaited) return this.log.warn(`Turn failed: ${reason}`, { turn: id });
    const remedy = `kerux inbox retry ${id}`;
    this.log.always("error", `Turn parked: ${reason}`, { turn: id, route, incident: "turn.parked", remedy });
  }
}
