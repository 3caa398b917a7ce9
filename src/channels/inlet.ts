import type { Log } from "../base/log.ts";
import type { Pulse } from "../base/pulse.ts";
import type { Notice } from "../home/layers.ts";
import type { Settings } from "../home/settings.ts";
import type { Intake } from "../ledger/intake.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Monitor } from "../ledger/monitor.ts";

/** What a channel needs of the profile that it serves. `settings` is always the latest snapshot. */
export interface ChannelProfile {
  readonly name: string;
  readonly settings: Settings;
  readonly ledger: Ledger;
  readonly intake: Intake;
  readonly monitor: Monitor;
  readonly log: Log;
  /** False in a cluster while another node runs the profile's pollers, scheduler and board. */
  readonly leads: boolean;
  /** Picks up any change of the settings files. */
  refresh(): void;
}

/** A channel at work. It rides out its platform's faults itself, and keeps its incidents true meanwhile. */
export interface Receiver {
  /** For the banner: how or where it receives. */
  description: string;
  /** When it stops, the receiver is stopped and started again. Only `succeed` resolves the incident of that. */
  pulse?: Pulse;
  /** Settles only after `stop`. If it does sooner, that is an incident, and the channel is started again. */
  ended: Promise<void>;
  stop(graceMs: number): Promise<void>;
}

/** The receiving side of a channel. The file that defines one imports none of the channel's libraries. */
export interface Inlet<Profile = ChannelProfile> {
  /** What a receiver is started with, as JSON data: when it changes, so is the receiver. Undefined means off. */
  setup(settings: Settings): unknown;
  /** In a cluster it runs on every node. Any other runs on the one that leads the profile. */
  everywhere?: boolean;
  /** The starts of its incidents' ids. They are resolved when it is switched off. */
  findings: readonly string[];
  /** What is set for it and not honoured, or needed and not set. */
  notices?(settings: Settings): Notice[];
  /** Waits for no other machine. A `Fault` opens its incident, which is the inlet's to resolve, and it is tried again. */
  start(profile: Profile): Promise<Receiver>;
}
