import type { Problem } from "../../base/findings.ts";
import type { ChannelProfile } from "../../channels/inlet.ts";
import type { Settings } from "../../home/settings.ts";
import { readCursor, saveCursor } from "../../ledger/cursors.ts";
import { describeTarget } from "../../ledger/outbox.ts";
import type { Db, Target } from "../../ledger/types.ts";
import { type Episode, Episodes, type Trouble } from "./episodes.ts";
import { type Knowledge, Recipient, type Round } from "./recipient.ts";
import { alertTargets } from "./targets.ts";

const CURSOR = "alerts";
const FINDING = "alerts.undelivered";

interface Saved {
  episodes: Episode[];
  /** By target. */
  knowledge: Record<string, Knowledge>;
}

/** Tells a profile's alert targets when trouble starts and when it is over. */
export class Alerts {
  #episodes = new Episodes();
  #saved: Saved["knowledge"] = {};
  #recipients = new Map<string, Recipient>();
  #settings: Settings | undefined;
  #hadNoStorage = false;

  /** @param options `isFromMemory` is for what one node tells beside the lead: it leaves no record, and no incident. */
  constructor(
    private readonly profile: ChannelProfile,
    private readonly stopped: AbortSignal,
    private readonly options = { isFromMemory: false },
  ) {}

  /** Goes on from what the last process had told. */
  async load(): Promise<void> {
    const saved = await readCursor<Saved>(this.profile.ledger.store.read, this.profile.name, CURSOR);
    this.#episodes = new Episodes(saved?.value.episodes);
    this.#saved = saved?.value.knowledge ?? {};
  }

  /** Once a second. No target waits for another. */
  check(troubles: readonly Trouble[], now: number, isOutboxWorking: boolean): void {
    const { settings, ledger, monitor, log } = this.profile;
    const targets = alertTargets(settings);
    if (settings !== this.#settings) this.#enlist([...targets.first, ...targets.second]);
    this.#settings = settings;
    const open = this.#episodes.update(troubles, now);
    const round: Round = { now, isOutboxWorking, save: (tx, name, known) => this.#save(tx, { [name]: known }) };

    const isFirst = ({ name }: Recipient): boolean => targets.first.some((target) => describeTarget(target) === name);
    const recipients = [...this.#recipients.values()];
    const isBroken = ({ target, isFailing }: Recipient): boolean =>
      isFailing || open.some(({ profile, subject }) => profile === this.profile.name && subject === target.channel);
    const needsSecond = recipients.filter(isFirst).some(isBroken);
    for (const recipient of recipients) {
      const { told } = recipient.knowledge;
      // A second target that has heard of a fault also hears of its end. No target is told that it cannot be told.
      const news = open
        .filter(({ key }) => isFirst(recipient) || needsSecond || told[key])
        .filter(({ finding, subject }) => finding !== FINDING || subject !== recipient.name);
      log.inBackground("send an alert", recipient.update(news, round));
    }
    if (this.options.isFromMemory) return;

    const problem = (subject: string, evidence: string): Problem => ({ finding: FINDING, subject, evidence });
    monitor.reconcile({ findings: [FINDING] }, [
      ...targets.faults.slice(0, 1).map((fault) => problem("settings", fault)),
      ...recipients.flatMap(({ name, refusal }) => (refusal ? [problem(name, refusal)] : [])),
    ]);
    // What was told from memory.
    if (this.#hadNoStorage && !ledger.store.fault && recipients.length > 0)
      log.inBackground(
        "record the alerts",
        ledger.store.write((tx) => this.#save(tx)),
      );
    this.#hadNoStorage = !!ledger.store.fault;
  }

  #enlist(targets: readonly Target[]): void {
    const recipients = targets.map((target) => {
      const name = describeTarget(target);
      const knowledge = this.#saved[name] ?? { told: {} };
      return this.#recipients.get(name) ?? new Recipient(target, knowledge, this.profile, this.stopped);
    });
    for (const recipient of recipients) recipient.tryAgain();
    this.#recipients = new Map(recipients.map((recipient) => [recipient.name, recipient]));
  }

  async #save(tx: Db, changed: Saved["knowledge"] = {}): Promise<void> {
    if (this.options.isFromMemory) return;
    // Another target's alert may be in this same commit, and not yet in its recipient.
    const known = Array.from(this.#recipients, ([name, { knowledge }]): [string, Knowledge] => [
      name,
      changed[name] ?? (Object.keys(changed).length > 0 ? this.#saved[name] : undefined) ?? knowledge,
    ]);
    this.#saved = Object.fromEntries(known);
    const saved: Saved = { episodes: this.#episodes.all, knowledge: this.#saved };
    return saveCursor(tx, this.profile.name, CURSOR, saved);
  }
}
