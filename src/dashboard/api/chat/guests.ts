import { EventEmitter } from "node:events";
import { memoize } from "../../../base/records.ts";
import type { Site } from "../../site.ts";
import type { Desk } from "./desk.ts";

/** The profiles that the dashboard runs turns for. What runs them is loaded with the first. */
class Guests extends EventEmitter<{ stored: []; progress: [] }> {
  readonly #opening = new Map<string, Promise<Desk>>();
  readonly #open = new Map<string, Desk>();

  constructor(private readonly site: Site) {
    super();
    // Every open session's stream listens.
    this.setMaxListeners(0);
    site.onClose(() => this.#close(() => true));
  }

  /** Undefined while the dashboard has run nothing for it. */
  peek(profile: string): Desk | undefined {
    return this.#open.get(profile);
  }

  open(profile: string): Promise<Desk> {
    const opening = this.#opening.get(profile) ?? this.#begin(profile);
    this.#opening.set(profile, opening);
    return opening;
  }

  closeIdle(): Promise<void> {
    return this.#close((desk) => !desk.isBusy);
  }

  async #begin(profile: string): Promise<Desk> {
    try {
      const { Desk } = await import("./desk.ts");
      const desk = await Desk.open(this.site.setup(profile), (what) => this.emit(what));
      this.#open.set(profile, desk);
      return desk;
    } catch (error) {
      // The next message may find the cause mended.
      this.#opening.delete(profile);
      throw error;
    }
  }

  async #close(isMeant: (desk: Desk) => boolean): Promise<void> {
    await Promise.allSettled(this.#opening.values());
    const meant = [...this.#open].filter(([, desk]) => isMeant(desk));
    for (const [profile] of meant) {
      this.#open.delete(profile);
      this.#opening.delete(profile);
    }
    await Promise.all(meant.map(([, desk]) => desk.close()));
  }
}

export const guestsOf = memoize((site: Site) => new Guests(site));
